"""A synthetic DICOM study: for the demo, for tests, and for trying a site's set-up."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydicom.dataset import Dataset

from radscore.phantom.images import MANUFACTURER, MODEL_NAME, image_series, seeded_uid
from radscore.phantom.masks import segmentation, structure_set
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.volume import Grid

SCANNED = datetime(2020, 1, 1, 9, 0)


def phantom_study(
    seed: int,
    *,
    positive: bool = False,
    sequences: Sequence[str] = ("T1",),
    segments: Sequence[str] = ("Phantom lesion",),
    mask: Literal["seg", "rtstruct"] = "seg",
    drawn_on: Sequence[str] | None = None,
    reading: int = 0,
    created: datetime | None = None,
    grid: Grid = GRID,
    **attributes: Any,
) -> list[Dataset]:
    """The images, series by series, and then one mask file for each sequence in `drawn_on`.

    A second label in `segments` is the oedema. Each `reading` is contoured an hour after the one
    before, unless `created` says when. `attributes`, such as PatientName, go into every image.
    """
    phantom = phantom_volumes(
        seed, positive=positive, sequences=sequences, reading=reading, grid=grid
    )
    common = study_attributes(seed, positive) | attributes
    series = {
        name: image_series(phantom.images[name], name, common, number)
        for number, name in enumerate(sequences, 1)
    }
    masks = dict(zip(segments, (phantom.lesion, phantom.oedema)[: len(segments)], strict=True))
    write = segmentation if mask == "seg" else structure_set
    created = created or SCANNED + timedelta(hours=1 + reading)
    contoured = (sequences[:1] if drawn_on is None else drawn_on) if masks else ()
    images = [image for own in series.values() for image in own]
    return images + [write(masks, series[name], created) for name in contoured]


def study_attributes(seed: int, positive: bool = False) -> dict[str, Any]:
    return {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": f"Phantom^{seed}",
        "PatientID": f"PHANTOM-{seed}",
        "PatientBirthDate": "",
        "PatientSex": "O",
        "StudyInstanceUID": seeded_uid(int(seed), bool(positive)),
        "StudyDate": f"{SCANNED:%Y%m%d}",
        "StudyTime": f"{SCANNED:%H%M%S}",
        "StudyID": "1",
        "StudyDescription": "Synthetic phantom",
        "AccessionNumber": f"P{seed}"[:16],
        "ReferringPhysicianName": "",
        "BodyPartExamined": "ABDOMEN",
        "FrameOfReferenceUID": seeded_uid(int(seed), bool(positive), "frame of reference"),
        "PositionReferenceIndicator": "",
        "Manufacturer": MANUFACTURER,
        "ManufacturerModelName": MODEL_NAME,
    }


def write_study(datasets: Iterable[Dataset], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for dataset in datasets:
        paths.append(folder / f"{dataset.SOPInstanceUID}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths
