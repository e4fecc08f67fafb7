"""What `tfrec fit --from` does: bring a run up to date."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli import cluster, display, tensorboard
from tfrec_cli.display import say
from tfrec_cli.fitting import write_run
from tfrec_cli.job import Job, min_rating_in
from tfrec_cli.models import load_run
from tfrec_core.atomic import changed_folder, finish_change, new_folder
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


def fit_from(job: Job, start: Path, force: bool) -> None:
    """Retrain the run in `start`, and put the result in its place or in `job.out`."""
    if not (start / "metrics.json").exists():
        raise TfrecError(f"{start} is not a run. Give --from the folder that `tfrec fit` wrote.")
    if cluster.is_assistant():
        with cluster.assisting():
            _retrained(job, load_run(start), start, force)
        return
    finish_change(start)
    out = job.out or start
    in_place = out.resolve() == start.resolve()
    with cluster.together(), changed_folder(start) if in_place else new_folder(out) as folder:
        old = load_run(start)
        run, log = _retrained(job, old, folder, force)

        from tfrec_cli.results import show_figures
        from tfrec_core.runs import FILES
        from tfrec_export.versions import list_versions, next_version, read_defaults

        versions = list_versions(start / "saved_model")
        newest = versions[max(versions)] if versions else None
        defaults = read_defaults(newest) if newest else {}
        is_asked = {"tail_share", "max_recall_loss", "tail_boost"} & {*job.options, *job.changes}
        if is_asked or defaults.get("tail_boost") == old.model.config.tail_boost:
            defaults.pop("tail_boost", None)  # Only one that `tfrec export` was given stays.
        version = write_run(run, log, folder, defaults)
        version = version.rename(version.with_name(next_version(start / "saved_model")))
        if in_place:
            (folder / "previous").mkdir()
            for name in filter(lambda name: (start / name).exists(), FILES):
                shutil.copyfile(start / name, folder / "previous" / name)
        elif newest:
            shutil.copytree(newest, version.with_name(newest.name))

    show_figures(run)
    about = run.metrics["retraining"]
    if about["overridden"]:
        say(f"{about['overridden']} --force publishes it anyway.")
    say(f"Published {out / 'saved_model' / version.name}. New items: {about['new_items']:,}.")
    for name in filter(defaults.get, ("allow", "exclude")):
        say(f"It keeps the --{name} list of the last export. To change that, use `tfrec export`.")
    if (kept := defaults.get("tail_boost")) is not None:
        say(
            f"It keeps the --tail-boost {kept:g} of the last export, so the figures above are not "
            "its own. To serve the run's boost, run `tfrec export` without that option."
        )
    if job.tensorboard:
        tensorboard.say_where(out)


def _retrained(job: Job, old: Run, folder: Path, force: bool) -> tuple[Run, Sessions]:
    from tfrec_core.hardware import Hardware
    from tfrec_core.retraining import retrain

    config, name = old.model.config, old.metrics.setdefault("model", type(old.model).__name__)
    if job.model not in (None, name) or job.changes.get("task", config.task) != config.task:
        raise TfrecError(
            f"This run is {name}, for {config.task}, and --from keeps both. Leave out --model and "
            "--task, or train afresh."
        )
    inputs = job.read(
        old.read_options(**job.reading),
        config.task,
        min_rating_in({"min_rating": config.min_rating} | job.changes),
    )
    options: dict[str, Any] = job.options | {"settings": job.changes, "force": force}
    options["hardware"] = Hardware.find(job.precision)
    logs = folder / tensorboard.FOLDER / f"retraining-{old.retrainings + 1}"
    options["callbacks"] = [tensorboard.watch(logs)] if job.tensorboard else []
    run = retrain(old, inputs.log, inputs.test, console=display.console, **options)
    if job.tensorboard:
        tensorboard.record(logs, run.metrics["validation"])
    inputs.record_in(run)
    return run, inputs.log
