"""Clinical inputs: typed, with levels or a unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from radscore.arrays import Floats
from radscore.errors import Incomplete, Refusal
from radscore.model.scope import Limits
from radscore.schema import Schema
from radscore.text import name_key, plain

ClinicalValue = str | float

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.ASCII)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# Where a feature table keeps what is measured on the mask.
MASK_COLUMNS = {"volume": "mask_volume_ml", "diameter": "mask_diameter_mm"}
_MASK_UNITS = {"volume": ("ml", "cm3", "cm³", "cc"), "diameter": ("mm",)}
# Two levels that name one of these pairs are understood in all of its spellings.
SYNONYMS = (
    (("no", "n", "false", "0", "absent"), ("yes", "y", "true", "1", "present")),
    (("female", "f"), ("male", "m")),
)


@dataclass(frozen=True)
class Given:
    """A clinical value, and in words where it came from."""

    value: ClinicalValue
    source: str


def spoken(name: str) -> str:
    """An input's name for a reader: t_stage is "T stage"."""
    return name[:1].upper() + name[1:].replace("_", " ")


class ClinicalInput(Schema):
    """A number with a unit or, given levels, a category whose first level is the reference."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    unit: str | None = None
    # A number outside these is taken for a slip, and refused.
    limits: Limits | None = None
    levels: tuple[str, ...] = ()
    # Other spellings, each with the level that it means.
    aliases: dict[str, str] = {}
    # Ordered levels count as 0, 1, 2 and so on, and share one coefficient.
    ordered: bool = False
    from_mask: Literal["volume", "diameter"] | None = None

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the numbers that stand for this input in a model."""
        if self.levels and not self.ordered:
            return tuple(f"{self.name}: {level}" for level in self.levels[1:])
        return (self.name,)

    def parse(self, given: ClinicalValue) -> ClinicalValue:
        """The level or the number that was meant."""
        return self._level(given) if self.levels else self._number(given)

    def encode(self, value: ClinicalValue) -> list[float]:
        """One number for each of `terms`, from a parsed value."""
        if not self.levels:
            return [float(value)]
        if self.ordered:
            return [float(self.levels.index(str(value)))]
        return [float(value == level) for level in self.levels[1:]]

    def _level(self, given: ClinicalValue) -> str:
        text = plain(given) if isinstance(given, str) else f"{given:g}"
        spellings = {plain(level): level for level in self.levels}
        for pair in SYNONYMS:
            meant = [[level for level in self.levels if plain(level) in words] for words in pair]
            if len(self.levels) == 2 and all(meant):
                spellings = {w: meant[side][0] for side, words in enumerate(pair) for w in words}
        spellings |= {plain(alias): level for alias, level in self.aliases.items()}
        # Spreadsheets write a level 1 as 1.0.
        if level := spellings.get(text) or spellings.get(re.sub(r"^(\d+)[.,]0+$", r"\1", text)):
            return level
        raise Refusal(f"{self.name} is '{given}', but must be one of: {', '.join(self.levels)}.")

    def _number(self, given: ClinicalValue) -> float:
        in_unit = f" in {self.unit}" if self.unit else ""
        if isinstance(given, str):
            text = plain(given).removesuffix(plain(self.unit or "")).strip()
            if _THOUSANDS_OR_DECIMALS.fullmatch(text):
                raise Refusal(
                    f"{self.name} is '{given}', where the comma may mark thousands or decimals. "
                    "Write it with a decimal point, or with no separator."
                )
            number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else np.nan
        else:
            number = float(given)
        if not np.isfinite(number):
            raise Refusal(f"{self.name} is '{given}', but must be a number{in_unit}.")
        if self.limits and number not in self.limits:
            raise Refusal(
                f"{self.name} is {number:g}, but must be from {self.limits.min:g} "
                f"to {self.limits.max:g}{in_unit}."
            )
        return number

    @field_validator("levels", mode="before")
    @classmethod
    def _unquoted_yes_and_no(cls, levels: object) -> object:
        """YAML reads them as booleans."""
        if not isinstance(levels, list | tuple):
            return levels
        return [("no", "yes")[level] if isinstance(level, bool) else level for level in levels]

    @model_validator(mode="after")
    def _number_or_category(self) -> Self:
        spellings = [plain(spelling) for spelling in (*self.levels, *self.aliases)]
        if len(self.levels) == 1 or len(set(spellings)) < len(spellings):
            raise ValueError(f"{self.name} needs two or more levels, each spelt differently")
        if self.levels and (self.unit or self.limits or self.from_mask):
            raise ValueError(f"{self.name} has levels, so it takes no unit, limits or from_mask")
        if (self.ordered and not self.levels) or not set(self.aliases.values()) <= set(self.levels):
            raise ValueError(f"'ordered' and 'aliases' of {self.name} must refer to its levels")
        if self.from_mask and self.unit and plain(self.unit) not in _MASK_UNITS[self.from_mask]:
            raise ValueError(f"a mask's {self.from_mask} is in {_MASK_UNITS[self.from_mask][0]}")
        return self


def parse_clinical(
    inputs: Sequence[ClinicalInput], given: Mapping[str, ClinicalValue]
) -> dict[str, ClinicalValue]:
    """The value of each input. Values that no input asks for are passed over."""
    parsed: dict[str, ClinicalValue] = {}
    for wanted in inputs:
        values = {
            wanted.parse(value)
            for name, value in given.items()
            if name_key(name) == name_key(wanted.name) and str(value).strip()
        }
        if len(values) > 1:
            raise Refusal(f"{wanted.name} is given twice, with different values.")
        if values:
            parsed[wanted.name] = values.pop()
    if missing := [spoken(wanted.name) for wanted in inputs if wanted.name not in parsed]:
        raise Incomplete(f"Clinical values are missing: {', '.join(missing)}.")
    return parsed


def encode_clinical(
    inputs: Sequence[ClinicalInput], cases: Sequence[Mapping[str, ClinicalValue]]
) -> Floats:
    """Parsed values as a matrix: a row for each case, and a column for each input's terms."""
    rows = [[x for wanted in inputs for x in wanted.encode(case[wanted.name])] for case in cases]
    return np.array(rows, float).reshape(len(cases), sum(len(wanted.terms) for wanted in inputs))
