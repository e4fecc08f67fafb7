"""Reading a log, from a file or a DataFrame, into one ordered table."""

import duckdb
import pandas as pd

from tfrec_core.columns import PARTS, find_columns
from tfrec_core.errors import TfrecError
from tfrec_core.sources import Source, database_for, open_source

# An epoch time's size gives its unit: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
_MACROS = """
CREATE MACRO from_epoch(number) AS make_timestamp(try_cast(number * CASE
    WHEN abs(number) < 1e11 THEN 1e6 WHEN abs(number) < 1e14 THEN 1e3
    WHEN abs(number) < 1e17 THEN 1 ELSE 1e-3 END AS BIGINT));
CREATE MACRO parse_time(text) AS CASE
    WHEN regexp_matches(text, '^[0-9]{4}[-/]') THEN try_cast(text AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_matches(text, '^[0-9.]+(e[+][0-9]+)?$')
        THEN from_epoch(try_cast(text AS DOUBLE)) END;
CREATE MACRO parse_number(text) AS
    if(isfinite(try_cast(text AS DOUBLE)), try_cast(text AS DOUBLE), NULL);
CREATE MACRO parse_rating(text) AS
    CASE lower(text) WHEN 'true' THEN 1 WHEN 'false' THEN 0
    ELSE parse_number(regexp_replace(text, '^([0-9]+),([0-9]{1,2})$', '\\1.\\2')) END;
"""
_ORDERING = ("time", "position")  # The first decides; the second breaks its ties.
# How to parse each column that is not an id, and what to do about a value that does not parse.
_PARSED = {
    "time": (
        "parse_time",
        "Write times as ISO 8601 (2024-03-31 14:05:00), or as epoch seconds or milliseconds. "
        'To go by the order of the rows instead, give --time-column "".',
    ),
    "position": (
        "parse_number",
        'Write each position as a number, or give --position-column "" to ignore them.',
    ),
    "rating": (
        "parse_rating",
        'Write each rating as a number, such as 4.5, or give --rating-column "" to count every '
        "row as a liking.",
    ),
}
# What exports write for a customer who was not signed in. It is not one very busy user.
_ANONYMOUS = "'', 'NA', 'N/A', 'NaN', 'nan', 'NULL', 'null', 'None', '\\N'"


def read_interactions(
    source: Source,
    *,
    task: str | None = None,
    session_column: str | None = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    time_column: str | None = None,
    position_column: str | None = None,
) -> pd.DataFrame:
    """Read a CSV file, a Parquet file or a DataFrame with one click, purchase or rating a row.

    Columns are found by their usual names unless you name them. `task` is `"sessions"` or
    `"users"`; by default, sessions if the log has them.

    Returns:
        `session_id` or `user_id`, and `item_id`, as categorical text; `timestamp` (UTC) if the log
        has times; and `rating` if its users gave any. The rows of each session or user are together
        and in order. `attrs` holds the `columns` that were used, and the number of
        `rows_without_ids`, which were dropped.

    >>> log = pd.DataFrame({"Session": [1, 2, 1], "SKU": ["007", "7", "NA"]})
    >>> read_interactions(log)["item_id"].tolist()
    ['007', 'NA', '7']
    """
    if task not in (None, *PARTS):
        raise TfrecError(f"There is no task {task!r}. Choose one of: {', '.join(PARTS)}.")
    chosen = {
        "session": session_column,
        "user": user_column,
        "item": item_column,
        "rating": rating_column,
        "time": time_column,
        "position": position_column,
    }
    with database_for(source) as db:
        db.execute(_MACROS)
        rows, columns = open_source(db, source, lambda names: find_columns(names, chosen, task))
        owner = "user" if "user" in columns else "session"
        dropped = _load_events(db, rows, columns, owner)
        table = _ordered_events(db, columns, owner)
    table.attrs = {"columns": columns, "rows_without_ids": dropped}
    return table


def _load_events(
    db: duckdb.DuckDBPyConnection,
    rows: duckdb.DuckDBPyRelation,
    columns: dict[str, str],
    owner: str,
) -> int:
    """Fill the table `events`, and return the number of rows left out for want of an id."""
    parsed = [part for part in _PARSED if part in columns]
    fields = [f'"{owner}" AS owner', "item"]
    for part in parsed:
        value = f'{_PARSED[part][0]}("{part}")'
        fields += [f'{value} AS "{part}"', f'if({value} IS NULL, "{part}", NULL) AS bad_{part}']
    rows.select(", ".join(fields)).to_table("events")

    nobody = _ANONYMOUS if owner == "user" else "''"
    [(dropped,)] = db.execute(f"""
        DELETE FROM events
        WHERE coalesce(trim(owner), '') IN ({nobody}) OR coalesce(trim(item), '') = ''
    """).fetchall()
    if not db.sql("FROM events LIMIT 1").fetchall():
        raise TfrecError(f"No row has both a {owner} and an item. Check the export.")
    for part in parsed:
        query = f'SELECT rowid + 1, bad_{part} FROM events WHERE "{part}" IS NULL ORDER BY 1'
        if bad := db.sql(query).limit(1).fetchall():
            [(row, value)] = bad
            raise TfrecError(
                f"Data row {row} has {repr(value[:60]) if value else 'nothing'} in the {part} "
                f"column {columns[part]!r}. {_PARSED[part][1]}"
            )
    return int(dropped)


def _ordered_events(
    db: duckdb.DuckDBPyConnection, columns: dict[str, str], owner: str
) -> pd.DataFrame:
    """Sessions or users from oldest to newest, and the events of each by time, position and row."""
    owner_order = ["min(time)"] if "time" in columns else []
    if "position" in columns:  # Such a file's rows may be in any order, so its numbering counts.
        owner_order.append("try_cast(owner AS HUGEINT)")
    owner_order.append("min(rowid)")
    event_order = [f'"{part}"' for part in _ORDERING if part in columns] + ["events.rowid"]
    db.execute("""
        CREATE TYPE owner_name AS ENUM (SELECT DISTINCT owner FROM events ORDER BY 1);
        CREATE TYPE item_name AS ENUM (SELECT DISTINCT item FROM events ORDER BY 1);
    """)
    table: pd.DataFrame = db.sql(f"""
        SELECT owner::owner_name AS {owner}_id, item::item_name AS item_id
            {", rating" if "rating" in columns else ""}
            {", time AS timestamp" if "time" in columns else ""}
        FROM events JOIN (
            SELECT owner, row_number() OVER (ORDER BY {", ".join(owner_order)}) AS number
            FROM events GROUP BY owner
        ) USING (owner)
        ORDER BY number, {", ".join(event_order)}
    """).df()
    return table
