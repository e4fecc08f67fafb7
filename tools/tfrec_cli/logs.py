"""Reading a command's log, and saying what was read."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrec_cli.display import say
from tfrec_cli.options import Reading
from tfrec_core.errors import TfrecError

if TYPE_CHECKING:
    from tfrec_core.reading import ReadOptions
    from tfrec_core.sessions import Sessions

LEFT_OUT = {
    "title_lines": "Lines skipped above the header",
    "rows_without_ids": "Rows dropped for a missing id",
    "repeated_headers": "Rows dropped for repeating the header",
    "other_event_types": "Rows dropped for not being of an --event-type",
    "removals_and_returns": "Rows dropped as removals from a cart or returns",
    "non_positive_quantities": "Rows dropped for a quantity of 0 or less",
    "rows_in_two_files": "Rows dropped for being in an earlier file too",
    "clicks_of_huge_sessions": "Older clicks of huge sessions dropped, by --max-session-clicks",
    "repeated_rows": "Rows dropped for repeating a user and an item",
    "low_ratings": "Ratings dropped for being under --min-rating",
    "rare_item_events_dropped": "Rows dropped by --min-item-clicks",
    "sessions_too_short": "Sessions with one click, too short to learn from or to test on",
    "users_too_short_to_test": "Users with under 5 positives, too few to test on",
}
BASKETS = (
    "Most rows have the same time as the one before, so the file's order says what came next. If "
    "it sorts a basket, by code say, a session model learns that, and its figures are too good. "
    "--model vae ignores the order."
)


def read_and_describe(
    path: Path | None,
    options: ReadOptions,
    task: str | None,
    min_rating: float,
    quiet: bool = False,
    may_shelve: bool = False,
) -> tuple[Sessions, dict[str, Any]]:
    """The sessions or users of a file, or of the synthetic shop, and a record of their source."""
    import tfrec_core
    from tfrec_core.histories import sessions_or_users
    from tfrec_core.reading import read_log

    load_tensorflow = partial(import_module, "tfrec_core.recommender")  # Each caller needs it next.
    rows = read_log(
        path or tfrec_core.synthetic_shop(),
        task,
        options,
        meanwhile=load_tensorflow,
        may_shelve=may_shelve,
    )
    log = sessions_or_users(rows, min_rating)
    name = path.absolute().name if path else "synthetic shop"
    source = {"name": name, "synthetic": path is None, **rows.report}
    if not quiet:
        counts = log.counts()
        say(f"{name}: {size_of(counts)}.")
        if path:
            say_columns(source, log.task)
        say_left_out(source | counts)
        if log.task == "sessions" and "position" not in source["columns"] and log.are_baskets:
            say(BASKETS)
        if log.shelf is not None:
            say(f"The newest {len(log.codes):,} clicks are in memory. The rest stream from disk.")
        if rows.ratings is not None:
            lowest, highest = rows.ratings.min(), rows.ratings.max()
            say(
                f"Ratings run from {lowest:g} to {highest:g}; {min_rating:g} or more is a positive."
            )
    return log, source


def read_titles_of(
    path: Path | None, title_column: str | None, reading: Reading, ids: Any = None
) -> dict[str, str]:
    """The titles in `--items`, if it was given. They must cover some of `ids`, if those are."""
    if path is None:
        if title_column:
            raise TfrecError("--title-column names a column of --items. Give --items FILE too.")
        return {}

    from tfrec_core.reading.items import read_titles

    titles = read_titles(path, reading.get("item_column"), title_column, reading.get("encoding"))
    if ids is not None and titles.keys().isdisjoint(ids):
        raise TfrecError(
            f"{path} has a title for no item of the log. Its ids are like {list(titles)[:1]}, and "
            f"the log's like {list(ids[:1])}. Check its item column."
        )
    return titles


def size_of(counts: Mapping[str, int]) -> str:
    """A log's `counts`, in words."""
    if "users" in counts:
        return "{events:,} positives on {items:,} items from {users:,} users".format(**counts)
    return "{events:,} clicks on {items:,} items in {sessions:,} sessions".format(**counts)


def say_columns(report: Mapping[str, Any], task: str) -> None:
    """How the log was understood."""
    columns, files = report["columns"], report["files"]
    if len(files) > 1:
        say(f"Read {len(files):,} tables, from {files[0]} to {files[-1]}.")
    for sheet in report["skipped_sheets"]:
        say(f"Skipped {sheet}, which does not have the columns.")
    if task == "users":
        caveat = "" if "rating" in columns else " With no ratings, every row is a positive."
    else:
        caveat = "" if "time" in columns else " With no times, the log's order stands in."
    say(f"Columns: {', '.join(f'{part} = {name}' for part, name in columns.items())}.{caveat}")
    if gap := report["session_gap"]:
        say(f"A session ends after {gap:g} idle minutes.")


def say_left_out(counts: Mapping[str, Any]) -> None:
    """A line for each of `LEFT_OUT` that `counts` has some of."""
    for name, meaning in LEFT_OUT.items():
        if count := counts.get(name):
            say(f"{meaning}: {count:,}.")
