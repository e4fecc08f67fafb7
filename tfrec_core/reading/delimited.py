"""Text with separators: where its header is, and how its fields are split."""

import csv
import glob
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading.columns import plain
from tfrec_core.reading.files import EMPTY, MAX_LINE, lines_of
from tfrec_core.reading.formats import Format, known_format

MAX_TITLE_LINES = 50
_HEADER_LENGTH = 2**16
_OTHER_BYTES = bytes(set(range(256)) - set(b'"\r\n'))


class Layout(NamedTuple):
    """How a file is laid out."""

    format: Format
    title_lines: int  # above the header, or above the first row if there is none
    has_header: bool


def find_layout(lines: Iterable[str], known_names: set[str]) -> Layout:
    """The header is the first line with two `known_names`, or else the one with the most.

    DuckDB's own guesses skip rows that do not fit later ones, take # for a comment, and make
    columns of key=value folder names.
    """
    candidates: list[tuple[int, Layout]] = []
    for number, whole in enumerate(itertools.islice(lines, MAX_TITLE_LINES + 1)):
        line = whole[:_HEADER_LENGTH]
        if "\0" in line and not candidates:
            raise TfrecError("It is not text. Give CSV, JSON Lines, Parquet or Excel, unzipped.")
        if not candidates and (known := known_format(line)):
            return Layout(known, number, has_header=False)
        if line.strip():
            separator = max(",;\t|", key=line.count)
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [name.strip() for name in fields]
            known_count = len(known_names.intersection(map(plain, names)))
            layout = Layout(Format("", separator, names), number, has_header=True)
            if known_count >= 2 and all(names[1:-1]):  # Names of groups of columns leave gaps.
                return layout
            if not candidates or len(names) > 1:  # In a lone column, "item" may be an id.
                candidates.append((known_count, layout))
    if not candidates:
        raise TfrecError(EMPTY)
    return max(candidates, key=lambda candidate: candidate[0])[1]


def open_delimited(
    db: duckdb.DuckDBPyConnection, path: Path, layout: Layout
) -> tuple[duckdb.DuckDBPyRelation, list[str]]:
    """The rows of a UTF-8 file, and the name of each column, which may be empty."""
    form, quote = layout.format, '"' if layout.has_header else ""
    rows = db.read_csv(
        glob.escape(str(path)),
        auto_detect=False,
        header=False,
        skiprows=layout.title_lines + layout.has_header,
        sep=form.separator,
        quotechar=quote,
        escapechar=quote,
        columns={f"field {number + 1}": "VARCHAR" for number in range(len(form.names))},
        max_line_size=MAX_LINE,
        buffer_size=2 * MAX_LINE,
        hive_partitioning=False,
    ).select("trimmed(COLUMNS(*))")
    if form.select:
        rows.create_view("fields")
        rows = db.sql(form.select)
        return rows, rows.columns
    return rows, form.names


def require_closed_quotes(path: Path, layout: Layout) -> None:
    """Raise if two stray quotes, as in `"Big TV` and `TV 32"`, make one field of several rows."""
    separator, fields = layout.format.separator, len(layout.format.names)
    if not (layout.has_header and fields > 1 and _has_lone_quote(path)):
        return

    def looks_like_a_row(line: str) -> bool:
        return line.count(separator) == fields - 1 and any(map(str.isdigit, line))

    opening = re.compile(f'(^|{re.escape(separator)})"[^"]*$')
    opened = None
    for number, line in enumerate(lines_of(path, "utf-8", "replace"), start=1):
        is_odd = line.count('"') % 2
        if opened and not looks_like_a_row(line):
            opened = None
        elif opened and is_odd:
            raise TfrecError(
                f"A quote on line {opened} ends only on line {number}, which makes one row of "
                "several. Remove it, or save the file with quotes around such fields."
            )
        elif is_odd and looks_like_a_row(line) and opening.search(line):
            opened = number


def _has_lone_quote(path: Path) -> bool:
    """Whether any line has an odd number, without the cost of going line by line."""
    with path.open("rb") as file:
        while block := file.read(2**20) + file.readline(MAX_LINE):
            if b'"' in block and b'"' in block.translate(None, _OTHER_BYTES).replace(b'""', b""):
                return True
    return False
