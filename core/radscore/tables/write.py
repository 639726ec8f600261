"""Writes CSV that is safe to open in a spreadsheet and reads back exactly."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from radscore.errors import Refusal
from radscore.tables import cells


def write_csv(
    target: str | Path | TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Numbers keep full precision. None and NaN give empty cells."""
    if not isinstance(target, str | Path):
        writer = csv.writer(target, lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)
        return
    write_csv(buffer := io.StringIO(), columns, rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to show accents, but other readers stumble on it.
    data = text.encode("ascii" if text.isascii() else "utf-8-sig")
    try:
        Path(target).write_bytes(data)
    except OSError as error:
        raise Refusal(f"Cannot write {target}: {error.strerror}.") from None


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value))
    text = "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if cells.FORMULA.match(text) and not cells.is_number(text) else text
