"""`tfrec fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tfrec_cli import cluster
from tfrec_cli.dial import MaxRecallLoss, TailShare, checked_goal
from tfrec_cli.extras import require_extra
from tfrec_cli.fitting import fit_afresh
from tfrec_cli.interrupts import tidy_on_termination
from tfrec_cli.job import Job
from tfrec_cli.models import MODELS
from tfrec_cli.options import (
    Assignments,
    Data,
    Epochs,
    ItemFeatures,
    Items,
    MinItemClicks,
    MinRating,
    Precision,
    Reading,
    Seed,
    Task,
    TestLog,
    TitleColumn,
    given,
    parse_assignments,
    reads_a_log,
)
from tfrec_cli.refitting import fit_from
from tfrec_core.errors import TfrecError


def _again(meaning: str, flag: str, **details: Any) -> Any:
    return typer.Option(flag, help=meaning, rich_help_panel="Retraining and resuming", **details)


@reads_a_log
def fit(
    reading: Reading,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help=", ".join(MODELS), show_default="tailnet")
    ] = None,
    data: Data = None,
    test: TestLog = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The folder to make.", show_default="runs/NAME"),
    ] = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    min_item_clicks: MinItemClicks = None,
    task: Task = None,
    min_rating: MinRating = None,
    items: Items = None,
    title_column: TitleColumn = None,
    item_features: ItemFeatures = None,
    assignments: Assignments = None,
    tail_share: TailShare = None,
    max_recall_loss: MaxRecallLoss = None,
    precision: Precision = None,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Write TensorBoard logs into the run.")
    ] = False,
    start: Annotated[
        Path | None,
        _again(
            "Go on from this run, and update it unless --out is given.", "--from", metavar="RUN"
        ),
    ] = None,
    force: Annotated[
        bool, _again("With --from, publish even a model that validates worse.", "--force")
    ] = False,
    resume: Annotated[
        bool,
        _again(
            "Go on from the last epoch of this same command, if stopped. Not for --from.",
            "--resume",
        ),
    ] = False,
) -> None:
    """Train a model, evaluate it, and export it for TF Serving."""
    changes = given(task=task, min_rating=min_rating) | parse_assignments(assignments)
    if item_features is not None and (model != "cslim" or start):
        raise TfrecError("Only cslim reads --item-features. Leave it out, or use --model cslim.")
    if start and data is None:
        raise TfrecError("--from needs --data: the log with the new events.")
    if force and not start:
        raise TfrecError("--force is for --from. To replace a run, remove its folder first.")
    goal = checked_goal(tail_share, max_recall_loss, changes)
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")

    job = Job(
        model=model,
        data=data,
        test=test,
        out=out,
        reading=reading,
        changes=changes,
        options=given(epochs=epochs, seed=seed, min_item_clicks=min_item_clicks) | goal,
        items=items,
        title_column=title_column,
        item_features=item_features,
        tensorboard=tensorboard and not cluster.is_assistant(),
        precision=precision,
    )
    with tidy_on_termination():
        if start:
            fit_from(job, start, force)
        else:
            fit_afresh(job, resume)
