"""Reads which files each case of a cohort has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from radscore.dicom.rules import PLANES
from radscore.errors import Refusal
from radscore.model.imaging import Imaging
from radscore.tables.table import PATIENT_COLUMNS, Table

READINGS = ("same_reader", "other_reader")
_DESCRIBING = ("roi", "modality", "sequence")
# What DICOM would have said of an image file.
_HEADER_NUMBERS = ("slice_thickness", "b_value")
_HEADER = ("body_part", "plane", *_HEADER_NUMBERS)


@dataclass(frozen=True)
class CaseSource:
    """A row of a cohort file: a folder of DICOM, or else image and mask files."""

    id: str
    row: int
    # The paths in the row, by column name in lower case.
    paths: dict[str, Path]
    roi: str
    modality: str
    sequence: str
    body_part: str
    plane: str
    slice_thickness: float | None
    b_value: float | None
    patient: str
    scanner: str


def image_column(imaging: Imaging, image: str) -> str:
    return f"image_{image}" if len(imaging.images) > 1 else "image"


def mask_column(imaging: Imaging, region: str, image: str) -> str:
    """Named by region and by image only as far as needed to tell it from the others."""
    pairs = list(imaging.drawn())
    by_region = len({name for name, _ in pairs}) > 1
    by_image = sum(name == region for name, _ in pairs) > 1
    return "_".join(["mask", *[region] * by_region, *[image] * by_image])


def source_columns(table: Table, imaging: Imaging) -> dict[str, str]:
    """The columns that say where and what the images are, by their standard names."""
    found = {name: table.find_any(name) for name in (*_path_columns(imaging), *_DESCRIBING)}
    if found[image_column(imaging, next(iter(imaging.images)))]:
        found |= {name: table.find_any(name) for name in _HEADER}
    return {name: column for name, column in found.items() if column}


def read_sources(table: Table, folder: Path, imaging: Imaging, id_column: str) -> list[CaseSource]:
    """`folder` is what the paths are relative to."""
    columns = source_columns(table, imaging)
    cells = {name: table.labels(it) for name, it in columns.items()}
    # An optional region needs its column too: misspelt, it would read as absent in every case.
    needed = [image_column(imaging, image) for image in imaging.images] + [
        mask_column(imaging, region, image) for region, image in imaging.drawn()
    ]
    if "path" not in cells and not set(needed) <= set(cells):
        raise Refusal(
            f"{table.source} needs a column 'path', with a folder of DICOM for each case, "
            f"or the columns {', '.join(needed)}."
        )
    numbers = {
        name: table.numbers(columns[name]) for name in _HEADER_NUMBERS if cells.pop(name, None)
    }
    for name, column in (("patient", patient_column(table)), ("scanner", table.find("scanner"))):
        cells |= {name: table.labels(column)} if column else {}
    sources: dict[str, CaseSource] = {}
    for row, case_id in enumerate(table.text(id_column)):
        if not case_id or case_id.casefold() in sources:
            problem = f"'{case_id}' is also in an earlier row" if case_id else "the ID is missing"
            raise Refusal(f"{table.cell(row, id_column)}: {problem}.")
        given = {name: column[row] for name, column in cells.items() if column[row]}
        roi, modality, sequence = (given.pop(name, "") for name in _DESCRIBING)
        if modality.upper() not in ("", "MR", "MRI", "CT"):
            raise Refusal(f"{table.cell(row, 'modality')}: '{modality}' is neither MR nor CT.")
        if (plane := given.pop("plane", "").lower()) not in ("", *PLANES):
            raise Refusal(f"{table.cell(row, 'plane')}: '{plane}' is none of {', '.join(PLANES)}.")
        stated = {name: float(it[row]) for name, it in numbers.items() if not math.isnan(it[row])}
        for name, value in stated.items():
            if value < 0:
                raise Refusal(f"{table.cell(row, columns[name])}: it cannot be negative.")
        body_part, patient, scanner = (
            given.pop(n, "") for n in ("body_part", "patient", "scanner")
        )
        # Windows writes backslashes, and quotes around a copied path.
        paths = {name: folder / text.strip('"').replace("\\", "/") for name, text in given.items()}
        sources[case_id.casefold()] = CaseSource(
            case_id,
            row,
            paths,
            roi,
            modality.upper()[:2],
            sequence.upper(),
            body_part.upper(),
            plane,
            stated.get("slice_thickness"),
            stated.get("b_value"),
            patient,
            scanner,
        )
    return list(sources.values())


def patient_column(table: Table) -> str | None:
    return table.find_any(*PATIENT_COLUMNS)


def _path_columns(imaging: Imaging) -> Iterator[str]:
    yield from (image_column(imaging, image) for image in imaging.images)
    for name in ("path", *(mask_column(imaging, *pair) for pair in imaging.drawn())):
        yield name
        yield from (f"{name}_{reading}" for reading in READINGS)
