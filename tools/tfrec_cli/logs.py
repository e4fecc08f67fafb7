"""Reading a command's log, and saying what was read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli.display import say

if TYPE_CHECKING:
    from tfrec_core.sessions import Sessions

LEFT_OUT = {
    "sessions_too_short": "Sessions with one click, too short to learn from or to test on",
    "repeated_rows": "Rows dropped for repeating a user and an item",
    "low_ratings": "Ratings dropped for being under --min-rating",
    "users_too_short_to_test": "Users with under 5 positives, too few to test on",
    "rows_without_ids": "Rows dropped for a missing id",
}


def column_options(parameters: dict[str, Any]) -> dict[str, str | None]:
    """Those of a command's parameters that name columns, as `read_interactions` takes them."""
    return {name: value for name, value in parameters.items() if name.endswith("_column")}


def read_log(
    path: Path | None,
    columns: dict[str, str | None],
    task: str | None,
    min_rating: float,
    quiet: bool = False,
) -> tuple["Sessions", dict[str, Any]]:
    """The sessions or users of a file, or of the synthetic shop, and a record of their source."""
    from tfrec_core import Histories, Sessions, read_interactions, synthetic_shop

    table = read_interactions(synthetic_shop() if path is None else path, task=task, **columns)
    log = (
        Histories.from_table(table, min_rating)
        if "user_id" in table
        else Sessions.from_table(table)
    )
    source = {
        "name": "synthetic shop" if path is None else path.name,
        "synthetic": path is None,
        "columns": table.attrs["columns"],
        "rows_without_ids": table.attrs["rows_without_ids"],
    }
    if not quiet:
        _describe(source, log.counts())
        if "rating" in table:
            lowest, highest = table["rating"].min(), table["rating"].max()
            say(
                f"Ratings run from {lowest:g} to {highest:g}; {min_rating:g} or more is a positive."
            )
    return log, source


def _describe(source: dict[str, Any], counts: dict[str, int]) -> None:
    columns = source["columns"]
    if "users" in counts:
        size = "{events:,} positives on {items:,} items from {users:,} users"
        caveat = "" if "rating" in columns else " With no ratings, every row is a positive."
    else:
        size = "{events:,} clicks on {items:,} items in {sessions:,} sessions"
        caveat = "" if "time" in columns else " With no times, the log's order stands in."
    say(f"{source['name']}: {size.format(**counts)}.")
    if not source["synthetic"]:
        say(f"Columns: {', '.join(f'{part} = {name}' for part, name in columns.items())}.{caveat}")
    for name, meaning in LEFT_OUT.items():
        if count := (source | counts).get(name):
            say(f"{meaning}: {count:,}.")
