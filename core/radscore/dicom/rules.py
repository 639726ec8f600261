"""The declarative rules by which sequences are named, to which a site can add."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from radscore.schema import TEXTS, Schema, SequenceName

Fact = str | float | bool | None

PLANES = ("sagittal", "coronal", "axial")
_MAX_TEXT = 256
# Any other word for these would never match, and its rule would be passed over in silence.
_CLOSED = {"modality": ("MR", "CT"), "plane": PLANES}


def _has_words(phrase: str) -> str:
    if not _words(phrase, wildcards=True) or phrase.count("*") > 3 or len(phrase) > _MAX_TEXT:
        raise ValueError(f"a phrase needs a word, and at most three * and {_MAX_TEXT} characters")
    return phrase


Phrases = Annotated[tuple[Annotated[str, AfterValidator(_has_words)], ...], TEXTS]


class Range(Schema):
    """Both ends are included. An attribute without a value is in no range."""

    min: float | None = None
    max: float | None = None

    def holds(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Conditions(Schema):
    """All must hold. A list of phrases holds if the text has any of them as whole words."""

    modality: Phrases | None = None
    manufacturer: Phrases | None = None
    station: Phrases | None = None
    description: Phrases | None = None
    protocol: Phrases | None = None
    plane: Phrases | None = None
    image_type: Phrases | None = None
    kind: Phrases | None = None
    technique: Phrases | None = None
    scan_options: Phrases | None = None
    sequence_name: Phrases | None = None
    contrast_agent: Phrases | None = None
    contrast_route: Phrases | None = None
    te: Range | None = None
    tr: Range | None = None
    ti: Range | None = None
    flip_angle: Range | None = None
    slice_thickness: Range | None = None
    b_value: Range | None = None
    seconds_after_bolus: Range | None = None
    phase: Range | None = None
    diffusion: bool | None = None
    directional: bool | None = None
    unless: tuple["Conditions", ...] = ()

    def evidence(self, facts: Mapping[str, Fact]) -> list[str] | None:
        """What made the conditions hold, or None if they do not."""
        found = []
        for name in facts:
            test, fact = getattr(self, name), facts[name]
            if test is None:
                continue
            label = name.upper() if len(name) == 2 else name.replace("_", " ")
            if isinstance(test, bool) and test == fact:
                found.append(label if test else f"not {label}")
            elif isinstance(test, Range) and isinstance(fact, float | int) and test.holds(fact):
                found.append(f"{label} {fact:g}")
            elif isinstance(test, tuple) and (words := _pattern(test).search(_words(str(fact)))):
                found.append(f'{label} "{words[0]}"')
            else:
                return None
        return None if any(it.evidence(facts) is not None for it in self.unless) else found

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        # Left empty, a condition would widen its rule without a word.
        for name in sorted(self.model_fields_set - {"unless"}):
            if getattr(self, name) in (None, (), Range()):
                raise ValueError(f"'{name}' has no value")
        for name, known in _CLOSED.items():
            for phrase in getattr(self, name) or ():
                if not _pattern((phrase,)).search(_words(" ".join(known))):
                    raise ValueError(f"{name} is '{phrase}', but can only be {', '.join(known)}")
        if all(getattr(self, name) in (None, ()) for name in Conditions.model_fields):
            raise ValueError("a rule needs at least one condition")
        return self


class NameRule(Conditions):
    answer: SequenceName = Field(alias="is")


class FatRule(Conditions):
    answer: bool = Field(alias="is")


class ContrastRule(Conditions):
    answer: bool | Literal["unknown"] = Field(alias="is")


class SequenceRules(Schema):
    """In each list the first rule that holds decides, and a site's rules come first."""

    # Names a stack outright.
    sequence: tuple[NameRule, ...] = ()
    weighting: tuple[NameRule, ...] = ()
    fat_suppressed: tuple[FatRule, ...] = ()
    contrast: tuple[ContrastRule, ...] = ()
    ct_phase: tuple[NameRule, ...] = ()
    # Chooses among several stacks that a model could take.
    prefer: tuple[Conditions, ...] = ()


@cache
def default_rules() -> SequenceRules:
    return SequenceRules.from_yaml(Path(str(files("radscore_dicom_config") / "sequences.yaml")))


def _words(text: str, *, wildcards: bool = False) -> str:
    """Lower case, with a space between words. The signs in "+C", "C-" and "T2*" are words."""
    text = re.sub(r"(?<![^\W_])c-(?![^\W_])", "c minus", text[:_MAX_TEXT].casefold())
    if not wildcards:
        text = text.replace("t2*", "t2 star ").replace("*", " ")
    return " ".join(re.findall(r"(?:[^\W_]|\*)+|\+", text))


@lru_cache(maxsize=1024)
def _pattern(phrases: tuple[str, ...]) -> re.Pattern[str]:
    spelt = (re.escape(_words(it, wildcards=True)).replace(r"\*", r"\S*") for it in phrases)
    return re.compile(rf"(?<!\S)(?=\S)(?:{'|'.join(spelt)})(?!\S)")
