"""A segment: one region of a SEG or RTSTRUCT file, and its mask on an image."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from pydicom.dataset import Dataset

from radscore.arrays import Mask
from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.mask_file import Citation, MaskFile
from radscore.dicom.stack import Stack
from radscore.errors import Incomplete, Refusal
from radscore.text import matches_any
from radscore.volume import Grid, Volume

Point = tuple[float, ...]


@dataclass(frozen=True)
class Code:
    scheme: str
    value: str
    meaning: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}:{self.value}"


class Shape(Protocol):
    """The geometry of a segment. Its refusals continue a sentence that starts with its name."""

    def paint(self, grid: Grid) -> Mask: ...

    def lies_on(self, grid: Grid) -> bool:
        """Whether it has this grid's own planes and, if it has pixels, its pixel lattice."""

    @property
    def cited(self) -> Mapping[Citation, list[Point]]:
        """The images that its parts cite, with a point in the plane of each part."""

    @property
    def note(self) -> str: ...

    @property
    def content(self) -> Hashable:
        """Equal for copies of one file in any transfer syntax."""


@dataclass(frozen=True, eq=False)
class Segment:
    file: MaskFile = field(repr=False)
    shape: Shape = field(repr=False)
    label: str
    number: int
    code: Code | None
    tracking_uid: str | None
    frame_of_reference_uid: str

    @property
    def header(self) -> Dataset:
        return self.file.instance.header

    @property
    def name(self) -> str:
        return f'"{self.label}" in {self.file.name}'

    def matches(self, patterns: Collection[str]) -> bool:
        """By label, with * and ? as wildcards and in any case; by code; or by tracking UID."""
        code = self.code and str(self.code).casefold()
        return matches_any(self.label, patterns) or any(
            pattern.casefold() == code or pattern == self.tracking_uid for pattern in patterns
        )

    def mask_on(self, target: Stack | Grid) -> Volume:
        """Places it through patient coordinates. Refuses to cut any of it off."""
        grid = target.grid if isinstance(target, Stack) else target
        try:
            if isinstance(target, Stack):
                self._check_belongs(target)
            return Volume(self.shape.paint(grid), grid)
        except Damaged as damage:
            raise Refusal(self.file.instance.unreadable(damage)) from None
        except Misplaced as problem:
            image = target.name if isinstance(target, Stack) else "the image"
            kind = Incomplete if problem.slices_may_come else Refusal
            raise kind(f"Segment {self.name} does not fit {image}: {problem}.") from None

    def _check_belongs(self, stack: Stack) -> None:
        if self.file.instance.fields.text("PatientID") != stack.first.text("PatientID"):
            raise Misplaced("their patient IDs differ")
        own, other = self.frame_of_reference_uid, stack.frame_of_reference_uid
        if own and other and own != other:
            raise Misplaced("it is in another frame of reference")
        cited, reach = self.shape.cited, 0.55 * stack.grid.spacing[2]
        for number, plane in enumerate(stack.planes, 1):
            for frame in plane:
                # A reference to a whole multi-frame file says nothing about a plane.
                indices = (frame.index, None) if frame.instance.frame_count == 1 else (frame.index,)
                points = [
                    it for index in indices for it in cited.get((frame.instance.uid, index), ())
                ]
                if not points:
                    continue
                away = (np.array(points) - frame.position) @ frame.layout.axes[:, 2]
                # An image that several planes cite is a placeholder, not a claim.
                if abs(away[0]) > reach > np.ptp(away) and self.shape.lies_on(stack.grid):
                    raise Misplaced(
                        f"a part of it cites slice {number} but lies {abs(away[0]):.1f} mm from it"
                    )


class Misplaced(Exception):
    """A shape does not fit a grid."""

    def __init__(self, problem: str, *, slices_may_come: bool = False) -> None:
        super().__init__(problem)
        self.slices_may_come = slices_may_come

    @classmethod
    def beyond_slices(cls) -> "Misplaced":
        return cls(
            "it lies outside the image, beyond the first or last slice", slices_may_come=True
        )

    @classmethod
    def beyond_edge(cls) -> "Misplaced":
        return cls("it lies outside the image, beyond the edge of the field of view")


def read_code(item: Fields) -> Code | None:
    value = item.text("CodeValue") or item.text("LongCodeValue")
    scheme = item.text("CodingSchemeDesignator")
    return Code(scheme, value, item.text("CodeMeaning")) if value else None
