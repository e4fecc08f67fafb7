"""Reading a log into ordered arrays, or into a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from tfrec_core.arrays import Array, run_starts
from tfrec_core.errors import TfrecError
from tfrec_core.reading import shelving
from tfrec_core.reading.columns import PARTS, likely_task, option, plain
from tfrec_core.reading.database import spill_early
from tfrec_core.reading.events import HAS_IDS, Events
from tfrec_core.reading.fetching import fetch_rows, number_items
from tfrec_core.reading.options import SESSION_GAP, ReadOptions
from tfrec_core.reading.ordering import Ordering
from tfrec_core.reading.sources import Source, reader_of
from tfrec_core.room import require_bytes
from tfrec_core.shelf import Shelf

if TYPE_CHECKING:
    import pandas as pd

_LARGE = 5_000_000
BYTES_PER_ROW = 70
"""What putting a log in order takes."""


@dataclass(frozen=True, eq=False)
class Log:
    """The events that were kept. Those of each session or user are together and in order.

    Attributes:
        ids: the distinct item ids.
        codes: `[events]`, each event's item, as a place in `ids`.
        owners: `[events]`, each event's session or user, as a number that never falls.
        keys, names: the 64-bit key of each of those numbers and, if it was asked for, its id.
        times: `[events]`, in microseconds since 1970.
        report: the `columns` and `files` that were used, and the rows that were dropped, by reason.
        shelf: the older sessions, if they are not among these.
    """

    task: str
    ids: Array
    codes: Array
    owners: Array
    keys: Array
    names: Array | None
    times: Array | None
    ratings: Array | None
    report: dict[str, Any]
    shelf: Shelf | None = None

    @property
    def owner_column(self) -> str:
        return "user_id" if self.task == "users" else "session_id"

    @property
    def count(self) -> int:
        """The number of sessions or users."""
        return int(run_starts(self.owners).sum())

    def table(self, events: Array | slice = slice(None)) -> pd.DataFrame:
        """These events, as `read_interactions` gives them. It needs the `names`."""
        import pandas as pd

        def texts(codes: Array, ids: Any) -> pd.Categorical:
            column = pd.Categorical.from_codes(
                codes[events], pd.Index(ids)
            ).remove_unused_categories()
            return column.reorder_categories(column.categories.sort_values())

        columns = {
            self.owner_column: texts(self.owners, self.names),
            "item_id": texts(self.codes, self.ids),
            "rating": None if self.ratings is None else self.ratings[events],
            "timestamp": None if self.times is None else self.times[events].view("datetime64[us]"),
        }
        table = pd.DataFrame({name: each for name, each in columns.items() if each is not None})
        table.attrs.update(self.report)
        return table


def read_interactions(source: Source, *, task: str | None = None, **options: Any) -> pd.DataFrame:
    """Read a file, a folder, a glob or a DataFrame with one click, purchase or rating a row.

    Args:
        task: `"sessions"` or `"users"`; by default, sessions if the log names them.
        **options: those of `ReadOptions`, such as `item_column` or `event_types`.

    Returns:
        `session_id` or `user_id`, and `item_id`, as categorical text; `timestamp` (UTC) if the log
        has times; and `rating` if its users gave any. The rows of each session or user are together
        and in order. `attrs` holds the `columns` that were used, and the number of rows dropped
        for each reason, such as `rows_without_ids`.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"Session": [1, 2, 1], "SKU": ["007", "7", "NA"]})
    >>> read_interactions(log)["item_id"].tolist()
    ['007', 'NA', '7']
    """
    return read_log(source, task, ReadOptions(**options), with_names=True).table()


def read_log(
    source: Source,
    task: str | None,
    options: ReadOptions | None = None,
    with_names: bool = False,
    meanwhile: Callable[[], object] | None = None,
    may_shelve: bool = False,
) -> Log:
    """What `read_interactions` reads, without the cost of a table.

    Args:
        meanwhile: called while a large log is put in order, which takes only one core.
        may_shelve: whether to leave the older sessions of a large log on disk.
    """
    if task not in (None, *PARTS):
        raise TfrecError(f"There is no task {task!r}. Choose one of: {', '.join(PARTS)}.")
    with reader_of(source, options or ReadOptions()) as reader:
        if may_shelve:
            spill_early(reader.db)
        events = Events(reader, task or likely_task, with_names)
        events.load()
        shelves = may_shelve and events.task == "sessions" and events.rows > shelving.MAX_IN_MEMORY
        return log_of(events, meanwhile if events.rows > _LARGE else None, shelves)


def is_table(source: Source) -> bool:
    """Whether `source` came from `read_interactions`, whose options then had the last word."""
    return "rows_without_ids" in getattr(source, "attrs", {})


def log_of(
    events: Events, meanwhile: Callable[[], object] | None = None, shelves: bool = False
) -> Log:
    """Take the loaded events out of the database, and put them in order."""
    ordering, dropped = _ordering(events), _require_rows(events)
    if events.rows > _LARGE and not shelves:
        purpose = f"Putting {events.rows:,} rows in order"
        advice = "Give a part of the log: only a fresh training on sessions streams from disk."
        require_bytes(BYTES_PER_ROW * events.rows, purpose, advice)
    ids = number_items(events)
    names = _names(events.db, events.owner) if events.with_names else None
    columns, shelf = (
        shelving.shelve_older(events, ordering, len(ids)) if shelves else (fetch_rows(events), None)
    )
    with ThreadPoolExecutor(1) as pool:
        sorting = pool.submit(ordering.apply, columns)
        if meanwhile:
            meanwhile()
    keys, owners, ordered = sorting.result()
    return Log(
        task=events.task,
        ids=ids,
        codes=ordered["code"],
        owners=owners,
        keys=keys,
        names=None if names is None else _owner_names(keys, names, is_cut=ordering.gap is not None),
        times=ordered.get("time"),
        ratings=ordered.get("rating"),
        report=_report(events, ordering, dropped),
        shelf=shelf if shelf and shelf.sessions else None,
    )


def _ordering(events: Events) -> Ordering:
    gap, limit = _gap(events), events.reader.options.max_session_clicks
    # DIGINETICA's times are dates, which its `timeframe` overrules.
    position_leads = plain(events.columns.get("position", "")) == "timeframe" and gap is None
    cuts_huge = events.task == "sessions" and bool(limit or not is_table(events.reader.source))
    return Ordering(gap, position_leads, cuts_huge, limit)


def _report(events: Events, ordering: Ordering, dropped: dict[str, int]) -> dict[str, Any]:
    options = events.reader.options
    return {
        "options": replace(options, date_order=events.date_order or options.date_order).record(),
        "columns": events.columns,
        "files": events.tables,
        "skipped_sheets": events.reader.skipped_sheets,
        "session_gap": ordering.gap,
        "title_lines": events.title_lines,
        **dropped,
        **({"clicks_of_huge_sessions": ordering.huge_clicks} if ordering.cuts_huge else {}),
    }


def _gap(events: Events) -> float | None:
    """The idle minutes at which to cut, if the log is to be cut."""
    gap = events.reader.options.session_gap
    if gap is not None and (events.task == "users" or "time" not in events.columns):
        if "session_gap" in events.reader.options.inherited:
            return None
        raise TfrecError(
            f"--session-gap needs --task sessions, and a time column. See {option('time')}."
        )
    return gap or (SESSION_GAP if (events.task, events.owner) == ("sessions", "user") else None)


def _require_rows(events: Events) -> dict[str, int]:
    dropped = events.dropped()
    if dropped["rows_without_ids"] + dropped["repeated_headers"] == events.rows:
        raise TfrecError(
            f"No row has both a {events.owner} and an item, in {events.columns[events.owner]!r} "
            f"and {events.columns['item']!r}. Check the export, or give {option(events.owner)}."
        )
    if sum(dropped.values()) == events.rows:
        counts = ", ".join(f"{why.replace('_', ' ')}: {n:,}" for why, n in dropped.items() if n)
        raise TfrecError(
            f"Every row is dropped ({counts}). Choose others with --event-type, or give "
            '--quantity-column "".'
        )
    return dropped


def _names(db: duckdb.DuckDBPyConnection, owner: str) -> dict[str, Any]:
    query = f'SELECT "{owner}" AS key, min(name) AS name FROM events WHERE {HAS_IDS} GROUP BY 1'
    return db.sql(f"{query} ORDER BY 1").fetchnumpy()


def _owner_names(keys: Array, known: dict[str, Array], is_cut: bool) -> Array:
    """The id of each key. The sessions that are cut from `ann` are `ann/1`, `ann/2` and so on."""
    places = np.searchsorted(known["key"], keys)
    names = np.asarray(known["name"], object)[places]
    if is_cut:
        by_owner = np.argsort(places, kind="stable")
        earlier = np.arange(len(keys)) - np.searchsorted(places[by_owner], places[by_owner])
        names[by_owner] += np.char.add("/", (earlier + 1).astype(str)).astype(object)
    return names
