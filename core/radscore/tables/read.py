"""Reads a CSV file or an Excel workbook as people save it."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from radscore.errors import Refusal
from radscore.tables import cells
from radscore.tables.table import Table, pack

MAX_BYTES = 500_000_000
MAX_CELLS = 25_000_000
# How far down the header is sought, and how many lines decide the separator.
_HEAD = 40
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median"}

Row = tuple[int, list[str]]


def read_table(path: str | Path) -> Table:
    path = Path(path)
    try:
        if path.is_dir():
            raise Refusal(f"{path} is a folder. Give a CSV or XLSX file, with a row for each case.")
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table.")
        if path.suffix.lower() in {".xls", ".xlsb", ".ods", ".numbers", ".sav"}:
            raise Refusal(f"Cannot read {path}: save it as .xlsx or as CSV UTF-8.")
        if path.suffix.lower() in {".xlsx", ".xlsm"}:
            return _read_workbook(path)
        return _table(str(path), _filled(_csv_rows(path), path))
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror or error}.") from None


def _csv_rows(path: Path) -> Iterable[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            separator = _separator(list(islice(filter(str.strip, file), _HEAD)))
            file.seek(0)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            line = 0
            for row in reader:
                yield row
                line = reader.line_num
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or as .xlsx.") from None
    except csv.Error as error:
        raise Refusal(f"{path}, line {line + 1}: check the quotation marks ({error}).") from None


def _separator(lines: Sequence[str]) -> str:
    """The separator that gives the most lines one width, so that decimal commas do not win."""

    def agreement(separator: str) -> int:
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        except csv.Error:
            return 0

    present = [mark for mark in "\t;,|" if any(mark in line for line in lines)]
    return max(present, key=agreement, default=",")


def _read_workbook(path: Path) -> Table:
    from radscore.tables.workbook import visible_sheets

    visible = visible_sheets(path, MAX_BYTES, MAX_CELLS)
    sheets = {name: _filled(rows, path) for name, rows in visible}
    name = max(sheets, key=lambda name: sum(len(row) for _, row in sheets[name]), default="")
    rows = sheets.pop(name, [])
    table = _table(f"{path}, sheet '{name}'" if any(sheets.values()) else str(path), rows)
    columns = set(map(cells.fold, table.columns))
    for other, rows in sheets.items():
        for _, row in rows[:_HEAD]:
            if 2 * len(columns.intersection(map(cells.fold, row))) > len(columns):
                raise Refusal(
                    f"{path}: the sheets '{name}' and '{other}' hold like tables. "
                    "Keep one, with all the rows."
                )
    return table


def _filled(rows: Iterable[list[str]], path: Path) -> list[Row]:
    filled, size = [], 0
    for number, row in enumerate(rows, 1):
        size += len(row) or 1
        if size > MAX_CELLS:
            raise Refusal(f"{path} is over the limit of {MAX_CELLS:,} cells.")
        if any(map(str.strip, row)):
            filled.append((number, row))
    return filled


def _names(row: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def _header_index(rows: Sequence[Row]) -> int:
    """The first row to give the most columns a name of their own, as titles and groups do not."""
    head = [[cell.strip() for cell in row[:_HEAD]] for _, row in rows[:_HEAD]]
    lower = head[len(head) // 2 :]
    filled = Counter(index for row in lower for index, cell in enumerate(row) if cell)
    used = {index for index, count in filled.items() if 2 * count > len(lower)}

    def names(row: Sequence[str]) -> int:
        # R and pandas leave the first column's name empty.
        given = {cell for index, cell in enumerate(row) if index in used and (cell or not index)}
        return sum(not cells.is_number(cell) for cell in given)

    return head.index(max(head, key=names))


def _table(source: str, rows: Sequence[Row]) -> Table:
    if not rows:
        raise Refusal(f"{source} is empty.")
    start = _header_index(rows)
    (header_number, header), body = rows[start], rows[start + 1 :]
    header = [" ".join(cells.clean(name).split()) for name in header]
    if not body:
        raise Refusal(f"{source} has no rows below its header.")
    if all(map(cells.is_number, _names(header))):
        raise Refusal(f"{source}, row {header_number}: expected column names, but found numbers.")
    named = max(index for index, name in enumerate(header, 1) if name) if any(header) else 0
    for number, row in body:
        if len(row) < named or _names(row[len(header) :]):
            raise Refusal(
                f"{source}, row {number} has {len(row)} cells, but the header (row "
                f"{header_number}) has {named}. Look for a missing or stray separator, or a note."
            )
        row.extend([""] * (len(header) - len(row)))
    columns: dict[str, str] = {}
    summary = None
    for index, raw in enumerate(zip(*(row for _, row in body), strict=False)):
        name = header[index] if index < len(header) else ""
        if name in columns:
            raise Refusal(f"{source}, row {header_number}: two columns are named '{name}'.")
        if name or _names(raw):
            columns[name := name or f"Unnamed: {index}"] = pack(raw)
            summary = summary or (name if _ends_in_summary(raw) else None)
    table = Table(source, tuple(columns), [number for number, _ in body], list(columns.values()))
    if summary:
        raise Refusal(
            f"{table.cell(len(table) - 1, summary)}: '{table.text(summary)[-1]}' marks a summary, "
            "not a case. Delete that row."
        )
    return table


def _ends_in_summary(column: Sequence[str]) -> bool:
    """A last row labelled "Total" where every other row has an identifier of its own."""
    return cells.fold(column[-1]).rstrip(":") in _SUMMARIES and len(set(column)) == len(column) > 3
