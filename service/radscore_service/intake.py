"""Enters what the listener spooled in the ledger. Each step can be repeated after a crash."""

import errno
import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.files import Instance, read_instance
from radscore.dicom.mask_file import MaskFile
from radscore.dicom.segments import MASK_CLASSES
from radscore.dicom.study import IMAGE_CLASSES
from radscore.errors import Refusal
from radscore_service import routing
from radscore_service.ledger.audit import audit
from radscore_service.ledger.state import Purpose, State
from radscore_service.ledger.tables import Received, Series, Study
from radscore_service.site import Site
from radscore_service.studies import changes, identity
from radscore_service.tasks import loggable

log = logging.getLogger(__name__)

BATCH = 500
# Far more than a study has labels or series; a route on an attribute of each image would pass it.
MAX_FACTS = 2000
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@dataclass(frozen=True)
class _Arrival:
    path: Path
    time: float
    digest: str
    uid: str
    is_contour: bool
    claim: identity.Claim
    study: dict[str, str]
    series: dict[str, str]
    facts: dict[str, set[str]]


def catch_up(site: Site) -> bool:
    """Takes in every object that was acknowledged before the call. Says if there was any."""
    keywords = {keyword for route in site.config.routes for keyword in route.headers}
    waiting = site.spool.incoming()
    for start in range(0, len(waiting), BATCH):
        by_study = defaultdict(list)
        for path in waiting[start : start + BATCH]:
            with _or_set_aside(site, [path]):
                if arrival := _read(path, keywords):
                    by_study[arrival.study["uid"]].append(arrival)
                else:
                    path.unlink()
        if by_study:
            _take_in(site, by_study.values())
    return bool(waiting)


def _take_in(site: Site, studies: Iterable[list[_Arrival]]) -> None:
    recorded = []
    with site.ledger.begin() as session:
        for arrivals in studies:
            paths = {it.path for it in arrivals}
            with _or_set_aside(site, paths):
                with session.begin_nested():
                    study_id, kept = _record(site, session, arrivals)
                recorded.append((study_id, kept, paths - kept))
    for study_id, kept, repeats in recorded:
        site.spool.file_under(study_id, kept)
        for repeat in repeats:
            repeat.unlink()


@contextmanager
def _or_set_aside(site: Site, paths: Iterable[Path]) -> Iterator[None]:
    """One object must never block the rest, nor be given up for a shortage that will pass."""
    try:
        yield
    except (MemoryError, OperationalError):
        raise
    except Exception as error:  # noqa: BLE001 - whatever it is, it stays with these objects
        # A refusal to read may stand for one of the system's errors.
        cause = error.__context__ if isinstance(error, Refusal) else error
        if isinstance(cause, OSError) and cause.errno in _SHORTAGES:
            raise cause from None
        kind = "is unreadable" if isinstance(error, Refusal) else f"raised {loggable(error)}"
        for path in paths:
            log.warning("%s %s, and is kept in the spool's 'unreadable'.", path.name, kind)
            site.spool.set_aside(path)


def _record(site: Site, session: Session, arrivals: list[_Arrival]) -> tuple[int, set[Path]]:
    study = session.scalar(select(Study).filter_by(uid=arrivals[0].study["uid"]))
    if study is None:
        session.add(study := Study(**arrivals[0].study))
        session.flush()
    known = select(Received).where(
        Received.study_id == study.id, Received.digest.in_([it.digest for it in arrivals])
    )
    rows = {row.digest: row for row in session.scalars(known)}
    folder, names = site.spool.folder_of(study.id), {it.path.name for it in arrivals}
    for row in rows.values():
        # Sending an object again makes good its loss.
        if row.file and not (row.file in names or (folder / row.file).exists()):
            row.file = None
    new = []
    for arrival in arrivals:
        if arrival.digest not in rows:
            rows[arrival.digest] = _new_row(session, study, arrival)
        if rows[arrival.digest].file is None:
            rows[arrival.digest].file = arrival.path.name
            new.append(arrival)
    session.add_all(rows.values())
    # A sender that starts a series again is still sending, though the first images are known.
    study.last_image_at = max(
        [study.last_image_at, *(a.time for a in arrivals if not a.is_contour)]
    )
    # Known objects that are sent to another AE title ask for that title's route.
    if _learn_facts(study, arrivals) or new:
        _note_change(site, session, study, new)
    for chain in study.chains:
        if chain.state == State.RECEIVING:
            chain.due_at = changes.ready_at(site.config, study)
    return study.id, {it.path for it in arrivals if rows[it.digest].file == it.path.name}


def _new_row(session: Session, study: Study, arrival: _Arrival) -> Received:
    series = next((it for it in study.series if it.uid == arrival.series["uid"]), None)
    if series is None:
        study.series.append(series := Series(**arrival.series))
        what = f'{series.modality} series {series.number} "{series.description}"'
        audit(session, series.sender, "sent", what, study)
    claimed = identity.find_or_add(study, arrival.claim)
    identity.note_new_object(study, claimed)
    if series.id is None or claimed.id is None:
        session.flush()
    return Received(
        study_id=study.id,
        series_id=series.id,
        identity_id=claimed.id,
        sop_instance_uid=arrival.uid,
        is_contour=arrival.is_contour,
        digest=arrival.digest,
        received_at=arrival.time,
    )


def _note_change(site: Site, session: Session, study: Study, new: list[_Arrival]) -> None:
    contoured = any(it.is_contour for it in new)
    study.has_contour |= contoured
    for arrival in new:
        study.purged_at = None
        for name, value in arrival.study.items():
            if value and not (arrival.is_contour and getattr(study, name)):
                setattr(study, name, value)
    was_routed = bool(study.chains)
    changes.mark_changed(session, site.config, study)
    if site.config.archive and study.chains and study.has_contour and (contoured or not was_routed):
        changes.request(study, Purpose.FETCH)


def _learn_facts(study: Study, arrivals: list[_Arrival]) -> bool:
    facts = {name: set(values) for name, values in study.facts.items()}
    for arrival in arrivals:
        for name, values in arrival.facts.items():
            if len(facts.setdefault(name, set())) < MAX_FACTS:
                facts[name] |= values - {""}
    before, study.facts = study.facts, {name: sorted(values) for name, values in facts.items()}
    return study.facts != before


def _read(path: Path, keywords: set[str]) -> _Arrival | None:
    """None for an object that we have no use for, such as our own report coming back."""
    instance = read_instance(path)
    text = instance.fields.text
    if instance.sop_class and instance.sop_class not in (*IMAGE_CLASSES, *MASK_CLASSES):
        return None
    if not (instance.sop_class and text("StudyInstanceUID")):
        raise Refusal("no SOP class or study")
    is_contour = instance.sop_class in MASK_CLASSES
    sender = instance.meta.text("SendingApplicationEntityTitle")
    facts = {keyword: {text(keyword), *text(keyword).split("\\")} for keyword in keywords}
    facts[routing.CALLING] = {sender}
    facts[routing.CALLED] = {instance.meta.text("ReceivingApplicationEntityTitle")}
    if is_contour:
        mask = MaskFile(instance)
        facts[routing.LABELS] = set(mask.labels)
        with suppress(Damaged):
            facts[routing.CITED] = set(mask.cited_series)
    return _Arrival(
        path,
        path.stat().st_mtime,
        _digest(instance),
        instance.uid,
        is_contour,
        _claim_of(instance.fields, is_contour),
        study={
            "uid": text("StudyInstanceUID"),
            "accession": text("AccessionNumber"),
            "date": text("StudyDate"),
            "description": text("StudyDescription"),
        },
        series={
            "uid": text("SeriesInstanceUID"),
            "number": text("SeriesNumber"),
            "modality": text("Modality"),
            "description": text("SeriesDescription") or text("StructureSetLabel"),
            "sender": sender,
        },
        facts=facts,
    )


def _claim_of(fields: Fields, is_contour: bool) -> identity.Claim:
    name = "" if is_contour else fields.text("PatientName").rstrip("^= ")
    text = fields.text
    return text("PatientID"), text("IssuerOfPatientID"), text("PatientBirthDate"), name


def _digest(instance: Instance) -> str:
    """Leaves out the file's meta information, which says who sent it."""
    with instance.path.open("rb") as file:
        file.seek(instance.start)
        return hashlib.file_digest(file, "sha256").hexdigest()
