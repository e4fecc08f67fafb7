"""Spreadsheets. Each sheet is written as CSV, and read like one."""

import csv
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tfrec_core.errors import TfrecError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_VISIBLE_CELLS = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits of a number."""


def sheets_as_csv(path: Path, copy: Path) -> Iterator[str]:
    """Write each visible sheet that has cells to `copy` in turn, and yield its name."""
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for about in workbook.sheets_metadata:
                if (about.typ, about.visible) != _VISIBLE_CELLS:
                    continue
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                if sheet.height:
                    with copy.open("w", encoding="utf-8", newline="") as file:
                        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
                        writer.writerows(map(_text, row) for row in sheet.iter_rows())
                    yield about.name
    except CalamineError as error:
        raise TfrecError(f"It is not a whole workbook ({error}). Save it again.") from error


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0") if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    return str(cell)
