"""The two things that `tfrec fit` does: make a run, or bring one up to date."""

import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli import cluster, display, tensorboard
from tfrec_cli.display import say
from tfrec_cli.logs import read_and_describe, read_titles_of, say_left_out
from tfrec_cli.models import find_model, load_run
from tfrec_cli.options import Reading
from tfrec_core.atomic import changed_folder, finish_change, free_name, new_folder
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.reading import ReadOptions
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


@dataclass(frozen=True)
class Job:
    """What the command was given."""

    model: str | None
    data: Path | None
    test: Path | None
    out: Path | None
    reading: Reading
    changes: dict[str, Any]  # to the model's settings
    options: dict[str, Any]  # of `train` and `retrain`
    items: Path | None = None
    title_column: str | None = None
    item_features: Path | None = None
    tensorboard: bool = False
    precision: str | None = None

    def __post_init__(self) -> None:
        if self.test is not None and self.data is None:
            raise TfrecError(
                "--test needs --data: a model of the synthetic shop knows none of its items."
            )

    def read_afresh(self, own_task: str | None) -> Inputs:
        """The files, as a new model reads them whose task is `own_task` unless it is changed."""
        from tfrec_core.reading import ReadOptions

        if self.data is None:
            say("No --data was given, so this run uses made-up clicks.")
        task = self.changes.get("task", own_task)
        return self.read(
            ReadOptions(**self.reading), task, _min_rating(self.changes), may_shelve=True
        )

    def read(
        self, options: ReadOptions, task: str | None, min_rating: float, may_shelve: bool = False
    ) -> Inputs:
        log, source = read_and_describe(self.data, options, task, min_rating, may_shelve=may_shelve)
        if "min_rating" in self.changes and "rating" not in source["columns"]:
            raise TfrecError(
                "--min-rating needs a log of users with ratings. Name the column with "
                "--rating-column, or leave --min-rating out."
            )
        test, test_source = None, None
        if self.test:
            options = options.after(source["options"], **self.reading)  # with any date order found
            test, test_source = read_and_describe(self.test, options, log.task, min_rating)
        titles = read_titles_of(self.items, self.title_column, self.reading, log.ids)
        return Inputs(log, test, titles, {"data": source, "test": test_source})


@dataclass(frozen=True)
class Inputs:
    """The files of a job, once they are read."""

    log: Sessions
    test: Sessions | None
    titles: dict[str, str]
    sources: dict[str, Any]

    def record_in(self, run: Run) -> None:
        run.metrics["sources"] = self.sources
        run.titles.update(self.titles)
        say_left_out({"rare_item_events_dropped": run.metrics["data"]["rare_item_events_dropped"]})


@contextmanager
def tidy_on_termination() -> Iterator[None]:
    """Take `kill` as Ctrl-C, so that unfinished folders are removed."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def fit_afresh(job: Job, resume: bool) -> None:
    """Make a run from nothing, or from the checkpoint of this same job."""
    name = job.model or "tailnet"
    entry, out = find_model(name), job.out or free_name(Path("runs", name))
    checkpoint = checkpoint_of(out)
    if cluster.is_assistant():
        with _assisting(job) as job:
            train_run(job, name, job.read_afresh(entry.task), out, checkpoint, resume)
        return
    try:
        with cluster.together(), new_folder(out) as folder:
            inputs = job.read_afresh(entry.task)
            run = train_run(job, name, inputs, folder, checkpoint, resume)
            write_run(run, inputs.log, folder, {})
    except KeyboardInterrupt, OSError:
        if checkpoint.exists():
            say("Stopped. To go on from the last epoch, add --resume to the same command.")
        raise
    checkpoint.unlink(missing_ok=True)

    from tfrec_cli.results import show_figures, show_next_steps

    show_figures(run)
    show_next_steps(run, inputs.log, out)
    _say_where_logs_are(job, out)


@contextmanager
def _assisting(job: Job) -> Iterator[Job]:
    """`job`, for a worker that writes nothing."""
    with cluster.together():
        yield replace(job, tensorboard=False)
    say("This worker is done. The chief has the run.")


def checkpoint_of(out: Path) -> Path:
    """The file that holds the last epoch of the run that will be `out`."""
    return out.resolve().with_name(f".unfinished-{out.resolve().name}.npz")


def train_run(
    job: Job, name: str, inputs: Inputs, folder: Path, checkpoint: Path, resume: bool
) -> Run:
    """Train the model called `name`. Only TensorBoard's logs go into `folder` yet."""
    from tfrec_core.hardware import Hardware
    from tfrec_core.protocol import train

    hardware = Hardware.find(job.precision)
    model_class, settings = find_model(name).load()
    if job.item_features is not None:
        from tfrec_vae import read_item_features

        item_column = job.reading.get("item_column")
        settings["item_features"] = read_item_features(job.item_features, item_column)
    logs = folder / tensorboard.FOLDER
    run = train(
        model_class,
        inputs.log,
        inputs.test,
        settings=settings | job.changes,
        checkpoint=checkpoint,
        resume=resume,
        callbacks=[tensorboard.watch(logs)] if job.tensorboard else [],
        hardware=hardware,
        console=display.console,
        **job.options,
    )
    if job.tensorboard:
        tensorboard.record(logs, run.metrics["validation"])
    run.metrics["model"] = name
    inputs.record_in(run)
    return run


def write_run(run: Run, log: Sessions, folder: Path, defaults: dict[str, Any]) -> Path:
    """Fill a run's folder, and return its SavedModel. `log` is what the run was trained on."""
    from tfrec_cli.report import write_run_report
    from tfrec_core.runs import REPORT
    from tfrec_export import export_saved_model

    run.write(folder)
    write_run_report(run, log, folder / REPORT)
    return export_saved_model(run.model, folder / "saved_model", **defaults)


def fit_from(job: Job, start: Path, force: bool) -> None:
    """Retrain the run in `start`, and put the result in its place or in `job.out`."""
    if not (start / "metrics.json").exists():
        raise TfrecError(f"{start} is not a run. Give --from the folder that `tfrec fit` wrote.")
    if cluster.is_assistant():
        with _assisting(job) as job:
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
    if defaults.get("allow") is not None:
        say("It keeps the --allow list of the last export. To change that, use `tfrec export`.")
    if (kept := defaults.get("tail_boost")) is not None:
        say(
            f"It keeps the --tail-boost {kept:g} of the last export, so the figures above are not "
            "its own. To serve the run's boost, run `tfrec export` without that option."
        )
    _say_where_logs_are(job, out)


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
        _min_rating({"min_rating": config.min_rating} | job.changes),
    )
    options: dict[str, Any] = job.options | {"settings": job.changes, "force": force}
    options["hardware"] = Hardware.find(job.precision)
    number = old.metrics.get("retraining", {}).get("number", 0) + 1
    logs = folder / tensorboard.FOLDER / f"retraining-{number}"
    options["callbacks"] = [tensorboard.watch(logs)] if job.tensorboard else []
    run = retrain(old, inputs.log, inputs.test, console=display.console, **options)
    if job.tensorboard:
        tensorboard.record(logs, run.metrics["validation"])
    inputs.record_in(run)
    return run, inputs.log


def _say_where_logs_are(job: Job, out: Path) -> None:
    if job.tensorboard:
        say("See its training:")
        say("  " + tensorboard.command_for(out / tensorboard.FOLDER))


def _min_rating(changes: dict[str, Any]) -> float:
    """The log is read before the model is imported, so this setting is checked on its own."""
    from tfrec_core.config import Config

    return Config.parse(
        {name: changes[name] for name in changes.keys() & {"min_rating"}}
    ).min_rating
