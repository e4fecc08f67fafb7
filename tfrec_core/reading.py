"""Reading a click log, from a file or a DataFrame, into one ordered table."""

import glob
import os
from pathlib import Path

import duckdb
import pandas as pd

from tfrec_core.columns import find_columns
from tfrec_core.errors import TfrecError

Source = str | os.PathLike[str] | pd.DataFrame

# An epoch time's size gives its unit: 1e11 is the year 5138 in seconds, and 1973 in milliseconds.
_MACROS = """
CREATE MACRO from_epoch(number) AS make_timestamp(try_cast(number * CASE
    WHEN abs(number) < 1e11 THEN 1e6 WHEN abs(number) < 1e14 THEN 1e3
    WHEN abs(number) < 1e17 THEN 1 ELSE 1e-3 END AS BIGINT));
CREATE MACRO parse_time(text) AS CASE
    WHEN regexp_matches(text, '^[0-9]{4}[-/]') THEN try_cast(text AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_matches(text, '^[0-9.]+$') THEN from_epoch(try_cast(text AS DOUBLE)) END;
CREATE MACRO parse_position(text) AS
    if(isfinite(try_cast(text AS DOUBLE)), try_cast(text AS DOUBLE), NULL);
"""
# For each column that orders the clicks: its parser, and what to do if that fails.
_PARSERS = {
    "time": (
        "parse_time({})",
        "Write times as ISO 8601 (2024-03-31 14:05:00), or as epoch seconds or milliseconds.",
    ),
    "position": ("parse_position({})", "Write each position as a plain number."),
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
            rows = _open(db, source)
            columns = find_columns(rows.columns, chosen)
            dropped = _load_clicks(db, rows, columns)
            table = _ordered_clicks(db, columns)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:300]
        raise TfrecError(
            f"{name} cannot be read. Save it as Parquet, or as UTF-8 CSV with one kind of line "
            f"end and the same number of fields on each line. The reader said: {cause}"
        ) from error
    except TfrecError as error:
        raise TfrecError(f"{name}: {error}") from None
    table.attrs = {"columns": columns, "rows_without_ids": dropped}
    return table


def _open(db: duckdb.DuckDBPyConnection, source: Source) -> duckdb.DuckDBPyRelation:
    if isinstance(source, pd.DataFrame):
        return db.from_df(source)
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise TfrecError("There is no such file. Give the path of a CSV or Parquet file.")
    literal = glob.escape(str(path))
    if path.suffix.lower() in (".parquet", ".pq"):
        return db.read_parquet(literal)
    # Left to guess, DuckDB would take ids that start with # for comments and ' for quotes.
    rows = db.read_csv(literal, header=True, all_varchar=True, comment="", quotechar='"')
    return rows.select("trim(COLUMNS(*))")


def _load_clicks(
    db: duckdb.DuckDBPyConnection, rows: duckdb.DuckDBPyRelation, columns: dict[str, str]
) -> int:
    """Fill the table `clicks`, and return the number of rows left out for want of an id."""
    # Columns go by number, so that no text of the user's is ever part of a query.
    text = {part: f"#{rows.columns.index(name) + 1}::VARCHAR" for part, name in columns.items()}
    parsed = {part: sql.format(text[part]) for part, (sql, _) in _PARSERS.items() if part in text}
    fields = [f'{parsed.get(part, sql)} AS "{part}"' for part, sql in text.items()]
    fields += [
        f"if({sql} IS NULL, {text[part]}, NULL) AS bad_{part}" for part, sql in parsed.items()
    ]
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
                f"column {columns[part]!r}. {_PARSERS[part][1]}"
            )
    return int(dropped)


def _ordered_clicks(db: duckdb.DuckDBPyConnection, columns: dict[str, str]) -> pd.DataFrame:
    """Sessions from oldest to newest, and the clicks of each by time, position and row."""
    session_order = ["min(time)"] if "time" in columns else []
    if "position" in columns:  # Such a file's rows may be in any order, so its numbering counts.
        session_order.append("try_cast(session AS HUGEINT)")
    session_order.append("min(rowid)")
    click_order = [f'"{part}"' for part in _PARSERS if part in columns] + ["clicks.rowid"]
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
