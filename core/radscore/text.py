"""How names are compared, and how text is made fit for people to read."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase


def plain(text: str) -> str:
    """What is left of a name or level when letter case and stray spaces do not count."""
    return " ".join(text.split()).casefold()


def name_key(name: str) -> str:
    """As `plain`, with spaces, hyphens and underscores alike: "T stage" is t_stage."""
    return plain(re.sub(r"[_-]", " ", name))


def matches_any(text: str, patterns: Iterable[str]) -> bool:
    """In any letter case. Only * and ? are wildcards: labels and descriptions have brackets."""
    escaped = (pattern.strip().casefold().replace("[", "[[]") for pattern in patterns)
    return any(fnmatchcase(text.casefold(), pattern) for pattern in escaped)


def printable(text: str) -> str:
    """Without control characters, which DICOM forbids and a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).strip()


def listed(names: Sequence[str], most: int = 8, between: str = ", ") -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(names[:most]) + more


def spellings_of(person_name: str) -> list[str]:
    """A DICOM name, family name first, in each script that it is written in."""
    groups = (group.partition("^") for group in person_name.split("="))
    parts = ((family, " ".join(rest.replace("^", " ").split())) for family, _, rest in groups)
    return list(filter(None, (", ".join(filter(None, it)) for it in parts)))


def dashed(dicom_date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", dicom_date)


def when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
