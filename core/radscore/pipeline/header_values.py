"""The clinical values that DICOM headers state."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from radscore.dicom.fields import Fields
from radscore.dicom.stack import Stack
from radscore.errors import Refusal
from radscore.model.clinical import ClinicalInput, ClinicalValue
from radscore.text import name_key, plain

_YEARS = ("years", "year", "yr", "yrs", "y", "a")
_PER_YEAR = {"Y": 1, "M": 12, "W": 52, "D": 365}


def header_values(
    inputs: Sequence[ClinicalInput], stacks: Iterable[Stack]
) -> dict[str, ClinicalValue]:
    """Only what the images agree on, in a unit that the model names, and within its limits."""
    headers = {frame.instance.fields for stack in stacks for frame in stack.part.frames}
    found = {}
    for wanted in inputs:
        # An input that training took from a column "Age (years)" has that whole name.
        name = re.sub(rf"[(\[]\s*{re.escape(wanted.unit or '')}\s*[)\]]$", "", wanted.name)
        read, units = _READERS.get(name_key(name), (None, ()))
        if read and plain(wanted.unit or "") in units:
            stated = {value for fields in headers for value in read(fields) if value}
            if len(stated) == 1:
                with suppress(Refusal):
                    found[wanted.name] = wanted.parse(stated.pop())
    return found


def _age(fields: Fields) -> list[ClinicalValue | None]:
    """In completed years. An age and a birth date that disagree cancel each other."""
    ages: list[ClinicalValue | None] = []
    if stated := re.fullmatch(r"(\d{1,3})([YMWD])", fields.text("PatientAge"), re.ASCII):
        ages.append(int(stated[1]) // _PER_YEAR[stated[2]])
    with suppress(ValueError):
        born, scanned = (
            datetime.strptime(fields.text(keyword), "%Y%m%d")
            for keyword in ("PatientBirthDate", "StudyDate")
        )
        before_birthday = (scanned.month, scanned.day) < (born.month, born.day)
        # Anonymisers, and clerks who do not know, write the first of January.
        if (born.month, born.day) != (1, 1):
            ages.append(scanned.year - born.year - before_birthday)
    return ages


def _sex(fields: Fields) -> list[ClinicalValue | None]:
    return [{"F": "female", "M": "male"}.get(fields.text("PatientSex"))]


def _weight(fields: Fields) -> list[ClinicalValue | None]:
    return [fields.number("PatientWeight")]


_READERS: dict[str, tuple[Callable[[Fields], list[ClinicalValue | None]], tuple[str, ...]]] = {
    "age": (_age, _YEARS),
    "sex": (_sex, ("",)),
    "gender": (_sex, ("",)),
    "weight": (_weight, ("kg",)),
}
