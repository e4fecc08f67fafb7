"""`tfrec fit`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from tfrec_cli.fitting import Job, fit_afresh, fit_from
from tfrec_cli.models import MODELS
from tfrec_cli.options import (
    Items,
    MinItemClicks,
    MinRating,
    Reading,
    Task,
    TitleColumn,
    given,
    reads_a_log,
)
from tfrec_core.errors import TfrecError


def _again(meaning: str, flag: str, **details: Any) -> Any:
    return typer.Option(flag, help=meaning, rich_help_panel="Retraining and resuming", **details)


@reads_a_log
def fit(
    reading: Reading,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help=", ".join(MODELS), show_default="tailnet")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            help="A log: a file, a folder, a glob in quotes, or a name such as movielens/1m.",
            show_default="a synthetic shop",
        ),
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(help="A log to test on.", show_default="a held-out part of --data"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The folder to make.", show_default="runs/NAME"),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Run this many, and keep the best.",
            show_default="until validation stops improving",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, help="The same seed repeats a run.")
    ] = 0,
    min_item_clicks: MinItemClicks = None,
    task: Task = None,
    min_rating: MinRating = None,
    items: Items = None,
    title_column: TitleColumn = None,
    item_features: Annotated[
        Path | None, typer.Option(help="For cslim: a table of items, such as movies.dat.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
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
        _again("Go on from the last epoch of this same command, if it was stopped.", "--resume"),
    ] = False,
) -> None:
    """Train a model, evaluate it, and export it for TF Serving."""
    changes = given(task=task, min_rating=min_rating)
    changes.update(map(_parse_assignment, assignments or []))
    if item_features is not None and (model != "cslim" or start):
        raise TfrecError("Only cslim reads --item-features. Leave it out, or use --model cslim.")
    if test is not None and data is None:
        raise TfrecError(
            "--test needs --data: a model of the synthetic shop knows none of its items."
        )
    if start and data is None:
        raise TfrecError("--from needs --data: the log with the new events.")
    if force and not start:
        raise TfrecError("--force is for --from. To replace a run, remove its folder first.")

    options = given(epochs=epochs, seed=seed, min_item_clicks=min_item_clicks)
    job = Job(model, data, test, out, reading, changes, options, items, title_column)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
    try:
        if start:
            fit_from(job, start, force)
        else:
            fit_afresh(job, item_features, resume)
    finally:
        signal.signal(signal.SIGTERM, before)


def _parse_assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TfrecError(f"--set {text} has no value. Write KEY=VALUE, such as --set dim=64.")
    return key, value
