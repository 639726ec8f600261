"""Enters what the listener spooled in the ledger. Each step can be repeated after a crash."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.dicom.files import read_instance
from radscore.dicom.segments import MASK_CLASSES
from radscore.dicom.study import IMAGE_CLASSES
from radscore.errors import Refusal
from radscore.model.bundle import Model
from radscore.report.chain import new_uid
from radscore_service.ledger.database import Ledger
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Chain, Received, Study
from radscore_service.spool import Spool

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Arrival:
    path: Path
    study_uid: str
    patient_id: str
    is_image: bool
    digest: str
    time: float


@dataclass(frozen=True)
class Intake:
    spool: Spool
    ledger: Ledger
    model: Model
    quiet_seconds: float

    def catch_up(self) -> None:
        by_study: dict[str, list[_Arrival]] = {}
        for path in self.spool.incoming():
            try:
                if arrival := _read(path):
                    by_study.setdefault(arrival.study_uid, []).append(arrival)
                else:
                    path.unlink()
            except Exception as error:  # noqa: BLE001 - one object must never block the rest
                kind = "is unreadable" if isinstance(error, Refusal) else f"raised {type(error)}"
                log.warning(
                    "%s %s, and is kept in the spool's 'unreadable' folder.", path.name, kind
                )
                self.spool.set_aside(path)
        for arrivals in by_study.values():
            with self.ledger.begin() as session:
                study_id, kept = self._record(session, arrivals)
            self.spool.file_under(study_id, kept)
            for repeat in {arrival.path for arrival in arrivals} - kept:
                repeat.unlink()

    def _record(self, session: Session, arrivals: list[_Arrival]) -> tuple[int, set[Path]]:
        study = session.scalar(select(Study).filter_by(uid=arrivals[0].study_uid))
        if study is None:
            session.add(
                study := Study(uid=arrivals[0].study_uid, patient_id=arrivals[0].patient_id)
            )
            session.flush()
        known = select(Received.digest, Received.file).filter_by(study_id=study.id)
        files = dict(session.execute(known).tuples().all())
        recorded = set(files.values())
        kept = [it for it in arrivals if files.setdefault(it.digest, it.path.name) == it.path.name]
        session.add_all(
            Received(study_id=study.id, file=it.path.name, digest=it.digest, received_at=it.time)
            for it in kept
            if it.path.name not in recorded
        )
        # A sender that starts a series again is still sending, though the first images are known.
        study.last_image_at = max([study.last_image_at, *(a.time for a in arrivals if a.is_image)])
        ready_at = study.last_image_at + self.quiet_seconds
        if kept:
            study.revision += 1
            study.changed_at = max(arrival.time for arrival in kept)
            self._start_chain(study)
        for chain in study.chains:
            if kept:
                chain.failures = 0
                if chain.state != State.HELD:
                    chain.state, chain.reason = State.RECEIVING, ""
            if kept or chain.state == State.RECEIVING:
                chain.due_at = ready_at
        return study.id, {arrival.path for arrival in kept}

    def _start_chain(self, study: Study) -> None:
        name = self.model.manifest.name
        if all(chain.model_name != name for chain in study.chains):
            chain = Chain(model_name=name, model_digest=self.model.digest, series_uid=new_uid())
            study.chains.append(chain)


def _read(path: Path) -> _Arrival | None:
    """None for an object that we have no use for, such as our own report coming back."""
    instance = read_instance(path)
    if instance.sop_class and instance.sop_class not in (*IMAGE_CLASSES, *MASK_CLASSES):
        return None
    if not (instance.sop_class and (study_uid := instance.fields.text("StudyInstanceUID"))):
        raise Refusal("no SOP class or study")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    is_image = instance.sop_class in IMAGE_CLASSES
    patient_id = instance.fields.text("PatientID")
    return _Arrival(path, study_uid, patient_id, is_image, digest, path.stat().st_mtime)
