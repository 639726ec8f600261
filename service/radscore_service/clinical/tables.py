"""Imports clinical values from a CSV or XLSX file: all of it or, with any fault, none."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.errors import Refusal, naming
from radscore.tables.read import read_table
from radscore.tables.table import Table
from radscore.text import name_key, plain
from radscore_service.clinical import entries
from radscore_service.clinical.entries import Value
from radscore_service.clinical.keys import StudyKey, candidates, fits, key_columns, study_keys
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import ClinicalEntry, ModelVersion, Study
from radscore_service.site import Site

# Rows for each transaction, so that a long table never keeps the service from its ledger.
_BATCH = 200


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
            batch = rows[start : start + _BATCH]
            earlier = entries.entries_by_patient(session, {key.patient_id for key, _ in batch})
            for (key, values), near in zip(
                batch, candidates(session, [key for key, _ in batch]), strict=True
            ):
                studies, own = key.among(near), earlier.setdefault(key.patient_id, [])
                known = _known(own, key, studies, source if watched else None)
                changed = [it for it in values if known.get(it.name) != (it.text, it.unit)]
                standing = _corrections(own, key, studies, changed) if watched else []
                own += (new := entries.new_entries(key, changed, source))
                entries.record(site, session, who, new, studies)
                own += [_restate(session, who, it, studies) for it in standing]
                result.values += len(new)
                result.unmatched += not studies
    if result.values:
        with site.ledger.begin() as session:
            audit(session, who, "imported clinical values", f"{path.name}: {result}")
    return result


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
    for row, (key, near) in enumerate(zip(keys, candidates(session, keys), strict=True)):
        with naming(table.cell(row, identifying["patient_id"])):
            subjects = [key, *(study.id for study in key.among(near))]
        values = []
        for column, (name, unit) in used.items():
            if cells[column][row]:
                with naming(table.cell(row, column)):
                    values.append(value := entries.check(inputs, name, unit, cells[column][row]))
                    if any(seen.setdefault((it, value.name), value) != value for it in subjects):
                        raise Refusal(f"The table also gives this study another {name}.")
        rows.append((key, values))
    return rows, [column for column in others if column not in used]


def _known(
    own: list[ClinicalEntry], key: StudyKey, studies: list[Study], source: str | None
) -> dict[str, tuple[str, str]]:
    """Of a patient's entries: what this source last said or, with none, what counts now."""
    if source is None and len(studies) == 1:
        found = [it for it in own if fits(it, studies[0])]
    else:
        found = [it for it in _under(key, own) if source in (None, it.source)]
    return {it.name: (it.value, it.unit) for it in found}


def _under(key: StudyKey, own: list[ClinicalEntry]) -> list[ClinicalEntry]:
    return [it for it in own if all(getattr(it, part) == said for part, said in vars(key).items())]


def _corrections(
    own: list[ClinicalEntry], key: StudyKey, studies: list[Study], values: list[Value]
) -> list[ClinicalEntry]:
    """What people entered in place of these very values, which a copied table must not undo."""
    found: list[ClinicalEntry] = []
    for history in [[it for it in own if fits(it, s)] for s in studies] or [_under(key, own)]:
        newest = {it.name: it for it in history}
        tabled = {(it.name, plain(it.value)) for it in history if not _is_entered(it)}
        repeated = (newest[it.name] for it in values if (it.name, plain(it.text)) in tabled)
        found += filter(_is_entered, repeated)
    return found


def _is_entered(entry: ClinicalEntry) -> bool:
    return entry.source.startswith(entries.ENTERED_BY)


def _restate(
    session: Session, who: str, entry: ClinicalEntry, studies: list[Study]
) -> ClinicalEntry:
    """The table's value stays on record, so that reading it again changes nothing."""
    columns = (it.name for it in ClinicalEntry.__table__.columns if not it.primary_key)
    session.add(again := ClinicalEntry(**{it: getattr(entry, it) for it in columns}))
    said = f"{entry.name} = {entry.value or 'nothing'} ({entry.source})"
    for study in (it for it in studies if fits(entry, it)):
        audit(session, who, "kept a correction", said, study)
    return again
