"""`tfrec compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tfrec_cli import cluster, options
from tfrec_cli.dial import MaxRecallLoss, TailShare, checked_goal
from tfrec_cli.entrants import USUAL, own_task, parse_entrants, with_changes
from tfrec_cli.job import Job
from tfrec_cli.models import MODELS
from tfrec_cli.options import given, parse_assignments
from tfrec_cli.resuming import Workspace
from tfrec_core.errors import TfrecError

DEFAULT_OUT = Path("runs", "comparison")


@options.reads_a_log
def compare(
    reading: options.Reading,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            "--models",
            metavar="NAME[:KEY=VALUE]",
            help=f"Repeat it, or use commas: {', '.join(MODELS)}",
            show_default="; or ".join(names.replace(",", ", ") for names in USUAL.values()),
        ),
    ] = None,
    data: options.Data = None,
    test: options.TestLog = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to make.", show_default=str(DEFAULT_OUT))
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the models that --out has, and add the others.")
    ] = False,
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    assignments: options.Assignments = None,
    tail_share: TailShare = None,
    max_recall_loss: MaxRecallLoss = None,
    task: options.Task = None,
    min_rating: options.MinRating = None,
    min_item_clicks: options.MinItemClicks = None,
    items: options.Items = None,
    title_column: options.TitleColumn = None,
    item_features: options.ItemFeatures = None,
) -> None:
    """Train several models on one split, and see which is best and by how much."""
    cluster.require_alone("compare")
    entrants = parse_entrants(models or [])
    changes = given(task=task, min_rating=min_rating) | parse_assignments(assignments)
    if item_features and "cslim" not in (entrant.name for entrant in entrants):
        raise TfrecError("Only cslim reads --item-features. Leave it out, or add --model cslim.")
    training = given(epochs=epochs, seed=seed, min_item_clicks=min_item_clicks)
    fixed = [*changes, *(key for entrant in entrants for key in entrant.changes)]
    training |= checked_goal(tail_share, max_recall_loss, fixed)
    job = Job(None, data, test, out, reading, changes, training, items, title_column, item_features)
    workspace = Workspace(out, DEFAULT_OUT, "comparison", resume)
    with workspace.held():
        inputs = job.read_afresh(changes.get("task") or own_task(entrants))
        entrants = with_changes(entrants or parse_entrants([USUAL[inputs.log.task]]), changes)

        from tfrec_cli.comparing import Contest

        Contest(job, inputs, workspace).hold(entrants)
