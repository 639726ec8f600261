"""Writes a volume as a classic CT or MR series."""

import uuid
from typing import Any

from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.valuerep import format_number_as_ds

from radscore.phantom.volumes import b_value_of
from radscore.volume import Volume

MANUFACTURER, MODEL_NAME = "radscore", "Phantom"
CT_INTERCEPT = -1024


def _spin_echo(description: str, tr: int, te: int, **more: Any) -> dict[str, Any]:
    return {"SeriesDescription": description, "RepetitionTime": tr, "EchoTime": te, **more}


_AGENT = {"ContrastBolusAgent": "Contrast agent"}
_ECHO_PLANAR = {"ScanningSequence": ["SE", "EP"]}
_HEADERS: dict[str, dict[str, Any]] = {
    "T1": _spin_echo("T1 pre-contrast", 550, 12),
    "T1FS": _spin_echo("T1 FS pre-contrast", 550, 12, ScanOptions="FS"),
    "T1-UNSTATED": _spin_echo("T1", 550, 12),
    "T1C": _spin_echo("T1 post-contrast", 550, 12, **_AGENT),
    "T1CFS": _spin_echo("T1 FS post-contrast", 550, 12, ScanOptions="FS", **_AGENT),
    "T2": _spin_echo("T2", 4000, 95),
    "T2FS": _spin_echo("T2 FS", 4000, 95, ScanOptions="FS"),
    "FLAIR": _spin_echo("FLAIR", 9000, 110, InversionTime=2500, ScanningSequence=["SE", "IR"]),
    "DWI": _spin_echo(
        "DWI", 5000, 80, ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"], **_ECHO_PLANAR
    ),
    "ADC": _spin_echo("ADC", 5000, 80, ImageType=["DERIVED", "PRIMARY", "ADC"], **_ECHO_PLANAR),
    "CT-UNSTATED": {"SeriesDescription": "Abdomen"},
    "CT-PLAIN": {"SeriesDescription": "Unenhanced"},
    "CT-ARTERIAL": {"SeriesDescription": "Arterial phase", **_AGENT},
    "CT-VENOUS": {"SeriesDescription": "Portal venous phase", **_AGENT},
    "CT-DELAYED": {"SeriesDescription": "Delayed phase", **_AGENT},
}
_MR = {
    "SOPClassUID": uid.MRImageStorage,
    "Modality": "MR",
    "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"],
    "ScanningSequence": "SE",
    "SequenceVariant": "NONE",
    "ScanOptions": "",
    "MRAcquisitionType": "2D",
    "EchoTrainLength": 1,
}
_CT = {
    "SOPClassUID": uid.CTImageStorage,
    "Modality": "CT",
    "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
    "KVP": 120,
    "AcquisitionNumber": 1,
    "RescaleSlope": 1,
    "RescaleIntercept": CT_INTERCEPT,
}


def seeded_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr(('radscore phantom', *parts))).int}"


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def instance(**attributes: Any) -> Dataset:
    """A data set that can be saved or sent as it is."""
    dataset = item(**attributes)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.preamble = bytes(128)
    return dataset


def decimals(values: Any) -> list[str]:
    return [format_number_as_ds(round(float(value), 10) + 0.0) for value in values]


def image_series(
    volume: Volume, sequence: str, common: dict[str, Any], number: int
) -> list[Dataset]:
    """`common` holds the attributes of the patient and the study."""
    b_value, is_ct, grid = b_value_of(sequence), sequence.startswith("CT"), volume.grid
    named = {"SeriesDescription": sequence, "RepetitionTime": None, "EchoTime": None}
    own = _HEADERS.get(sequence if b_value is None else "DWI", named)
    series_uid = seeded_uid(common["StudyInstanceUID"], sequence, number)
    shared = {
        **common,
        **(_CT if is_ct else _MR),
        **own,
        **({} if b_value is None else {"DiffusionBValue": b_value}),
        "SeriesInstanceUID": series_uid,
        "SeriesNumber": number,
        "PatientPosition": "HFS",
        "ImageOrientationPatient": decimals([*grid.direction[0::3], *grid.direction[1::3]]),
        "PixelSpacing": decimals(grid.spacing[1::-1]),
        "SliceThickness": decimals(grid.spacing)[2],
        "Rows": grid.size[1],
        "Columns": grid.size[0],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
    }
    stored = (volume.array - (CT_INTERCEPT if is_ct else 0)).astype("<i2")
    return [
        instance(
            **shared,
            SOPInstanceUID=seeded_uid(series_uid, z),
            InstanceNumber=z + 1,
            ImagePositionPatient=decimals(grid.to_patient((0, 0, z))),
            PixelData=pixels.tobytes(),
        )
        for z, pixels in enumerate(stored)
    ]
