"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer


def _column(meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="NAME", help=meaning, rich_help_panel="Columns, where their names are unusual"
    )
    return option


SessionColumn = Annotated[str | None, _column("Which visit a click belongs to.")]
UserColumn = Annotated[str | None, _column("Whose row it is.")]
ItemColumn = Annotated[str | None, _column("What was clicked, bought or rated.")]
RatingColumn = Annotated[str | None, _column("How much the user liked it.")]
TimeColumn = Annotated[str | None, _column("When.")]
PositionColumn = Annotated[str | None, _column("The click's place in its session.")]

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `tfrec fit` wrote.")]
ListLength = Annotated[int, typer.Option("--k", "-k", min=1, help="The length of a list.")]
TailBoost = Annotated[
    float, typer.Option(help="Added to the log-probability of tail items. Try 1.")
]
ExcludeSeen = Annotated[
    bool | None,
    typer.Option(
        "--exclude-seen/--include-seen",
        help="Leave out the history's own items.",
        show_default="on for users, off for sessions",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
