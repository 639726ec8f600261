"""Reads the segments of a SEG or RTSTRUCT file."""

from pathlib import Path

from pydicom import uid

from radscore.dicom.fields import Damaged
from radscore.dicom.files import Instance, read_instance
from radscore.dicom.mask_file import MaskFile
from radscore.dicom.rtstruct import read_structures
from radscore.dicom.seg import read_segmentation
from radscore.dicom.segment import Segment
from radscore.errors import Refusal

LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"
MASK_CLASSES = (uid.SegmentationStorage, LABEL_MAP_STORAGE, uid.RTStructureSetStorage)


def read_segments(path: Path | str) -> list[Segment]:
    instance = read_instance(Path(path))
    if not instance.damage and instance.sop_class not in MASK_CLASSES:
        raise Refusal(f"{instance.path.name} is neither a SEG nor an RTSTRUCT file.")
    return segments_of(MaskFile(instance))


def segments_of(file: MaskFile) -> list[Segment]:
    instance: Instance = file.instance
    if instance.damage:
        raise Refusal(instance.damage)
    try:
        segments = read_structures(file) if file.kind == "RTSTRUCT" else read_segmentation(file)
        if len({segment.number for segment in segments}) < len(segments):
            raise Damaged("two of its segments have the same number")
    except Damaged as damage:
        raise Refusal(instance.unreadable(damage)) from None
    return segments
