"""How people and tables name a study, and which studies of the ledger that means."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session
from sqlalchemy.orm.interfaces import ORMOption

from radscore.errors import Refusal, naming
from radscore.grouping import group_by
from radscore.tables.table import Table
from radscore_service.ledger.tables import ClinicalEntry, Study

MAX_ROWS = 50_000
_KEYS_IN_A_QUERY = 500
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_KEY_COLUMNS = {
    "patient_id": ("patientid", "patient", "mrn"),
    "study_uid": ("studyuid", "studyinstanceuid"),
    "accession": ("accession", "accessionnumber", "accessionno"),
    "study_date": ("studydate",),
}


@dataclass(frozen=True)
class StudyKey:
    """A patient's study, as a person or a table names it. It need not have arrived."""

    patient_id: str
    study_uid: str = ""
    accession: str = ""
    # As YYYYMMDD.
    study_date: str = ""

    def __post_init__(self) -> None:
        if not (self.study_uid or (self.patient_id and (self.accession or self.study_date))):
            raise Refusal(
                "Name the patient's ID, and the study by its accession number, date or UID."
            )

    def studies(self, session: Session) -> list[Study]:
        return self.among(next(candidates(session, [self])))

    def among(self, near: Sequence[Study]) -> list[Study]:
        """Those that have arrived. Refuses a study that is known to be another patient's."""
        if found := [it for it in near if it.patient_id == self.patient_id and fits(self, it)]:
            return found
        for other in near:
            if other.patient_id != self.patient_id:
                value = other.uid if other.uid == self.study_uid else other.accession
                raise Refusal(
                    f"Study {value} is of patient '{other.patient_id}', not '{self.patient_id}'."
                )
        return []


def candidates(
    session: Session, keys: Sequence[StudyKey], *loading: ORMOption
) -> Iterator[list[Study]]:
    """For each key, the studies that share its patient's ID, its UID or its accession number."""
    for start in range(0, len(keys), _KEYS_IN_A_QUERY):
        some = keys[start : start + _KEYS_IN_A_QUERY]
        query = select(Study).where(
            Study.patient_id.in_({it.patient_id for it in some})
            | Study.uid.in_({it.study_uid for it in some} - {""})
            | Study.accession.in_({it.accession for it in some} - {""})
        )
        found = session.scalars(query.options(*loading)).all()
        by_patient = group_by(found, lambda it: it.patient_id)
        by_uid = group_by(found, lambda it: it.uid)
        by_accession = group_by((it for it in found if it.accession), lambda it: it.accession)
        for key in some:
            others = [*by_uid.get(key.study_uid, ()), *by_accession.get(key.accession, ())]
            yield list(dict.fromkeys([*by_patient.get(key.patient_id, ()), *others]))


def fits(key: StudyKey | ClinicalEntry, study: Study) -> bool:
    pairs = (
        (key.study_uid, study.uid),
        (key.accession, study.accession),
        (key.study_date, study.date),
    )
    return all(given.casefold() == known.casefold() for given, known in pairs if given)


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
        with naming(table.cell(row, columns["patient_id"])):
            if not cells["patient_id"][row]:
                raise Refusal("The patient's ID is missing.")
            if rounded := [it[row] for it in cells.values() if _ROUNDED.fullmatch(it[row])]:
                raise Refusal(
                    f"A spreadsheet has rounded '{rounded[0]}'. Format that column as text, and "
                    "fill it in again."
                )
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
