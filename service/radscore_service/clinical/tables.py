"""Imports clinical values from a CSV or XLSX file: all of it or, with any fault, none."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore.model.clinical import name_key
from radscore.tables.read import read_table
from radscore.tables.table import Table
from radscore_service.clinical import entries
from radscore_service.clinical.entries import StudyKey, Value
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import ClinicalEntry, ModelVersion
from radscore_service.site import Site

MAX_ROWS = 50_000
# Rows for each transaction, so that a long table never keeps the service from its ledger.
_BATCH = 200
_KEY_COLUMNS = {
    "patient_id": ("patientid", "patient", "mrn"),
    "study_uid": ("studyuid", "studyinstanceuid"),
    "accession": ("accession", "accessionnumber", "accessionno"),
    "study_date": ("studydate",),
}


@dataclass
class Imported:
    rows: int = 0
    # Values that were new or had changed.
    values: int = 0
    # Rows whose study has not arrived.
    unmatched: int = 0
    unused_columns: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"{self.rows} row(s) gave {self.values} new or changed value(s)."
        if self.unmatched:
            text += f" {self.unmatched} row(s) match no study yet, and wait for it."
        if self.unused_columns:
            text += f" No model takes: {', '.join(self.unused_columns)}."
        return text


def import_values(site: Site, who: str, path: Path, *, watched: bool = False) -> Imported:
    """A `watched` file is read again and again, so only its own changes count."""
    table = read_table(path)
    keys, source = study_keys(table), f"from {path.name}"
    with site.ledger.read() as session:
        rows, unused = _read(site, session, table, keys)
    result = Imported(len(table), unused_columns=unused)
    for start in range(0, len(rows), _BATCH):
        with site.ledger.begin() as session:
            for key, values in rows[start : start + _BATCH]:
                known = _known(session, key, source if watched else None)
                new = [it for it in values if known.get(it.name) != (it.text, it.unit)]
                result.values += len(new)
                result.unmatched += not entries.record(site, session, who, key, new, source)
    if result.values:
        with site.ledger.begin() as session:
            audit(session, who, "imported clinical values", f"{path.name}: {result}")
    return result


def study_keys(table: Table) -> list[StudyKey]:
    if len(table) > MAX_ROWS:
        raise Refusal(f"{table.source} has over {MAX_ROWS:,} rows. Split it.")
    columns = key_columns(table)
    if "patient_id" not in columns or len(columns) < 2:
        raise Refusal(
            f"{table.source} needs a column 'patient id', and one of 'accession number', "
            "'study date' and 'study uid'."
        )
    cells = {part: table.labels(column) for part, column in columns.items()}
    if dated := columns.get("study_date"):
        cells["study_date"] = [f"{day:%Y%m%d}" if day else "" for day in table.dates(dated)]
    keys = []
    for row in range(len(table)):
        with naming_cell(table, row, columns["patient_id"]):
            if not cells["patient_id"][row]:
                raise Refusal("The patient's ID is missing.")
            keys.append(StudyKey(**{part: column[row] for part, column in cells.items()}))
    return keys


def key_columns(table: Table) -> dict[str, str]:
    found: dict[str, str] = {}
    for part, spellings in _KEY_COLUMNS.items():
        own = [it for it in table.columns if re.sub(r"\W|_", "", it.casefold()) in spellings]
        if len(own) > 1:
            raise Refusal(f"{table.source}: '{own[0]}' and '{own[1]}' say the same. Remove one.")
        found |= {part: own[0]} if own else {}
    return found


@contextmanager
def naming_cell(table: Table, row: int, column: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{table.cell(row, column)}: {refusal}") from None


def _read(
    site: Site, session: Session, table: Table, keys: list[StudyKey]
) -> tuple[list[tuple[StudyKey, list[Value]]], list[str]]:
    inputs = entries.inputs_of(site, session.scalars(select(ModelVersion)))
    identifying = key_columns(table)
    others = [it for it in table.columns if it not in identifying.values()]
    headings = {column: entries.split_unit(column, inputs) for column in others}
    used = {column: it for column, it in headings.items() if name_key(it[0]) in inputs}
    if not used:
        known = ", ".join(own[0].name for own in inputs.values()) or "none"
        raise Refusal(f"{table.source} has no column that an installed model takes ({known}).")
    cells = {column: table.labels(column) for column in used}
    rows, seen = [], dict[tuple[object, str], Value]()
    for row, key in enumerate(keys):
        with naming_cell(table, row, identifying["patient_id"]):
            subjects = [key, *(study.id for study in key.studies(session))]
        values = []
        for column, (name, unit) in used.items():
            if cells[column][row]:
                with naming_cell(table, row, column):
                    values.append(value := entries.check(inputs, name, unit, cells[column][row]))
                    if any(seen.setdefault((it, value.name), value) != value for it in subjects):
                        raise Refusal(f"The table also gives this study another {name}.")
        rows.append((key, values))
    return rows, [column for column in others if column not in used]


def _known(session: Session, key: StudyKey, source: str | None) -> dict[str, tuple[str, str]]:
    """What this source last said or, with none, what counts now."""
    if source is None and len(studies := key.studies(session)) == 1:
        found = list(entries.entries_for(session, studies[0]).values())
    else:
        same = asdict(key) | ({"source": source} if source else {})
        found = list(session.scalars(select(ClinicalEntry).filter_by(**same).order_by("id")))
    return {it.name: (it.value, it.unit) for it in found}
