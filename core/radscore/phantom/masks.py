"""Writes masks as a SEG or an RTSTRUCT of a series."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from radscore.arrays import Mask
from radscore.phantom.images import MANUFACTURER, MODEL_NAME, decimals, instance, item, seeded_uid
from radscore.volume import Volume

_INHERITED = (
    "SpecificCharacterSet PatientName PatientID PatientBirthDate PatientSex StudyInstanceUID "
    "StudyDate StudyTime StudyID StudyDescription AccessionNumber ReferringPhysicianName "
    "FrameOfReferenceUID PositionReferenceIndicator Manufacturer ManufacturerModelName"
)
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def segmentation(
    masks: Mapping[str, Volume], images: Sequence[Dataset], created: datetime, **options: Any
) -> Dataset:
    """`options` go to highdicom's Segmentation."""
    import highdicom

    code = highdicom.sr.CodedConcept
    altered = code("49755003", "SCT", "Morphologically abnormal structure")
    kinds = [code("52988006", "SCT", "Lesion"), code("79654002", "SCT", "Edema")]
    descriptions = [
        highdicom.seg.SegmentDescription(
            number,
            label,
            altered,
            kinds[number == 2],
            "MANUAL",
            tracking_id=label,
            tracking_uid=seeded_uid(images[0].StudyInstanceUID, label),
        )
        for number, label in enumerate(masks, 1)
    ]
    series_uid = _series_uid(masks, images, created, "SEG")
    dataset = highdicom.seg.Segmentation(
        images,
        np.stack([mask.array for mask in masks.values()], axis=-1),
        segment_descriptions=descriptions,
        series_instance_uid=series_uid,
        series_number=100 + images[0].SeriesNumber,
        sop_instance_uid=seeded_uid(series_uid),
        instance_number=1,
        manufacturer=MANUFACTURER,
        manufacturer_model_name=MODEL_NAME,
        software_versions="1",
        device_serial_number="1",
        series_description="Phantom contours",
        **{
            "segmentation_type": "BINARY",
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
            **options,
        },
    )
    # Left alone, these would differ from run to run.
    for stem in ("Content", "InstanceCreation", "Series"):
        dataset.update(item(**_stamp(stem, created)))
    dataset.pop("ContributingEquipmentSequence", None)
    for organised in (*dataset.DimensionOrganizationSequence, *dataset.DimensionIndexSequence):
        organised.DimensionOrganizationUID = seeded_uid(series_uid, "dimensions")
    return dataset


def structure_set(
    masks: Mapping[str, Volume], images: Sequence[Dataset], created: datetime
) -> Dataset:
    first = images[0]
    series_uid = _series_uid(masks, images, created, "RTSTRUCT")
    series = item(
        SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(_cite, images))
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    numbered = list(enumerate(masks, 1))
    return instance(
        **{keyword: first[keyword].value for keyword in _INHERITED.split() if keyword in first},
        **_stamp("StructureSet", created),
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=seeded_uid(series_uid),
        Modality="RTSTRUCT",
        SeriesInstanceUID=series_uid,
        SeriesNumber=100 + first.SeriesNumber,
        SeriesDescription="Phantom contours",
        OperatorsName="",
        StructureSetLabel="Phantom",
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            item(
                ROINumber=number,
                ROIName=label,
                ReferencedFrameOfReferenceUID=first.FrameOfReferenceUID,
                ROIGenerationAlgorithm="MANUAL",
            )
            for number, label in numbered
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=_contours(masks[label], images))
            for number, label in numbered
        ],
        RTROIObservationsSequence=[
            item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="GTV",
                ROIInterpreter="",
            )
            for number, _ in numbered
        ],
    )


def _contours(mask: Volume, images: Sequence[Dataset]) -> list[Dataset]:
    return [
        item(
            ContourImageSequence=[_cite(image)],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(loop),
            ContourData=decimals(mask.grid.to_patient([(x, y, z) for x, y in loop]).round(4).flat),
        )
        for z, image in enumerate(images)
        for loop in _outlines(mask.array[z])
    ]


def _outlines(plane: Mask) -> list[list[tuple[float, float]]]:
    """Closed paths along the edges of the pixels."""
    padded = np.pad(plane, 1)
    onward: dict[tuple[float, float], list[tuple[float, float]]] = {}
    for dx, dy in ((0, -1), (1, 0), (0, 1), (-1, 0)):
        exposed = padded & ~np.roll(padded, (-dy, -dx), (0, 1))
        for y, x in (np.argwhere(exposed) - 1).tolist():
            start = x + (dx + dy) / 2, y + (dy - dx) / 2
            onward.setdefault(start, []).append((start[0] - dy, start[1] + dx))
    loops = []
    for start in onward:
        loop, corner = [], start
        while onward[corner]:
            loop.append(corner)
            corner = onward[corner].pop()
        if loop:
            loops.append(loop)
    return loops


def _cite(image: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID
    )


def _stamp(stem: str, moment: datetime) -> dict[str, Any]:
    return {f"{stem}Date": f"{moment:%Y%m%d}", f"{stem}Time": f"{moment:%H%M%S}"}


def _series_uid(
    masks: Mapping[str, Volume], images: Sequence[Dataset], created: datetime, kind: str
) -> str:
    content = [(label, mask.digest) for label, mask in masks.items()]
    return seeded_uid(str(images[0].SeriesInstanceUID), kind, created.isoformat(), content)
