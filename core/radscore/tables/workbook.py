"""The sheets of an Excel workbook as rows of text.

calamine reads the values, many times faster than openpyxl, which alone knows number formats.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import openpyxl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from radscore.errors import Refusal

# Formats are taken from the top of a sheet: this many rows, or fewer if the sheet is wide.
_FORMAT_ROWS, _FORMAT_CELLS = 200, 20_000


def visible_sheets(path: Path, max_bytes: int, max_cells: int) -> list[tuple[str, list[list[str]]]]:
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise Refusal(f"{path} unpacks to over the limit of {max_bytes // 10**6} MB.")
        sheets = []
        with CalamineWorkbook.from_path(path) as book:
            for name, digits in _padded_columns(path).items():
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > max_cells:
                    raise Refusal(f"{path} is over the limit of {max_cells:,} cells.")
                sheets.append((name, list(_rows(sheet, digits))))
        return sheets
    except CalamineError as error:
        raise Refusal(f"Cannot read the workbook {path}: {error}.") from None
    except (BadZipFile, KeyError, ParseError, ValueError):
        raise Refusal(
            f"{path} is not an Excel workbook, or is damaged or protected by a password."
        ) from None


def _padded_columns(path: Path) -> dict[str, dict[int, int]]:
    """For each visible sheet, the digits of the columns that show IDs with leading zeros."""
    sheets: dict[str, dict[int, int]] = {}
    # openpyxl warns of styles and extensions that it skips, which hold no values.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet: Any
        for sheet in openpyxl.load_workbook(file, read_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # Some programs record a wrong size.
            cells = (cell for row in islice(sheet.iter_rows(), _FORMAT_ROWS) for cell in row)
            sheets[sheet.title] = {
                cell.column - 1: len(cell.number_format)
                for cell in islice(cells, _FORMAT_CELLS)
                if cell.value is not None and re.fullmatch("00+", cell.number_format)
            }
    return sheets


def _rows(sheet: CalamineSheet, digits: Mapping[int, int]) -> Iterator[list[str]]:
    for values in sheet.to_python(skip_empty_area=False, preserve_errors=True):
        row = [repr(v).removesuffix(".0") if type(v) is float else _text(v) for v in values]
        for column, width in digits.items():
            if column < len(row) and row[column].isdigit() and not isinstance(values[column], str):
                row[column] = row[column].zfill(width)
        yield row


def _text(value: object) -> str:
    return value.value if isinstance(value, CellError) else str(value)
