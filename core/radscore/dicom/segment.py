"""A segment: one region of a SEG or RTSTRUCT file, and what it says about its images."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Protocol

import numpy as np
from pydicom.dataset import Dataset

from radscore.arrays import Mask
from radscore.dicom.acquisition import seconds_of_day
from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.files import Instance
from radscore.dicom.stack import Stack
from radscore.errors import Incomplete, Refusal
from radscore.text import matches_any
from radscore.volume import Grid, Volume

# An image by its SOP Instance UID, and the index of a frame in it if one is named.
Citation = tuple[str, int | None]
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
class MaskFile:
    instance: Instance

    @property
    def uid(self) -> str:
        return self.instance.uid

    @property
    def kind(self) -> str:
        return "RTSTRUCT" if self.instance.sop_class.endswith(".481.3") else "SEG"

    @property
    def name(self) -> str:
        fields = self.instance.fields
        title = fields.text("SeriesDescription") or fields.text("StructureSetLabel")
        return f'{self.kind} "{title}"' if title else f"{self.kind} {self.uid}"

    @property
    def author(self) -> str:
        fields = self.instance.fields
        name = fields.text("ContentCreatorName" if self.kind == "SEG" else "OperatorsName")
        return " ".join(name.replace("^", " ").casefold().split())

    @cached_property
    def created(self) -> tuple[float, ...]:
        """When its content was made and then its file, in seconds; empty if it does not say."""
        own = "StructureSet" if self.kind == "RTSTRUCT" else "Content"
        moments = (_moment(self.instance.fields, stem) for stem in (own, "InstanceCreation"))
        known = [moment for moment in moments if moment is not None]
        return (known[0], known[-1]) if known else ()

    @property
    def utc_offset(self) -> int | None:
        """In seconds."""
        text = self.instance.fields.text("TimezoneOffsetFromUTC")
        found = re.fullmatch(r"([+-])(\d\d)(\d\d)", text)
        return int(f"{found[1]}60") * (int(found[2]) * 60 + int(found[3])) if found else None

    @cached_property
    def labels(self) -> frozenset[str]:
        """In lower case, and as far as they can be read if the file is damaged."""
        fields = self.instance.fields
        try:
            items = fields.items("SegmentSequence") or fields.items("StructureSetROISequence")
        except Damaged:
            return frozenset()
        return frozenset((it.text("SegmentLabel") or it.text("ROIName")).casefold() for it in items)

    @property
    def predecessors(self) -> set[str]:
        items = self.instance.fields.items("PredecessorStructureSetSequence")
        return {item.text("ReferencedSOPInstanceUID") for item in items}

    @cached_property
    def cited_series(self) -> frozenset[str]:
        return frozenset(item.text("SeriesInstanceUID") for item in self._series_items) - {""}

    @cached_property
    def cited_images(self) -> frozenset[Citation]:
        lists = ("ReferencedInstanceSequence", "ContourImageSequence", "ReferencedSOPSequence")
        items = [it for series in self._series_items for name in lists for it in series.items(name)]
        fields = self.instance.fields
        items += fields.items("SourceImageSequence") + fields.items("ReferencedImageSequence")
        return frozenset(citations(items))

    @property
    def _series_items(self) -> list[Fields]:
        fields = self.instance.fields
        return [
            *fields.items("ReferencedSeriesSequence"),
            *fields.items(
                "StudiesContainingOtherReferencedInstancesSequence", "ReferencedSeriesSequence"
            ),
            *fields.items("SourceImageEvidenceSequence", "ReferencedSeriesSequence"),
            *fields.items(
                "ReferencedFrameOfReferenceSequence",
                "RTReferencedStudySequence",
                "RTReferencedSeriesSequence",
            ),
        ]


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


def citations(items: Iterable[Fields]) -> list[Citation]:
    found: list[Citation] = []
    for item in items:
        if uid := item.text("ReferencedSOPInstanceUID"):
            frames = item.numbers("ReferencedFrameNumber")
            found += [(uid, int(number) - 1) for number in frames] or [(uid, None)]
    return found


def read_code(item: Fields) -> Code | None:
    value = item.text("CodeValue") or item.text("LongCodeValue")
    scheme = item.text("CodingSchemeDesignator")
    return Code(scheme, value, item.text("CodeMeaning")) if value else None


def _moment(fields: Fields, stem: str) -> float | None:
    try:
        day = date.fromisoformat(fields.text(f"{stem}Date").replace(".", ""))
    except ValueError:
        return None
    return day.toordinal() * 86_400 + (seconds_of_day(fields.text(f"{stem}Time")) or 0)
