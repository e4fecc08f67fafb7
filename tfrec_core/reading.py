"""Reading a click log, from a file or a DataFrame, into one ordered table."""

import os

import duckdb
import pandas as pd

from tfrec_core.errors import TfrecError
from tfrec_core.sources import Source, open_source

# An epoch time's size gives its unit: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
_MACROS = """
CREATE MACRO from_epoch(number) AS make_timestamp(try_cast(number * CASE
    WHEN abs(number) < 1e11 THEN 1e6 WHEN abs(number) < 1e14 THEN 1e3
    WHEN abs(number) < 1e17 THEN 1 ELSE 1e-3 END AS BIGINT));
CREATE MACRO parse_time(text) AS CASE
    WHEN regexp_matches(text, '^[0-9]{4}[-/]') THEN try_cast(text AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_matches(text, '^[0-9.]+(e[+][0-9]+)?$')
        THEN from_epoch(try_cast(text AS DOUBLE)) END;
CREATE MACRO parse_position(text) AS
    if(isfinite(try_cast(text AS DOUBLE)), try_cast(text AS DOUBLE), NULL);
"""
_ORDERING = ("time", "position")  # The first decides; the second breaks its ties.
# What to do about a value in one of those columns that does not parse.
_ADVICE = {
    "time": "Write times as ISO 8601 (2024-03-31 14:05:00), or as epoch seconds or milliseconds.",
    "position": 'Write each position as a number, or give --position-column "" to ignore them.',
}


def read_interactions(
    source: Source,
    *,
    session_column: str | None = None,
    item_column: str | None = None,
    time_column: str | None = None,
    position_column: str | None = None,
) -> pd.DataFrame:
    """Read a CSV file, a Parquet file or a DataFrame with one click a row.

    Columns are found by their usual names unless you name them.

    Returns:
        `session_id` and `item_id` as categorical text, and `timestamp` (UTC) if the log has times.
        Each session's clicks are together and in order. `attrs` holds the `columns` that were
        used, and the number of `rows_without_ids`, which were dropped.

    >>> log = pd.DataFrame({"Session": [1, 2, 1], "SKU": ["007", "7", "NA"]})
    >>> read_interactions(log)["item_id"].tolist()
    ['007', 'NA', '7']
    """
    chosen = {
        "session": session_column,
        "item": item_column,
        "time": time_column,
        "position": position_column,
    }
    name = "The DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute(f"SET enable_progress_bar = false; SET TimeZone = 'UTC'; {_MACROS}")
            rows, columns = open_source(db, source, chosen)
            dropped = _load_clicks(db, rows, columns)
            table = _ordered_clicks(db, columns)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:400]
        raise TfrecError(
            f"{name} cannot be read: {cause.rstrip('.')}. A CSV file must be UTF-8, with one kind "
            "of line end, and as many fields on each line as there are names on the first."
        ) from error
    except TfrecError as error:
        raise TfrecError(f"{name}: {error}") from None
    table.attrs = {"columns": columns, "rows_without_ids": dropped}
    return table


def _load_clicks(
    db: duckdb.DuckDBPyConnection, rows: duckdb.DuckDBPyRelation, columns: dict[str, str]
) -> int:
    """Fill the table `clicks`, and return the number of rows left out for want of an id."""
    parsed = [part for part in _ORDERING if part in columns]
    fields = ["session", "item"]
    for part in parsed:
        value = f'parse_{part}("{part}")'
        fields += [f'{value} AS "{part}"', f'if({value} IS NULL, "{part}", NULL) AS bad_{part}']
    rows.select(", ".join(fields)).to_table("clicks")

    [(dropped,)] = db.execute(
        "DELETE FROM clicks WHERE coalesce(trim(session), '') = '' OR coalesce(trim(item), '') = ''"
    ).fetchall()
    if not db.sql("FROM clicks LIMIT 1").fetchall():
        raise TfrecError("No row has both a session and an item. Check the export.")
    for part in parsed:
        query = f'SELECT rowid + 1, bad_{part} FROM clicks WHERE "{part}" IS NULL ORDER BY 1'
        if bad := db.sql(query).limit(1).fetchall():
            [(row, value)] = bad
            raise TfrecError(
                f"Data row {row} has {repr(value[:60]) if value else 'nothing'} in the {part} "
                f"column {columns[part]!r}. {_ADVICE[part]}"
            )
    return int(dropped)


def _ordered_clicks(db: duckdb.DuckDBPyConnection, columns: dict[str, str]) -> pd.DataFrame:
    """Sessions from oldest to newest, and the clicks of each by time, position and row."""
    session_order = ["min(time)"] if "time" in columns else []
    if "position" in columns:  # Such a file's rows may be in any order, so its numbering counts.
        session_order.append("try_cast(session AS HUGEINT)")
    session_order.append("min(rowid)")
    click_order = [f'"{part}"' for part in _ORDERING if part in columns] + ["clicks.rowid"]
    db.execute("""
        CREATE TYPE session_name AS ENUM (SELECT DISTINCT session FROM clicks ORDER BY 1);
        CREATE TYPE item_name AS ENUM (SELECT DISTINCT item FROM clicks ORDER BY 1);
    """)
    table: pd.DataFrame = db.sql(f"""
        SELECT session::session_name AS session_id, item::item_name AS item_id
            {", time AS timestamp" if "time" in columns else ""}
        FROM clicks JOIN (
            SELECT session, row_number() OVER (ORDER BY {", ".join(session_order)}) AS number
            FROM clicks GROUP BY session
        ) USING (session)
        ORDER BY number, {", ".join(click_order)}
    """).df()
    return table
