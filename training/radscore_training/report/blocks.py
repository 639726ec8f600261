"""The figures and tables of a report, and how their numbers are printed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from radscore.model.estimate import Estimate

Style = Literal["text", "count", "decimal", "significant", "ratio", "percent", "p"]
MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Column:
    name: str
    style: Style = "text"
    # Its cells are estimates, which the CSV spreads over three columns.
    interval: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. The page rounds its numbers and may show only the first rows; the CSV has all."""

    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    # How many leading columns group the rows: the page prints a repeated value only once.
    grouped: int = 0
    shown: int = 60

    def printed_rows(self) -> Iterator[list[str]]:
        previous: Sequence[Any] = ()
        for row in self.rows[: self.shown]:
            cells = [show(cell, col.style) for cell, col in zip(row, self.columns, strict=True)]
            for index in range(self.grouped):
                if row[: index + 1] == previous[: index + 1]:
                    cells[index] = ""
            previous = row
            yield cells

    def csv_columns(self) -> list[str]:
        ends = ("", " lower 95%", " upper 95%")
        return [c.name + end for c in self.columns for end in (ends if c.interval else ends[:1])]

    def csv_rows(self) -> Iterator[list[Any]]:
        for row in self.rows:
            cells: list[Any] = []
            for cell, column in zip(row, self.columns, strict=True):
                if not column.interval:
                    cells.append(cell)
                else:
                    cells += [cell.value, cell.low, cell.high] if cell else [None] * 3
            yield cells


Block = Chart | Grid


def show(value: Any, style: Style = "decimal") -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, Estimate):
        if math.isnan(value.low):
            return show(value.value, style)
        between = " to " if value.low < 0 else DASH
        low, high = (show(end, style).removesuffix("%") for end in (value.low, value.high))
        return f"{show(value.value, style)} ({low}{between}{high})"
    if math.isnan(value):
        return DASH
    match style:
        case "count":
            text = f"{value:,.0f}"
        case "percent":
            text = f"{value:.1%}"
        case "p":
            text = "<0.001" if value < 0.001 else f"{value:.3f}"
        case "ratio" if 0.001 <= value < 1000:
            # An odds ratio per cubic millimetre must not print as 1.000.
            decimals = 1 - math.floor(math.log10(abs(value - 1) or 1))
            text = f"{value:.{min(max(decimals, 3), 9)}f}"
        case "significant" if 1000 <= abs(value) < 1e7:
            text = f"{value:,.0f}"
        case "significant" | "ratio":
            text = f"{value:#.3g}".removesuffix(".") if value else "0"
        case _:
            text = f"{value:z.3f}"
    return text.replace("-", MINUS)


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
