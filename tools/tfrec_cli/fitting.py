"""Making a run from nothing, as `tfrec fit` does and `tfrec compare` does for each model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli import cluster, display, tensorboard
from tfrec_cli.display import say
from tfrec_cli.job import Inputs, Job
from tfrec_cli.models import find_model
from tfrec_core.atomic import free_name, new_folder

if TYPE_CHECKING:
    from tfrec_core.runs import Run
    from tfrec_core.sessions import Sessions


def fit_afresh(job: Job, resume: bool) -> None:
    """Make a run from nothing, or from the checkpoint of this same job."""
    name = job.model or "tailnet"
    entry, out = find_model(name), job.out or free_name(Path("runs", name))
    checkpoint = checkpoint_of(out)
    if cluster.is_assistant():
        with cluster.assisting():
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
    if job.tensorboard:
        tensorboard.say_where(out)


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
