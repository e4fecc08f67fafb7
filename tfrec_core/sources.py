"""Opening a CSV file, a Parquet file or a DataFrame as rows of text in DuckDB."""

import csv
import glob
import os
from pathlib import Path

import duckdb
import pandas as pd

from tfrec_core.columns import find_columns
from tfrec_core.errors import TfrecError

Source = str | os.PathLike[str] | pd.DataFrame

# One missing value turns a pandas column of whole numbers into floats, so 7.0 there means 7.
_FLOAT_TEXT = "regexp_replace({}::VARCHAR, '[.]0$', '')"
_TEXT_OF_TYPE = {"FLOAT": _FLOAT_TEXT, "DOUBLE": _FLOAT_TEXT, "BLOB": "decode({})"}


def open_source(
    db: duckdb.DuckDBPyConnection, source: Source, chosen: dict[str, str | None]
) -> tuple[duckdb.DuckDBPyRelation, dict[str, str]]:
    """The rows, with a text column named after each part; and each part's own name in `source`."""
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name and name not in source]
        frame = source.reset_index(levels).rename(columns=str)
        columns = find_columns(list(frame.columns), chosen)
        names = list(columns.values())
        rows = db.from_df(frame[names])  # DuckDB refuses some of pandas' types, even if unused.
    else:
        rows, names = _open_file(db, Path(source).expanduser().absolute())
        columns = find_columns(names, chosen)

    fields = []
    for part, name in columns.items():
        place = names.index(name)  # By number, so that no text of the user's enters a query.
        as_text = _TEXT_OF_TYPE.get(str(rows.types[place]), "{}::VARCHAR")
        fields.append(f'{as_text.format(f"#{place + 1}")} AS "{part}"')
    return rows.select(", ".join(fields)), columns


def _open_file(
    db: duckdb.DuckDBPyConnection, path: Path
) -> tuple[duckdb.DuckDBPyRelation, list[str]]:
    if not path.is_file():
        raise TfrecError("There is no such file. Give the path of one CSV or Parquet file.")
    literal = glob.escape(str(path))
    if path.suffix.lower() in (".parquet", ".pq"):
        rows = db.read_parquet(literal)
        return rows, rows.columns

    # The first line alone decides the layout. DuckDB's own guesses skip rows that do not fit later
    # ones, take # for a comment, and make columns of key=value folder names.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(csv.field_size_limit())
    separator = max(",;\t|", key=header.count)
    names = [name.strip() for name in next(csv.reader([header], delimiter=separator))]
    if not names:
        raise TfrecError("The first line is empty. It must hold the names of the columns.")
    rows = db.read_csv(
        literal,
        auto_detect=False,
        header=True,
        sep=separator,
        quotechar='"',
        escapechar='"',
        columns={f"field {number + 1}": "VARCHAR" for number in range(len(names))},
        hive_partitioning=False,
    )
    return rows.select("trim(COLUMNS(*))"), names
