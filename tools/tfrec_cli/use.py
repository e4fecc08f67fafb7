"""The commands that use a finished run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfrec_cli import display
from tfrec_cli.display import say
from tfrec_cli.logs import column_options, read_log
from tfrec_cli.models import MODELS
from tfrec_cli.options import (
    ItemColumn,
    ListLength,
    PositionColumn,
    RatingColumn,
    RunFolder,
    SessionColumn,
    TailBoost,
    TimeColumn,
    UserColumn,
)

if TYPE_CHECKING:
    from tfrec_core.runs import Run

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def recommend(
    run: RunFolder,
    items: Annotated[
        list[str] | None,
        typer.Argument(metavar="ITEM...", help="The history so far, oldest first."),
    ] = None,
    k: ListLength = 20,
    tail_boost: TailBoost = 0.0,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Never show this. May be repeated.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Show only these. May be repeated.")
    ] = None,
    exclude_seen: Annotated[
        bool | None,
        typer.Option(
            "--exclude-seen/--include-seen",
            help="Leave out the history's own items.",
            show_default="on for users, off for sessions",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the best items for one session or user."""
    model, history = _load(run).model, items or []
    table = model.recommend([history], k, tail_boost, exclude, allow or None, exclude_seen)
    known = set(model.vocabulary.ids)
    if unknown := [
        item for item in (*history, *(exclude or []), *(allow or [])) if item not in known
    ]:
        typer.echo(f"The model does not know these, so they are skipped: {unknown}", err=True)
    if known.isdisjoint(history):
        typer.echo("With no known item to go on, these are the popular ones.", err=True)
    if as_json:
        print(table.drop(columns="history").to_json(orient="records", indent=2))
    else:
        display.show_recommendations(table)


def evaluate(
    context: typer.Context,
    run: RunFolder,
    data: Annotated[
        Path | None,
        typer.Option(
            "--data",
            "--test",
            help="A log to score.",
            show_default="the test figures that fit stored",
        ),
    ] = None,
    k: ListLength = 20,
    tail_boost: TailBoost = 0.0,
    as_json: AsJson = False,
    session_column: SessionColumn = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    rating_column: RatingColumn = None,
    time_column: TimeColumn = None,
    position_column: PositionColumn = None,
) -> None:
    """Score a run on a log, beside the popularity baseline."""
    if data is None:
        if (k, tail_boost) != (20, 0):
            raise typer.BadParameter("--k and --tail-boost need a log to score: give --data.")
        metrics = _load(run).metrics
        figures, popular = metrics["test"], metrics["popularity"]["test"]
        if not as_json:
            say("The test figures that fit stored. Give --data to score a log.")
    else:
        model = _load(run).model
        task, min_rating = model.config.task, model.config.min_rating
        log, _ = read_log(data, column_options(context.params), task, min_rating, quiet=as_json)

        from tfrec_core.evaluation import evaluate as score
        from tfrec_core.popularity import Popularity

        figures = score(model, log, k, tail_boost)
        popular = score(Popularity(model.vocabulary), log, k)
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        display.show_metrics({"model": figures, "popularity": popular})


def export(
    run: RunFolder,
    out: Annotated[
        Path | None,
        typer.Option(help="TF Serving's model base path.", show_default="RUN/saved_model"),
    ] = None,
) -> None:
    """Write a run's model as the next SavedModel version."""
    from tfrec_export import export_saved_model

    say(f"Exported {export_saved_model(_load(run).model, out or run / 'saved_model')}")


def _load(folder: Path) -> "Run":
    from tfrec_core.runs import Run

    for entry in MODELS.values():
        entry.load()  # Keras finds only the classes that have been imported.
    return Run.load(folder)
