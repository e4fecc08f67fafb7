"""Writing tables as CSV or Parquet, in bounded memory."""

import errno
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading.database import database
from tfrec_core.reading.files import compression_of, kind_of
from tfrec_core.reading.sources import PARQUET

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run such a cell as a formula, but for an apostrophe in front.
_AS_TEXT = r"""if(regexp_matches({0}, '^\s*[-=+@]') AND NOT regexp_matches({0}, '^-[0-9.]+$'),
    '''' || {0}, {0}) AS {0}"""


def require_table_name(path: Path) -> None:
    """Raise unless `write_tables` knows the format."""
    if kind_of(path) not in _SEPARATORS and path.suffix.lower() not in PARQUET:
        raise TfrecError(f"{path} names no format. End it in .csv, .tsv, .csv.gz or .parquet.")


def write_tables(tables: Iterable[pd.DataFrame], path: Path) -> None:
    """Write tables that have the same columns as one. Give a path from `tfrec_core.atomic`."""
    try:
        with database() as (db, scratch):
            store = duckdb.ConstantExpression(str(scratch / "rows.duckdb"))
            db.execute(f"SET memory_limit = '500MB'; ATTACH {store} AS disk; USE disk")
            for number, table in enumerate(tables):
                texts = list(table.select_dtypes(["object", "string", "category"]))
                fields = (f"{name}::TEXT AS {name}" if name in texts else name for name in table)
                rows = db.from_df(table).select(", ".join(map(str, fields)))
                (rows.insert_into if number else rows.to_table)("written")
            _copy(db.table("written"), path)
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise OSError(errno.ENOSPC, str(error)) from error


def _copy(rows: duckdb.DuckDBPyRelation, path: Path) -> None:
    if kind_of(path) in PARQUET:
        rows.write_parquet(str(path))
    else:
        kinds = zip(rows.columns, rows.types, strict=True)
        fields = [_AS_TEXT.format(name) if kind == "VARCHAR" else name for name, kind in kinds]
        rows.select(", ".join(fields)).write_csv(
            str(path), sep=_SEPARATORS[kind_of(path)], compression=compression_of(path)
        )
