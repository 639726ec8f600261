"""The sheets of an Excel workbook as rows of text."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook

from radscore.errors import Refusal


def visible_sheets(path: Path, max_bytes: int) -> list[tuple[str, list[list[str]]]]:
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
                raise Refusal(f"{path} unpacks to over the limit of {max_bytes // 10**6} MB.")
        # openpyxl warns of styles and extensions that it skips, which hold no values.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [(sheet.title, list(_rows(sheet))) for sheet in visible]
    except (BadZipFile, KeyError, ParseError, ValueError):
        raise Refusal(
            f"{path} is not an Excel workbook, or is damaged or protected by a password."
        ) from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    rows = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    width = max(map(len, rows), default=0)
    for row in rows:
        yield row + [""] * (width - len(row)) if any(row) else []


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}}"  # An ID that is shown with leading zeros.
    return str(value)
