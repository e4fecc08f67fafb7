"""Taking the loaded events out of the database, as columns of numbers."""

import duckdb
import numpy as np

from tfrec_core.arrays import Array
from tfrec_core.reading.events import HAS_IDS, Events

WITH_CODES = f"events JOIN items USING (item) WHERE {HAS_IDS}"
NO_NUMBER = 2**63 - 1


def number_items(events: Events) -> Array:
    """The distinct item ids. The table `items` gets each one's place among them, as its `code`."""
    events.db.execute(f"""
        CREATE TABLE items AS SELECT item, (row_number() OVER (ORDER BY item) - 1)::INT AS code
        FROM (SELECT DISTINCT item FROM events WHERE {HAS_IDS})
    """)
    return column_of(events.db, "item", "items ORDER BY code")


def wanted_columns(events: Events) -> dict[str, str]:
    """The SQL of each column that ordering needs, but for the `code`."""
    wanted: dict[str, str] = {
        part: part for part in ("time", "rating", "position") if part in events.columns
    }
    if "position" in wanted:
        wanted["number"] = f"coalesce(number, {NO_NUMBER})"
    if events.db.sql(f"FROM events WHERE fate > 0 AND {HAS_IDS} LIMIT 1").fetchall():
        wanted["fate"] = "fate"
    return wanted | {"key": f'"{events.owner}"'}


def fetch_rows(events: Events) -> dict[str, Array]:
    """The rows that have ids, in the file's order. A column at a time, to keep the peak low."""
    # A join may reorder the rows, so each code travels below its row's number.
    codes = column_of(events.db, "events.rowid << 32 | code", WITH_CODES)
    codes.sort()
    columns = {"code": codes.astype(np.int32)}
    del codes
    for name, sql in wanted_columns(events).items():
        columns[name] = column_of(events.db, sql, f"events WHERE {HAS_IDS}")
    events.db.execute("DROP TABLE events")
    return columns


def column_of(db: duckdb.DuckDBPyConnection, sql: str, rows: str) -> Array:
    return np.asarray(db.sql(f"SELECT {sql} AS value FROM {rows}").fetchnumpy()["value"])
