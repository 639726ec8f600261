"""What a SEG or RTSTRUCT file says of itself: who made it, when, and on which images."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from radscore.dicom.acquisition import seconds_of_day
from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.files import Instance

# An image by its SOP Instance UID, and the index of a frame in it if one is named.
Citation = tuple[str, int | None]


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


def citations(items: Iterable[Fields]) -> list[Citation]:
    found: list[Citation] = []
    for item in items:
        if uid := item.text("ReferencedSOPInstanceUID"):
            frames = item.numbers("ReferencedFrameNumber")
            found += [(uid, int(number) - 1) for number in frames] or [(uid, None)]
    return found


def _moment(fields: Fields, stem: str) -> float | None:
    try:
        day = date.fromisoformat(fields.text(f"{stem}Date").replace(".", ""))
    except ValueError:
        return None
    return day.toordinal() * 86_400 + (seconds_of_day(fields.text(f"{stem}Time")) or 0)
