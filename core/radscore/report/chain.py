"""A report's place in its chain: one series for each patient, study and model name."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field


def new_uid() -> str:
    return f"2.25.{uuid.uuid4().int}"


def uid_for(*names: str) -> str:
    """The same UID for the same names."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, '/'.join(('radscore', *names))).int}"


@dataclass(frozen=True)
class Predecessor:
    sop_class_uid: str
    sop_instance_uid: str
    number: int
    scored: bool
    # By label, each lesion that it gave a score: "scored" or "imaging only".
    lesions: Mapping[str, str] = field(default_factory=dict, hash=False)
    # What its scores rest on: the model and clinical values in its own words, and files by UID.
    model: str = ""
    clinical: frozenset[str] = frozenset()
    contour_files: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Link:
    series_uid: str = field(default_factory=new_uid)
    predecessor: Predecessor | None = None

    @property
    def number(self) -> int:
        return self.predecessor.number + 1 if self.predecessor else 1
