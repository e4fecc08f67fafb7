"""Opening files, or a DataFrame, as rows of text in DuckDB."""

import glob
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading import files
from tfrec_core.reading.columns import ID_PARTS, MissingColumnError, known_names
from tfrec_core.reading.database import cause_of, database
from tfrec_core.reading.delimited import find_layout, open_delimited, require_closed_quotes
from tfrec_core.reading.movielens import fetch_ratings, is_movielens
from tfrec_core.reading.nested import Choose, choose_fields, list_fields, open_json, select_fields
from tfrec_core.reading.options import ReadOptions
from tfrec_core.reading.sheets import WORKBOOKS, sheets_as_csv

if TYPE_CHECKING:
    import pandas as pd

type Source = str | os.PathLike[str] | pd.DataFrame
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")

ROUNDED = (
    " has lost digits to a spreadsheet or a column of floats, so several ids may have become one. "
    "Export the ids as text."
)
# One missing value turns a pandas column of whole numbers into floats, so 7.0 there means 7.
_FLOAT_TEXT = "regexp_replace({0}::VARCHAR, '[.]0$', '')"
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
# What DuckDB says of mixed line ends, of a line of spaces, and of a byte-order mark in JSON.
_UNTIDY = re.compile("state machine|Found: 1\n|byte order mark")


class Table(NamedTuple):
    """The rows of one file or sheet."""

    name: str
    rows: duckdb.DuckDBPyRelation  # with a text column named after each part
    columns: dict[str, str]  # each part's own name
    title_lines: int = 0


@contextmanager
def reader_of(source: Source, options: ReadOptions) -> Iterator[Reader]:
    """A reader with its own database. Whatever goes wrong is told with the file's name."""
    is_path = isinstance(source, str | os.PathLike)
    with database() as (db, scratch):
        reader = Reader(db, source, options, scratch, str(source) if is_path else "The DataFrame")
        try:
            yield reader
        except (duckdb.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise TfrecError(f"{reader.place}: {cause_of(str(error))}") from error
        except TfrecError as error:
            raise TfrecError(f"{reader.place}: {error}") from None


@dataclass
class Reader:
    """Hands over each table of a source in turn."""

    db: duckdb.DuckDBPyConnection
    source: Source
    options: ReadOptions
    scratch: Path
    place: str  # what is being read
    has_several: bool = False  # tables, or may have
    skipped_sheets: list[str] = field(default_factory=list)

    def each_table(self, choose: Choose, use: Callable[[Table], object]) -> None:
        """Call `use` on each. If its first query fails, it may be called again on a tidy copy."""
        self._choose, self._use, source, whole = choose, use, self.source, self.place
        if isinstance(source, str | os.PathLike) and is_movielens(Path(source)):
            source = fetch_ratings(Path(source).name)
        if not isinstance(source, str | os.PathLike):
            return self._frame(source)
        paths = files.list_files(Path(source))
        self.has_several = len(paths) > 1 or files.kind_of(paths[0]) in WORKBOOKS
        for path in paths:
            self.place = whole if len(paths) == 1 else str(path)
            self._file(path)
        self.place = whole
        return None

    def _frame(self, frame: pd.DataFrame) -> None:
        levels = [name for name in frame.index.names if name and name not in frame]
        frame = frame.reset_index(levels).rename(columns=str)
        columns = self._choose(list(frame.columns))
        # DuckDB refuses some of pandas' types, even if they are not used.
        rows = self.db.from_df(frame[list(columns.values())])

        def choose(names: list[str]) -> dict[str, str]:  # A column of lists may have been left out.
            if columns["item"] not in names:
                return dict(self._choose(names))
            return {part: name for part, name in columns.items() if name in names}

        self._hand_over("DataFrame", rows, list(columns.values()), choose=choose)

    def _file(self, path: Path) -> None:
        if not path.stat().st_size:
            raise TfrecError(files.EMPTY)
        if files.kind_of(path) in PARQUET:
            rows = self.db.read_parquet(glob.escape(str(path)), hive_partitioning=False)
            self._hand_over(path.name, rows, rows.columns)
        elif files.kind_of(path) in WORKBOOKS:
            self._workbook(path)
        else:
            self._text(path.name, path, self.options.encoding)

    def _workbook(self, path: Path) -> None:
        """Read every sheet that has the columns."""
        copy, whole, mismatches, sheets = self.scratch / "sheet.csv", self.place, [], 0
        for sheet in sheets_as_csv(path, copy):
            sheets += 1
            self.place = f"{whole}, sheet {sheet}"
            try:
                self._text(f"{path.name}, sheet {sheet}", copy, None)
            except MissingColumnError as error:
                self.skipped_sheets.append(f"{path.name}, sheet {sheet}")
                mismatches.append((self.place, error))
        self.place = whole
        if len(mismatches) == sheets:
            self.place, first = next(iter(mismatches), (whole, TfrecError(files.EMPTY)))
            raise first

    def _text(self, name: str, path: Path, other_encoding: str | None) -> None:
        encoding, layout = files.encoding_of(path, other_encoding), None
        if files.kind_of(path) not in JSON:
            names = known_names(self.options.columns.values())
            layout = find_layout(files.lines_of(path, encoding, "replace"), names)
            if not other_encoding:
                encoding = files.encoding_of(path, layout.format.encoding)
        title_lines = layout.title_lines if layout else 0

        def read(text: Path) -> None:
            if layout:
                self._hand_over(name, *open_delimited(self.db, text, layout), title_lines)
                require_closed_quotes(text, layout)
            else:
                rows = open_json(self.db, text)
                self._hand_over(name, rows, rows.columns)

        if encoding in ("utf-8", "utf-8-sig") and not title_lines:
            try:
                return read(files.unzipped(path, self.scratch / "unzipped"))
            except duckdb.InvalidInputException as error:
                if not _UNTIDY.search(str(error)):
                    raise
        return read(files.tidy_copy(path, encoding, title_lines, self.scratch / "tidy"))

    def _hand_over(
        self,
        name: str,
        rows: duckdb.DuckDBPyRelation,
        names: list[str],
        title_lines: int = 0,
        choose: Choose | None = None,
    ) -> None:
        chosen = choose_fields(list_fields(rows, names), choose or self._choose)
        as_text = {
            part: each._replace(sql=_text_of(each.type, part).format(each.sql))
            for part, each in chosen.items()
        }
        columns = {part: each.name for part, each in chosen.items()}
        self._use(Table(name, select_fields(rows, as_text), columns, title_lines))


def _text_of(kind: str, part: str) -> str:
    if kind in _EXACT_BELOW and part in ID_PARTS:
        refusal = "error('tfrec: The id ' || {0} || '" + ROUNDED + "')"
        return f"if(abs({{0}}) BETWEEN {_EXACT_BELOW[kind]} AND 1e300, {refusal}, {_FLOAT_TEXT})"
    if kind == "BLOB":
        return "coalesce(try(decode({0})), lower(hex({0})))"
    return _FLOAT_TEXT if kind in _EXACT_BELOW else "{0}::VARCHAR"
