"""Classic and multi-frame files as the same thing: frames with a place in the patient."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from radscore.arrays import Floats
from radscore.dicom.fields import NO_FIELDS, Damaged, Fields
from radscore.dicom.files import Instance

MAX_COORDINATE_MM = 100_000
MAX_RESCALE = 1e12
PIXEL_SPACING_MM = (0.001, 100)
PHILIPS_FRAME = (0x2005, b"Philips MR Imaging DD 005", 0x0F)
SIEMENS_XA = (0x0021, b"SIEMENS MR SDI 02")
CONTRAST_PROFILE = ("ContrastBolusAgentSequence", "ContrastAdministrationProfileSequence")

# The functional groups in which a multi-frame file keeps what a classic file has at its top.
_GROUPS = {
    "PlanePositionSequence": "ImagePositionPatient",
    "PlaneOrientationSequence": "ImageOrientationPatient",
    "PixelMeasuresSequence": "PixelSpacing SliceThickness SpacingBetweenSlices",
    "PixelValueTransformationSequence": "RescaleSlope RescaleIntercept",
    "FrameContentSequence": "StackID TemporalPositionIndex FrameAcquisitionNumber "
    "FrameAcquisitionDateTime",
    "MRImageFrameTypeSequence": "FrameType ComplexImageComponent AcquisitionContrast",
    "CTImageFrameTypeSequence": "FrameType",
    "CTReconstructionSequence": "ConvolutionKernel",
    "MREchoSequence": "EffectiveEchoTime",
    "MRTimingAndRelatedParametersSequence": "RepetitionTime FlipAngle",
    "MRModifierSequence": "InversionTimes InversionRecovery",
    "MRDiffusionSequence": "DiffusionBValue DiffusionDirectionality",
    "CardiacSynchronizationSequence": "NominalCardiacTriggerDelayTime",
    "ContrastBolusUsageSequence": "ContrastBolusAgentAdministered",
    "SegmentIdentificationSequence": "ReferencedSegmentNumber",
}
# Where a legacy conversion keeps the attributes that have no functional group.
_UNASSIGNED = (
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)


@dataclass(frozen=True)
class Layout:
    """The pixel lattice of a frame, apart from its position."""

    matrix: tuple[int, int]
    # Along a row, then down a column: the reverse of Pixel Spacing.
    spacing: tuple[float, float]
    orientation: tuple[float, ...]

    @cached_property
    def axes(self) -> Floats:
        """Unit vectors as columns: along a row, down a column, and the normal."""
        along, down = np.reshape(self.orientation, (2, 3))
        normal = np.cross(along, down)
        # Rounded cosines are not quite perpendicular, which ITK and NIfTI need.
        axes = np.column_stack([along, np.cross(normal, along), normal])
        return np.asarray(axes / np.linalg.norm(axes, axis=0) + 0.0)

    def matches(self, other: "Layout") -> bool:
        return self is other or (
            self.matrix == other.matrix
            and np.allclose(self.spacing, other.spacing, rtol=2e-4, atol=0)
            and np.allclose(self.orientation, other.orientation, rtol=0, atol=2e-4)
        )


class Frame:
    """Looks an attribute up in the frame's own groups, then the shared ones, then the file."""

    def __init__(self, instance: Instance, index: int, groups: tuple[Fields, ...]) -> None:
        self.instance, self.index, self.groups = instance, index, groups

    def source(self, keyword: str) -> Fields:
        for groups in self.groups:
            for group in _groups_with(keyword):
                for item in groups.items(group):
                    if keyword in item:
                        return item
        return self.instance.fields

    def text(self, keyword: str) -> str:
        return self.source(keyword).text(keyword)

    def words(self, keyword: str) -> tuple[str, ...]:
        return self.source(keyword).words(keyword)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return self.source(keyword).numbers(keyword)

    def number(self, *keywords: str) -> float | None:
        """The first of these attributes that has a value."""
        for keyword in keywords:
            if values := self.numbers(keyword):
                return values[0]
        return None

    def items(self, *path: str) -> list[Fields]:
        for fields in (*self.groups, self.instance.fields):
            if found := fields.items(*path):
                return found
        return []

    def check(self) -> None:
        """Parses all that is read later, so that damage shows while the file can be set aside."""
        for groups in self.groups:
            for name in (*_GROUPS, *_UNASSIGNED):
                groups.items(name)
        self.items("MRDiffusionSequence", "DiffusionGradientDirectionSequence")
        self.instance.fields.items(*CONTRAST_PROFILE)
        _ = self.vendor_fields, self.rescale

    @cached_property
    def vendor_fields(self) -> Fields:
        """Where the frame's private attributes are."""
        own = self.groups[0] if self.groups else NO_FIELDS
        nested = (
            own.items_at(own.private_tag(*PHILIPS_FRAME))
            or own.items_at(own.private_tag(*SIEMENS_XA, 0xFE))
            or own.items(_UNASSIGNED[0])
        )
        return nested[0] if nested else self.instance.fields

    @cached_property
    def position(self) -> tuple[float, ...]:
        position = self.numbers("ImagePositionPatient")
        if len(position) != 3 or max(map(abs, position)) > MAX_COORDINATE_MM:
            raise Damaged("it has no valid Image Position (Patient)")
        return position

    @cached_property
    def layout(self) -> Layout:
        spacing, orientation = self.numbers("PixelSpacing"), self.numbers("ImageOrientationPatient")
        return _layout(self.instance.matrix, spacing, orientation)

    @cached_property
    def rescale(self) -> tuple[float, float]:
        slope, intercept = self.number("RescaleSlope"), self.number("RescaleIntercept")
        for keyword, value in (("RescaleSlope", slope), ("RescaleIntercept", intercept)):
            if value is None and self.text(keyword):
                raise Damaged(f"its {keyword} is not a number")
        if slope is None and intercept is None:
            # Philips moves the same two numbers here when exporting to some archives.
            group, creator, _ = PHILIPS_FRAME
            moved = [self.vendor_fields.private_numbers(group, creator, at, "DS") for at in (10, 9)]
            if all(moved) and moved[0][0]:
                slope, intercept = moved[0][0], moved[1][0]
        if slope == 0:
            raise Damaged("its RescaleSlope is zero")
        if max(abs(slope or 0), abs(intercept or 0)) > MAX_RESCALE:
            raise Damaged("its RescaleSlope or RescaleIntercept is out of range")
        return slope or 1.0, intercept or 0.0


def frames_of(instance: Instance) -> list[Frame]:
    own = instance.fields.items("PerFrameFunctionalGroupsSequence")
    if not own and instance.frame_count == 1:
        return [Frame(instance, 0, ())]
    if not own or len(own) != instance.frame_count:
        raise Damaged(f"it describes {len(own):,} of its {instance.frame_count:,} frames")
    shared = instance.fields.item("SharedFunctionalGroupsSequence")
    return [Frame(instance, index, (groups, shared)) for index, groups in enumerate(own)]


@lru_cache(maxsize=256)
def _groups_with(keyword: str) -> tuple[str, ...]:
    named = (group for group, keywords in _GROUPS.items() if keyword in keywords.split())
    return (*named, *_UNASSIGNED)


@lru_cache(maxsize=256)
def _layout(
    matrix: tuple[int, int], spacing: tuple[float, ...], orientation: tuple[float, ...]
) -> Layout:
    least, most = PIXEL_SPACING_MM
    if len(spacing) != 2 or not all(least <= step <= most for step in spacing):
        raise Damaged("it has no valid Pixel Spacing")
    if len(orientation) != 6 or max(map(abs, orientation)) > 1.01:
        raise Damaged("it has no valid Image Orientation (Patient)")
    cosines = np.reshape(orientation, (2, 3))
    if not np.allclose(cosines @ cosines.T, np.eye(2), atol=2e-3):
        raise Damaged("its Image Orientation (Patient) is not two perpendicular unit vectors")
    return Layout(matrix, (spacing[1], spacing[0]), orientation)
