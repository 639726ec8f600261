"""Numbers, dates and outcomes as people type them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal

from radscore.text import plain

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")

MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#null!"})
# These can be levels of a category, but never numbers or dates.
NO_VALUE = MISSING | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "none", "unknown", "nat"}
OUTCOME_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "positive", "pos", "+"), 1.0),
    **dict.fromkeys(("no", "n", "false", "negative", "neg"), 0.0),
}
# What a spreadsheet would run as a formula, after any apostrophes that already guard it.
FORMULA = re.compile(r"'*\s*[=+\-@]")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}})+|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_TIME = re.compile(r"[T ]\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def clean(cell: str) -> str:
    """A cell's text without stray spaces, or the apostrophe that guards a formula."""
    # Fixed-width exports pad with NUL.
    cell = cell.strip("\0").strip()
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip("\u200b\ufeff ")
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def fold(name: str) -> str:
    """The form in which names are compared."""
    return plain(clean(name))


def read_number(cell: str, mark: Mark) -> float | None:
    """The number that a clean cell spells with this decimal mark, if any."""
    if not cell.isascii():
        # Not NFKC, which would read 10² as 102.
        cell = re.sub(r"\s", " ", cell).replace("\N{MINUS SIGN}", "-")
    return float(cell.translate(_TO_PLAIN[mark])) if _NUMBER[mark].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return any(read_number(cell, mark) is not None for mark in MARKS)


def proven_mark(cell: str) -> Mark | None:
    """The decimal mark of a cell that is a number with one mark and not with the other."""
    fitting = [mark for mark in MARKS if read_number(cell, mark) is not None]
    return fitting[0] if len(fitting) == 1 else None


def read_date(cell: str, day_first: bool) -> date | None:
    cell = _TIME.sub("", cell)
    if re.fullmatch(r"(19|20)\d{6}", cell):
        cell = f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
    formats: Sequence[str]
    if re.match(r"\d{4}\D", cell):
        formats = ("%Y %m %d",)
    elif any(character.isalpha() for character in cell):
        formats = _NAMED_MONTH
    elif day_first or "." in cell:  # No country writes the month first with points.
        formats = ("%d %m %Y", "%d %m %y")
    else:
        formats = ("%m %d %Y", "%m %d %y")
    for form in formats:
        try:
            return datetime.strptime(re.sub(r"[-/., ]+", " ", cell).strip(), form).date()
        except ValueError:
            continue
    return None
