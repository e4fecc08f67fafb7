"""Text with separators: where its header is, and how its fields are split."""

import csv
import glob
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import duckdb

from tfrec_core.errors import TfrecError
from tfrec_core.reading.columns import plain
from tfrec_core.reading.files import EMPTY, MAX_LINE
from tfrec_core.reading.formats import Format, known_format

MAX_TITLE_LINES = 50
_HEADER_LENGTH = 2**16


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
            if known_count >= 2 and all(names):  # A later one would begin another export.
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
