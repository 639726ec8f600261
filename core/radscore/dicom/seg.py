"""DICOM Segmentations: binary, fractional and label map, on the image's grid or another."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Mask
from radscore.dicom.fields import Damaged
from radscore.dicom.frames import Frame, frames_of
from radscore.dicom.mask_file import Citation, MaskFile, citations
from radscore.dicom.pixels import has_lossy_syntax, stored_frames
from radscore.dicom.placing import Sheets
from radscore.dicom.segment import Point, Segment, read_code
from radscore.grouping import group_by
from radscore.volume import Grid

# A fractional voxel is inside from this share of the declared maximum.
THRESHOLD = 0.5
BACKGROUND = "DCM:125040"
_SOURCES = ("DerivationImageSequence", "SourceImageSequence")


@dataclass(frozen=True, eq=False)
class SegmentFrames:
    file: MaskFile
    frames: list[Frame]
    number: int
    kind: str

    @cached_property
    def cited(self) -> dict[Citation, list[Point]]:
        found: dict[Citation, list[Point]] = {}
        for frame in self.frames:
            own = citations(frame.groups[0].items(*_SOURCES)) if frame.groups else []
            # A frame that cites several images was resampled, and has no one plane to agree with.
            for citation in own:
                found.setdefault(citation, []).extend([frame.position] * (len(own) == 1))
        return found

    @property
    def note(self) -> str:
        notes = {"FRACTIONAL": f"fractional, cut at {THRESHOLD:.0%}", "LABELMAP": "label map"}
        return notes.get(self.kind, "")

    @property
    def content(self) -> Hashable:
        sheets = zip(self.sheets.corners, self.sheets.pixels, strict=True)
        return frozenset((at.tobytes(), it.shape, np.packbits(it).tobytes()) for at, it in sheets)

    def lies_on(self, grid: Grid) -> bool:
        return self.sheets.share_lattice(grid)

    def paint(self, grid: Grid) -> Mask:
        return self.sheets.paint(grid)

    @cached_property
    def sheets(self) -> Sheets:
        return Sheets.from_frames(self.frames, self._inside())

    def _inside(self) -> Iterator[Mask]:
        if self.kind == "BINARY":
            return (stored.astype(bool) for stored in self._stored())
        if self.kind == "LABELMAP":
            return (stored == self.number for stored in self._stored())
        threshold = self._threshold()
        return (stored >= threshold for stored in self._stored())

    def _stored(self) -> Iterator[NDArray[Any]]:
        return stored_frames(self.file.instance, [frame.index for frame in self.frames])

    def _threshold(self) -> float:
        levels = {int(it) for stored in self._stored() for it in np.unique(stored[stored > 0])}
        # Some tools declare 255 and write 1.
        if levels <= {1}:
            return 1
        maximum = self.file.instance.fields.integer("MaximumFractionalValue")
        if not THRESHOLD * maximum <= max(levels) <= maximum:
            raise Damaged(
                f"its fractions reach {max(levels)} where the declared maximum is {maximum}, "
                "so they are not fractions or nothing is inside"
            )
        if len(levels) > 1 and len(levels) <= 8 and not any(it & (it - 1) for it in levels):
            raise Damaged("its fractions look like several segments packed into bits")
        return THRESHOLD * maximum


def read_segmentation(file: MaskFile) -> list[Segment]:
    instance, fields = file.instance, file.instance.fields
    kind = fields.text("SegmentationType").upper()
    if kind not in ("BINARY", "FRACTIONAL", "LABELMAP"):
        raise Damaged(f"its Segmentation Type is '{kind}'")
    if instance.pixels is None:
        raise Damaged("it has no pixels")
    # Its Lossy Image Compression flag would not do: that is inherited from the images.
    if has_lossy_syntax(instance):
        raise Damaged("its pixels were compressed with loss")
    frames = frames_of(instance)
    described = fields.items("SegmentSequence")
    numbers = [item.integer("SegmentNumber") for item in described]
    if kind == "LABELMAP":
        background = fields.integer("PixelPaddingValue", 0)
        frames_by_number = {number: frames for number in numbers if number != background}
    else:
        only = numbers[0] if len(numbers) == 1 else -1
        found = group_by(frames, lambda it: int(it.number("ReferencedSegmentNumber") or only))
        if not set(found) <= set(numbers):
            raise Damaged("some of its frames belong to no segment that it lists")
        frames_by_number = {number: found.get(number, []) for number in numbers}
    segments = [
        Segment(
            file,
            SegmentFrames(file, frames_by_number[number], number, kind),
            label=item.text("SegmentLabel") or f"Segment {number}",
            number=number,
            code=read_code(item.item("SegmentedPropertyTypeCodeSequence")),
            tracking_uid=item.text("TrackingUID") or None,
            frame_of_reference_uid=fields.text("FrameOfReferenceUID"),
        )
        for number, item in zip(numbers, described, strict=True)
        if number in frames_by_number
    ]
    return [segment for segment in segments if str(segment.code) != BACKGROUND]
