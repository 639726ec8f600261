"""A cohort's features as CSV, with a record beside it of the settings that made them."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.clinical import MASK_COLUMNS
from radscore.model.recipe import Recipe
from radscore.pipeline.cohort.extract import ExtractedCohort
from radscore.pipeline.cohort.sources import READINGS, patient_column
from radscore.tables.table import Table
from radscore.tables.write import write_csv

RECORD_VERSION = 1
# A spreadsheet keeps about nine digits.
SAME_VALUE = 1e-6


@dataclass(frozen=True, eq=False)
class Record:
    recipe: Recipe
    columns: list[str]
    phantom: bool
    # By reading and case ID.
    repeats: dict[str, dict[str, Floats]]
    # The DICOM patient ID of each case ID, which keeps a patient on one side of a split.
    patients: dict[str, str]
    # The scanner of each case ID, as the service will see it named.
    scanners: dict[str, str]


def record_path(table: Path) -> Path:
    """The same for a table that was saved again as XLSX."""
    return table.with_suffix(".radscore.npz")


def write_feature_table(cohort: ExtractedCohort, path: Path) -> None:
    table = cohort.table
    # A cohort file made from an earlier table may still have that table's features.
    columns = [*MASK_COLUMNS.values(), *cohort.columns]
    values = np.column_stack([cohort.volume_ml, cohort.diameter_mm, cohort.values])
    dropped = {*cohort.source_columns, *map(table.find, columns)} - {cohort.id_column}
    kept = {name: table.text(name) for name in table.columns if name not in dropped}
    measured = {"scanner": cohort.scanners}
    # Named by their first case, so that the table keeps them together without its record.
    first: dict[str, str] = {}
    named = zip(cohort.patients, cohort.ids, strict=True)
    patients = [first.setdefault(patient, case) if patient else case for patient, case in named]
    if patients != cohort.ids and not patient_column(table):
        measured["patient"] = patients
    measured = {name: cells for name, cells in measured.items() if not table.find(name)}
    rows = (
        [
            *(cells[row] for cells in kept.values()),
            *(cells[number] for cells in measured.values()),
            *values[number].tolist(),
        ]
        for number, row in enumerate(cohort.rows)
    )
    write_csv(path, [*kept, *measured, *columns], rows)
    np.savez_compressed(
        record_path(path),
        allow_pickle=False,
        version=RECORD_VERSION,
        recipe=cohort.recipe.model_dump_json(),
        phantom=cohort.phantom,
        columns=cohort.columns,
        id_column=cohort.id_column,
        ids=cohort.ids,
        patients=cohort.patients,
        scanners=cohort.scanners,
        values=cohort.values,
        mask_sizes=values[:, : len(MASK_COLUMNS)],
        **cohort.repeats,
    )


def read_record(path: Path, table: Table) -> Record | None:
    """Rows and columns may have been removed, and clinical columns added; nothing else."""
    if not (file := record_path(path)).is_file():
        return None
    try:
        with file.open("rb") as content:
            stored = dict(np.load(content))
        if stored["version"] != RECORD_VERSION:
            raise Refusal(f"{file} was written by a newer radscore. Upgrade radscore.")
        recipe = Recipe.model_validate_json(str(stored["recipe"]))
        ids, columns = stored["ids"].tolist(), stored["columns"].tolist()
        measured = np.column_stack([stored["values"], stored["mask_sizes"]])
        patients, scanners = (
            dict(zip(ids, stored[name].tolist(), strict=True)) for name in ("patients", "scanners")
        )
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
        raise Refusal(f"{file} is damaged. Run 'radscore extract --cohort' again.") from None

    advice = f"Extract the cohort again, or delete {file.name} to train for tables alone."
    id_column = table.require(str(stored["id_column"]))
    place = {case_id: number for number, case_id in enumerate(ids)}
    for row, case_id in enumerate(table.text(id_column)):
        if case_id not in place:
            raise Refusal(f"{table.cell(row, id_column)}: '{case_id}' was not extracted. {advice}")
    names = [*columns, *MASK_COLUMNS.values()]
    present = [number for number, name in enumerate(names) if table.find(name)]
    expected = measured[[place[case_id] for case_id in table.text(id_column)]][:, present]
    found = table.matrix([names[number] for number in present])
    if len(changed := np.argwhere(~np.isclose(found, expected, SAME_VALUE, 1e-9))):
        cell = table.cell(changed[0][0], names[present[changed[0][1]]])
        raise Refusal(f"{cell}: the value was changed or rounded since it was extracted. {advice}")

    repeats = {
        reading: {
            case_id: row
            for case_id, row in zip(ids, stored[reading], strict=True)
            if not np.isnan(row).all()
        }
        for reading in READINGS
        if reading in stored
    }
    return Record(recipe, columns, bool(stored["phantom"]), repeats, patients, scanners)
