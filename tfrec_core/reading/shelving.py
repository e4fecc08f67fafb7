"""Taking a large log out of the database a shard at a time, and shelving its older sessions."""

import glob
import math
from collections.abc import Iterator

import numpy as np

from tfrec_core.arrays import Array, stable_order
from tfrec_core.reading.events import HAS_IDS, Events
from tfrec_core.reading.fetching import NO_NUMBER, WITH_CODES, column_of, wanted_columns
from tfrec_core.reading.ordering import Ordering
from tfrec_core.shelf import Shard, Shelf

MAX_IN_MEMORY = 12_000_000
NEWEST_IN_MEMORY = 6_000_000
"""About this many of a larger log's clicks stay: enough to validate, catch up and remember."""
SHARD_ROWS = 3_000_000
SAMPLE = 20_000


def shelve_older(events: Events, ordering: Ordering, items: int) -> tuple[dict[str, Array], Shelf]:
    """The rows of the newest sessions, as `fetch_rows` gives them, and a shelf of the others."""
    clock = _clock(events)
    stride = math.ceil(events.rows / SAMPLE)
    sampled = f"events WHERE fate = 0 AND hash(rowid) % {stride} = 0"
    ladder = np.sort(column_of(events.db, "rowid" if clock == "row" else clock, sampled))
    older = ladder[: max(len(ladder) - NEWEST_IN_MEMORY // stride, 0)]
    cutoff = older[-1] if len(older) else np.iinfo(np.int64).min

    shelf, newest = Shelf(items), []
    for rows in _shards(events):
        order, lengths = ordering.arrange(rows)
        starts = np.cumsum(lengths) - lengths
        latest = (np.maximum if clock == "time" else np.minimum).reduceat(
            rows[clock][order], starts
        )
        is_new = latest >= cutoff
        is_new_row = np.repeat(is_new, lengths)
        newest.append({name: column[order[is_new_row]] for name, column in rows.items()})

        order, sessions = ordering.kept(rows, order[~is_new_row], lengths[~is_new])
        times = rows[clock][order] if clock == "time" else latest[~is_new][sessions]
        moments = (np.searchsorted(older, times) - len(older)) * stride
        shelf.add(Shard(rows["code"][order], sessions, moments))
    return _in_file_order(newest), shelf


def _clock(events: Events) -> str:
    """The column that says which sessions are newer, as `Ordering.arrange` has it."""
    if "time" in events.columns:
        return "time"
    unnumbered = f"FROM events WHERE {HAS_IDS} AND coalesce(number, {NO_NUMBER}) = {NO_NUMBER}"
    is_numbered = "position" in events.columns and not events.db.sql(unnumbered).limit(1).fetchall()
    return "number" if is_numbered else "row"


def _shards(events: Events) -> Iterator[dict[str, Array]]:
    """All the rows of a random share of the sessions, or of the users, at a time."""
    db, folder = events.db, events.reader.scratch / "shards"
    fields = [f"{sql} AS {name}" for name, sql in wanted_columns(events).items()]
    shard = f'hash("{events.owner}") % {math.ceil(events.rows / SHARD_ROWS)} AS shard'
    rows = db.sql(
        f"SELECT events.rowid AS row, code, {', '.join(fields)}, {shard} FROM {WITH_CODES}"
    )
    db.execute("SET preserve_insertion_order = false")
    rows.write_parquet(str(folder), partition_by=["shard"])
    db.execute("DROP TABLE events")
    for each in sorted(folder.iterdir()):
        files = db.read_parquet(f"{glob.escape(str(each))}/*", hive_partitioning=False)
        yield _in_file_order([files.fetchnumpy()])


def _in_file_order(parts: list[dict[str, Array]]) -> dict[str, Array]:
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    order = stable_order(columns["row"])
    return {name: columns.pop(name)[order] for name in list(columns)}
