"""`tfrec tune`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli import cluster, options
from tfrec_cli.extras import require_extra
from tfrec_cli.job import Job
from tfrec_cli.models import MODELS, find_model
from tfrec_cli.options import given, parse_assignments
from tfrec_cli.resuming import Workspace
from tfrec_core.errors import TfrecError


@options.reads_a_log
def tune(
    reading: options.Reading,
    model: Annotated[str, typer.Option(metavar="NAME", help=", ".join(MODELS))] = "tailnet",
    data: options.Data = None,
    minutes: Annotated[float, typer.Option(help="How long to search for.")] = 10,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Stop sooner, once there are this many in all.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to make.", show_default="runs/NAME-tuning")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Add to the search in --out, for --minutes more.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Fix a setting. May be repeated."),
    ] = None,
    seed: options.Seed = 0,
    epochs: options.Epochs = None,
    min_item_clicks: options.MinItemClicks = None,
    task: options.Task = None,
    min_rating: options.MinRating = None,
) -> None:
    """Search for a model's best settings on validation, within a time limit."""
    deadline = time.monotonic() + 60 * minutes
    cluster.require_alone("tune")
    find_model(model)
    if not minutes > 0:
        raise TfrecError(f"--minutes {minutes:g} leaves no time. Give more than 0.")
    require_extra("tune", "optuna", "tfrec tune")
    changes = given(task=task, min_rating=min_rating) | parse_assignments(assignments)
    training = given(epochs=epochs, seed=seed, min_item_clicks=min_item_clicks)
    job = Job(model, data, None, out, reading, changes, training)
    workspace = Workspace(out, Path("runs", f"{model}-tuning"), "search", resume)
    with workspace.held():
        from tfrec_cli.searching import search_settings

        search_settings(job, model, workspace, deadline, trials)
