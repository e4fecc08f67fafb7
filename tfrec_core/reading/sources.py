"""Opening files, or a DataFrame, as rows of text in DuckDB."""

import glob
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading import files
from tfrec_core.reading.columns import ID_PARTS, known_names
from tfrec_core.reading.delimited import find_layout, open_delimited
from tfrec_core.reading.movielens import fetch_ratings, is_movielens
from tfrec_core.reading.nested import TOO_DEEP, list_fields, open_json, select_fields
from tfrec_core.reading.options import ReadOptions
from tfrec_core.reading.sheets import WORKBOOKS, sheets_as_csv

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = Union[str, os.PathLike[str], "pd.DataFrame"]
PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")

_SETUP = """
SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET streaming_buffer_size = '64MB';
-- Looking for a space, or for text that is not ASCII, is quicker than trimming everything.
CREATE MACRO trimmed(text) AS
    if(contains(text, ' ') OR strlen(text) > length(text), trim(text), text);
"""
# One missing value turns a pandas column of whole numbers into floats, so 7.0 there means 7.
_FLOAT_TEXT = "regexp_replace({0}::VARCHAR, '[.]0$', '')"
_FLOAT_ID = f"if(abs({{0}}) >= 2^53 AND isfinite({{0}}), printf('%.14E', {{0}}), {_FLOAT_TEXT})"
# What DuckDB says of mixed line ends, of a line of spaces, and of a byte-order mark in JSON.
_UNTIDY = re.compile("state machine|Found: 1\n|byte order mark")
_CAUSES = {
    r"tfrec: (.*)": r"\1",
    r"Maximum line size|maximum_object_size|Parallel CSV Reader": files.LONG_LINE,
    r"maximum recursion depth": TOO_DEEP,
    r"Malformed JSON.*?(line|value) (\d+): (.*?)\.": r"It is not JSON near record \2 (\3). Write "
    "one whole record on each line.",
    r"Line: (\d+)(?s:.*)Invalid unicode": rf"See line \1. {files.NOT_UNICODE}",
    r"Line: (\d+)(?s:.*)Expected Number of Columns: (\d+) Found: (\d+)": r"Line \1 does not have "
    r"the \2 fields of the header. Remove it, or put quotes around a field with a separator in it.",
    r"Line: (\d+)(?s:.*)unterminated quote": r"Line \1 has a quote that does not end its field. "
    'Close it, and write a quote within a field as "".',
}


class Table(NamedTuple):
    """The rows of one file or sheet."""

    name: str
    rows: duckdb.DuckDBPyRelation  # with a text column named after each part
    columns: dict[str, str]  # each part's own name
    title_lines: int = 0


Choose = Callable[[list[str]], Mapping[str, str]]
"""Given the names of a table's columns, maps each part that is wanted to one of them."""


class WrongColumnsError(TfrecError):
    """A table lacks what is wanted. That is no fault in one sheet of several."""


@contextmanager
def database() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database, and a folder for what does not fit in memory."""
    with tempfile.TemporaryDirectory(prefix="tfrec-") as scratch:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": scratch}
        with duckdb.connect(config=config) as db:
            db.execute(_SETUP)
            yield db, Path(scratch)


@contextmanager
def reader_of(source: Source, options: ReadOptions) -> Iterator["Reader"]:
    """A reader with its own database. Whatever goes wrong is told with the file's name."""
    is_path = isinstance(source, str | os.PathLike)
    with database() as (db, scratch):
        reader = Reader(db, source, options, scratch, str(source) if is_path else "The DataFrame")
        try:
            yield reader
        except (duckdb.Error, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise TfrecError(f"{reader.place}: {_cause(str(error))}") from error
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

    def each_table(self, choose: Choose, use: Callable[[Table], object]) -> None:
        """Call `use` on each. If its first query fails, it may be called again on a tidy copy."""
        self._choose, self._use, source, whole = choose, use, self.source, self.place
        if isinstance(source, str | os.PathLike) and is_movielens(Path(source)):
            source = fetch_ratings(Path(source).name)
        if not isinstance(source, str | os.PathLike):
            return self._frame(source)
        paths = files.list_files(Path(source))
        for path in paths:
            self.place = whole if len(paths) == 1 else str(path)
            self._file(path)
        self.place = whole
        return None

    def _frame(self, frame: "pd.DataFrame") -> None:
        levels = [name for name in frame.index.names if name and name not in frame]
        frame = frame.reset_index(levels).rename(columns=str)
        columns = self._choose(list(frame.columns))
        names = list(columns.values())
        # DuckDB refuses some of pandas' types, even if they are not used.
        self._hand_over("DataFrame", self.db.from_df(frame[names]), names, columns=columns)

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
                self._text(f"{path.name}, sheet {sheet}", copy, "utf-8")
            except WrongColumnsError as error:
                mismatches.append((self.place, error))
        self.place = whole
        if len(mismatches) == sheets:
            self.place, first = next(iter(mismatches), (whole, TfrecError(files.EMPTY)))
            raise first

    def _text(self, name: str, path: Path, given_encoding: str | None) -> None:
        encoding, layout = given_encoding or files.marked_encoding(path), None
        if files.kind_of(path) not in JSON:
            names = known_names(self.options.columns.values())
            layout = find_layout(files.lines_of(path, encoding, "replace"), names)
            encoding = (
                encoding == "utf-8" and not given_encoding and layout.format.encoding
            ) or encoding

        def read(text: Path) -> None:
            if layout:
                self._hand_over(name, *open_delimited(self.db, text, layout), layout.title_lines)
            else:
                rows = open_json(self.db, text)
                self._hand_over(name, rows, rows.columns)

        if encoding in ("utf-8", "utf-8-sig"):
            try:
                return read(files.unzipped(path, self.scratch / "unzipped"))
            except duckdb.InvalidInputException as error:
                if not _UNTIDY.search(str(error)):
                    raise
        return read(files.tidy_copy(path, encoding, self.scratch / "tidy"))

    def _hand_over(
        self,
        name: str,
        rows: duckdb.DuckDBPyRelation,
        names: list[str],
        title_lines: int = 0,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        fields = list_fields(rows, names)
        try:
            columns = columns or self._choose([field.name for field in fields])
        except TfrecError as error:
            raise WrongColumnsError(error) from None
        by_name = {field.name: field for field in fields}
        chosen = {part: by_name[column] for part, column in columns.items()}
        as_text = {
            part: field._replace(sql=_text_of(field.type, part).format(field.sql))
            for part, field in chosen.items()
        }
        self._use(Table(name, select_fields(rows, as_text), dict(columns), title_lines))


def _text_of(kind: str, part: str) -> str:
    if kind in ("FLOAT", "DOUBLE"):
        return _FLOAT_ID if part in ID_PARTS else _FLOAT_TEXT
    return "decode({0})" if kind == "BLOB" else "{0}::VARCHAR"


def _cause(error: str) -> str:
    for pattern, message in _CAUSES.items():
        if match := re.search(pattern, error):
            return match.expand(message)
    said = " ".join(re.split(r"Possible|Try |LINE \d", error)[0].split())[:400].rstrip(".")
    return f"It cannot be read ({said}). Check that the file is whole, and what its name says."
