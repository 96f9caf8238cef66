"""Excel workbooks, as rows of text."""

import io
import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from simtrip.data.cells import as_text, escape
from simtrip.data.spelling import printable
from simtrip.errors import UserError


def write_workbook(path: Path, rows: Iterable[Sequence[object]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append([_stored(value) for value in row])
    book.save(path)


def read_workbook(path: Path, content: bytes) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except Exception as error:  # A damaged workbook can fail in the zip reader, the XML parser or openpyxl.
        raise UserError(f"{path} is not a readable workbook ({error}). Save it as .xlsx or CSV.") from error
    return {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _stored(value: object) -> object:
    text = as_text(value)
    if text and not isinstance(value, str) and re.fullmatch(r"-?[0-9.]{1,15}(e[+-][0-9]+)?", text):
        return float(text)
    return escape(ILLEGAL_CHARACTERS_RE.sub("\ufffd", printable(text))) or None


def _rows(sheet: Any) -> list[list[str]]:
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    # A patient's ID is often one cell merged down all of their rows.
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows


def _shown(cell: Any) -> str:
    value = cell.value
    if type(value) not in (int, float):
        return as_text(value)
    # The format 000 is how a spreadsheet keeps 007.
    digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return str(int(value)).zfill(digits) if value == int(value) else str(value)
