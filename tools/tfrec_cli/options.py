"""Arguments that several commands take."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tfrec_core.errors import TfrecError


def _column(meaning: str) -> Any:
    panel = "Columns, where their names are unusual"
    return typer.Option(metavar="NAME", help=meaning, rich_help_panel=panel)


def _reading(meaning: str, *flags: str, **details: Any) -> Any:
    return typer.Option(*flags, help=meaning, rich_help_panel="Reading the log", **details)


ItemColumn = Annotated[str | None, _column("What was clicked, bought or rated.")]
READING = {
    "session_column": Annotated[str | None, _column("Which visit a click belongs to.")],
    "user_column": Annotated[str | None, _column("Whose row it is.")],
    "item_column": ItemColumn,
    "rating_column": Annotated[str | None, _column("How much the user liked it.")],
    "time_column": Annotated[str | None, _column("When.")],
    "position_column": Annotated[str | None, _column("The click's place in its session.")],
    "event_column": Annotated[str | None, _column("The type of event, such as view or cart.")],
    "quantity_column": Annotated[str | None, _column("How many were bought.")],
    "event_types": Annotated[
        list[str] | None,
        _reading(
            "Keep only this type. May be repeated.",
            "--event-type",
            metavar="TYPE",
            show_default="all but removals and returns",
        ),
    ],
    "session_gap": Annotated[
        float | None,
        _reading(
            "The idle time that ends a session.",
            metavar="MINUTES",
            show_default="30, for a log without sessions",
        ),
    ],
    "max_session_clicks": Annotated[
        int | None,
        _reading("Keep only a session's last clicks.", show_default="2,000, or 100 × the median"),
    ],
    "date_order": Annotated[
        Literal["dmy", "mdy", "ymd"] | None, _reading("How to read a date such as 01/02/03.")
    ],
    "encoding": Annotated[
        str | None,
        _reading("That of any file which is not Unicode, such as cp1252.", metavar="NAME"),
    ],
}
Reading = dict[str, Any]
"""The fields of `ReadOptions` that were given."""


def reads_a_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the options in `READING`, which reach it as one argument: `reading`."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        reading = given(**{name: arguments.pop(name) for name in READING})
        command(reading=reading, **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in READING.items()
    ]
    with_reading.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_reading.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_reading


def given(**options: Any) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def as_flags(options: Mapping[str, Any]) -> list[object]:
    """The words of a command line that gives these options. A list repeats its flag."""
    words: list[object] = []
    for name, value in given(**options).items():
        flag = "--event-type" if name == "event_types" else f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            words += [flag, each]
    return words


def parse_assignments(texts: list[str] | None) -> dict[str, str]:
    """The settings that `--set` gave."""
    for text in texts or []:
        if "=" not in text:
            raise TfrecError(f"--set {text} has no value. Write KEY=VALUE, such as --set dim=64.")
    return dict(text.split("=", 1) for text in texts or [])


Data = Annotated[
    Path | None,
    typer.Option(
        help="A log: a file, a folder, a glob in quotes, or a name such as movielens/1m.",
        show_default="a synthetic shop",
    ),
]
TestLog = Annotated[
    Path | None, typer.Option(help="A log to test on.", show_default="a held-out part of --data")
]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="Run this many, and keep the best.",
        show_default="until validation stops improving",
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed repeats a run.")]
Precision = Annotated[
    Literal["float32", "mixed_bfloat16", "mixed_float16"] | None,
    typer.Option(
        help="That of the layers in training.",
        show_default="mixed_bfloat16 on a GPU that has it, or else float32",
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
]
ItemFeatures = Annotated[
    Path | None, typer.Option(help="For cslim: a table of items, such as movies.dat.")
]
LogPath = Annotated[
    Path, typer.Argument(metavar="LOG", help="A file, a folder, or a glob in quotes.")
]
Items = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Titles to show: a table, or a titles.json.")
]
TitleColumn = Annotated[str | None, _column("The titles, in --items.")]
Task = Annotated[
    Literal["sessions", "users"] | None,
    typer.Option(help="Predict a session's next click, or more items that a user likes."),
]
MinRating = Annotated[
    float | None, typer.Option(help="The lowest rating that counts as a liking.", show_default="4")
]
MinItemClicks = Annotated[
    int | None, typer.Option(min=1, help="Drop items with fewer clicks. The papers use 5.")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `tfrec fit` wrote.")]
ListLength = Annotated[int, typer.Option("--k", "-k", min=1, help="The length of a list.")]
ExcludeSeen = Annotated[
    bool | None,
    typer.Option(
        "--exclude-seen/--include-seen",
        help="Leave out the history's own items.",
        show_default="on for users, off for sessions",
    ),
]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="ITEM", help="Never show this. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
