"""A table of text cells, read as numbers, dates or outcomes on demand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.grouping import group_by
from radscore.tables import cells
from radscore.tables.cells import MARKS, Mark
from radscore.text import listed, name_key

# No measurement is larger, and sums of squares of these do not overflow.
MAX_NUMBER = 1e100
_BETWEEN_CELLS = "\x1f"
PATIENT_COLUMNS = ("patient", "patient id", "patientid", "subject", "subject id", "mrn")
# Row numbers that pandas or R added, and pyradiomics' notes on its run: never measurements.
NOT_MEASURED = re.compile(r"unnamed: \d+$|(.*[_.])?(diagnostics|general_info)_", re.IGNORECASE)
# A point that may separate thousands, and one that cannot, in a packed column.
_THOUSANDS_POINT = re.compile(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?![\deE])")
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}(?![\deE]))|(?<!\d)0?\.|\d{4}\.")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows count from 0. Columns are named as in the file, and found in any letter case."""

    source: str
    columns: tuple[str, ...]
    # Each row's number as a spreadsheet shows it.
    row_numbers: Sequence[int] = field(repr=False)
    # See `pack`.
    packed_columns: Sequence[str] = field(repr=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str | None:
        """The column of this name, ignoring letter case and stray spaces."""
        if name in self._packed:
            return name
        matches = self._folded.get(cells.fold(name), [])
        if len(matches) > 1:
            raise Refusal(
                f"{self.source}: '{name}' could be the column '{matches[0]}' or '{matches[1]}'. "
                "Rename one."
            )
        return matches[0] if matches else None

    def find_any(self, *names: str) -> str | None:
        """The first of these columns, with spaces, hyphens and underscores counting alike."""
        for name in names:
            if column := self.find(name):
                return column
            alike = self._keyed.get(name_key(name), [])
            if len(alike) > 1:
                raise Refusal(f"{self.source}: '{alike[0]}' or '{alike[1]}' could be '{name}'.")
            if alike:
                return alike[0]
        return None

    def require(self, name: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        if close := get_close_matches(cells.fold(name), self._folded, n=1, cutoff=0.8):
            hint = f"The nearest is '{self._folded[close[0]][0]}'."
        else:
            hint = self.column_hint
        raise Refusal(f"{self.source} has no column '{name}'. {hint}")

    @property
    def column_hint(self) -> str:
        return f"Its columns are {listed(self.columns)}."

    def cell(self, row: int, column: str) -> str:
        """Names a cell for a message."""
        return f"{self.source}, row {self.row_numbers[row]}, column '{self.require(column)}'"

    def text(self, column: str) -> list[str]:
        return [
            cells.clean(cell) for cell in self._packed[self.require(column)].split(_BETWEEN_CELLS)
        ]

    def labels(self, column: str) -> list[str]:
        """The text, with "" for NA and its other spellings."""
        return ["" if cell.casefold() in cells.MISSING else cell for cell in self.text(column)]

    def is_numeric(self, column: str) -> bool:
        """Whether the column holds measurements: at least half of its values are numbers.

        Not all of them, so that `numbers` refuses a mistyped cell and no column is lost to it.
        """
        column = self.require(column)
        if NOT_MEASURED.match(column):
            return False
        if (plain := self._plain(column)) is not None:
            return not np.isnan(plain).all()
        values = self._values(column).values()
        return bool(values) and 2 * sum(map(cells.is_number, values)) >= len(values)

    def numbers(self, column: str) -> Floats:
        """NaN where a value is missing."""
        column = self.require(column)
        numbers = self._plain(column)
        numbers = self._spelt(column) if numbers is None else numbers.copy()
        if (huge := np.abs(numbers) > MAX_NUMBER).any():
            problem = f"is not a finite number below {MAX_NUMBER:g}"
            raise self._refusal(int(huge.argmax()), column, problem)
        return numbers

    def matrix(self, columns: Sequence[str]) -> Floats:
        """Rows by columns."""
        matrix = np.empty((len(self), len(columns)))
        for index, column in enumerate(columns):
            matrix[:, index] = self.numbers(column)
        return matrix

    def dates(self, column: str) -> list[date | None]:
        values = self._values(column)
        orders = [
            {row: cells.read_date(cell, day_first) for row, cell in values.items()}
            for day_first in (True, False)
        ]
        advice = "Write dates as 2024-01-31"
        for row in values:
            if not any(order[row] for order in orders):
                raise self._refusal(row, column, f"is not a date. {advice}")
        whole = [order for order in orders if all(order.values())]
        if not whole:
            row = max(next(row for row in values if not order[row]) for order in orders)
            raise self._refusal(
                row, column, f"has day and month in another order than earlier rows. {advice}"
            )
        for row in values:
            if whole[0][row] != whole[-1][row]:
                raise self._refusal(row, column, f"may have the day or the month first. {advice}")
        return [whole[0].get(row) for row in range(len(self))]

    def outcomes(
        self, column: str, positive: str | None = None, negative: str | None = None
    ) -> Floats:
        """1, 0 or NaN, from numbers, yes and no and the like, or the two classes' own names."""
        text = [cells.fold(cell) for cell in self.text(column)]
        words = dict(cells.OUTCOME_WORDS)
        if "+" in text:
            words["-"] = 0.0
        words |= {cells.fold(word): value for word, value in ((positive, 1), (negative, 0)) if word}
        outcomes = np.full(len(self), np.nan)
        for row, cell in enumerate(text):
            if cell in words:
                outcomes[row] = words[cell]
            elif re.fullmatch(r"[01]([.,]0*)?(e[+-]?0+)?", cell):
                outcomes[row] = int(cell[0])
            elif cell not in cells.NO_VALUE:
                raise self._refusal(
                    row, column, "is not an outcome. Write 1 or 0 (or yes or no), or leave it empty"
                )
        return outcomes

    @cached_property
    def _packed(self) -> dict[str, str]:
        return dict(zip(self.columns, self.packed_columns, strict=True))

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        return group_by(self.columns, cells.fold)

    @cached_property
    def _keyed(self) -> dict[str, list[str]]:
        return group_by(self.columns, name_key)

    @cached_property
    def _plain_columns(self) -> dict[str, Floats | None]:
        return {}

    @cached_property
    def _marks(self) -> set[Mark]:
        """The decimal marks that cells anywhere in the table prove to be in use."""
        marks: set[Mark] = set()
        for packed in self.packed_columns:
            for mark in set(MARKS) - marks:
                if mark in packed and any(
                    cells.proven_mark(cells.clean(cell)) == mark
                    for cell in packed.split(_BETWEEN_CELLS)
                    if mark in cell
                ):
                    marks.add(mark)
        return marks

    def _values(self, column: str) -> dict[int, str]:
        text = enumerate(self.text(column))
        return {row: cell for row, cell in text if cell.casefold() not in cells.NO_VALUE}

    def _plain(self, column: str) -> Floats | None:
        """The quick way, for a column of numbers as programs write them; else None."""
        if column not in self._plain_columns:
            self._plain_columns[column] = _plain_numbers(self._packed[column])
        return self._plain_columns[column]

    def _spelt(self, column: str) -> Floats:
        """Reads a column with the one decimal mark that fits all of its cells."""
        values = self._values(column)
        readings = {
            mark: {row: cells.read_number(cell, mark) for row, cell in values.items()}
            for mark in MARKS
        }
        for row in values:
            if all(reading[row] is None for reading in readings.values()):
                raise self._refusal(row, column, "is not a number. Correct it, or leave it empty")
        whole = [mark for mark in MARKS if None not in readings[mark].values()]
        if not whole:
            row = max(next(r for r in values if readings[mark][r] is None) for mark in MARKS)
            raise self._refusal(row, column, "has another decimal mark than earlier rows")
        doubtful = [row for row in values if readings[whole[0]][row] != readings[whole[-1]][row]]
        mark = whole[0]
        if doubtful:
            mark = "," if "," in values[doubtful[0]] else "."
            if not (self._marks == {","} if mark == "," else "," not in self._marks):
                raise self._refusal(
                    doubtful[0],
                    column,
                    "may have a decimal mark or a thousands separator. Save the table with one "
                    "kind of decimal mark and no thousands separators",
                )
        numbers = np.full(len(self), np.nan)
        numbers[list(values)] = list(readings[mark].values())
        return numbers

    def _refusal(self, row: int, column: str, problem: str) -> Refusal:
        value = self.text(column)[row]
        shown = value if len(value) <= 40 else f"{value[:40]}..."
        return Refusal(f"{self.cell(row, column)}: {shown!r} {problem}.")


def pack(column: Sequence[str]) -> str:
    """A column's cells as one string, which takes a quarter of the memory."""
    packed = _BETWEEN_CELLS.join(column)
    if packed.count(_BETWEEN_CELLS) < len(column):
        return packed
    return pack([cell.replace(_BETWEEN_CELLS, " ") for cell in column])


def _plain_numbers(packed: str) -> Floats | None:
    if "_" in packed:  # Python would read 1_0 as ten.
        return None
    if "," in packed:
        if "." in packed:
            return None
        packed = packed.replace(",", ".")
    if not _DECIMAL_POINT.search(packed) and _THOUSANDS_POINT.search(packed):
        return None
    raw = packed.split(_BETWEEN_CELLS)
    for attempt in (
        raw,
        ("nan" if cell.strip().casefold() in cells.MISSING else cell for cell in raw),
    ):
        try:
            return np.fromiter(map(float, attempt), np.float64, len(raw))
        except ValueError:
            continue
    return None
