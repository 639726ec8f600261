"""What the ledger says about studies, for the command line and the console alike."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import distinct, func, or_, select
from sqlalchemy.orm import Session, selectinload

from radscore.model.clinical import name_key
from radscore_service.clinical.entries import entries_for, values_for
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import AuditEntry, Chain, Document, Received, Report, Study
from radscore_service.site import NotFound, Site
from radscore_service.studies.identity import HELD_REASON

NOT_ROUTED = "not routed"
STATES = (*State, NOT_ROUTED)
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Line:
    """A study under one model, or under none."""

    study_id: int
    patient_id: str
    patient_name: str
    accession: str
    date: str
    description: str
    changed_at: float
    model: str
    state: str
    # The newest report's result, or why there is none.
    summary: str
    undelivered: int


@dataclass(frozen=True)
class DeliveryView:
    kind: str
    destination: str
    delivered_at: float | None
    attempts: int
    error: str


@dataclass(frozen=True)
class ReportView:
    id: int
    number: int
    model: str
    state: str
    summary: str
    created_at: float
    deliveries: list[DeliveryView]


@dataclass(frozen=True)
class InputView:
    """A clinical value that a model takes. One that the headers state needs no entry."""

    name: str
    unit: str | None
    levels: tuple[str, ...]
    value: str | float | None
    source: str


@dataclass(frozen=True)
class ChainView:
    model: str
    version: str
    shadow: bool
    patient_id: str
    state: str
    reason: str
    due_at: float | None
    inputs: list[InputView]
    results: list[dict[str, Any]]
    survey: dict[str, Any]
    reports: list[ReportView]


@dataclass(frozen=True)
class SeriesView:
    uid: str
    number: str
    modality: str
    description: str
    sender: str
    objects: int
    # Each contour file's UID.
    contours: list[str]


@dataclass(frozen=True)
class IdentityView:
    id: int
    patient_id: str
    issuer: str
    birth_date: str
    name: str
    standing: str


@dataclass(frozen=True)
class Event:
    at: float
    who: str
    action: str
    detail: str
    study_id: int | None


@dataclass(frozen=True)
class StudyView:
    id: int
    uid: str
    patient_id: str
    patient_name: str
    accession: str
    date: str
    description: str
    held: bool
    images_deleted_at: float | None
    identities: list[IdentityView]
    series: list[SeriesView]
    ignored: list[str]
    # What is still to be asked of the archive or a contouring node, and how that went.
    errands: list[str]
    chains: list[ChainView]
    history: list[Event]


def find_study(session: Session, study_id: int) -> Study:
    if not (0 < study_id <= _LARGEST_ID and (study := session.get(Study, study_id))):
        raise NotFound(f"There is no study {study_id}.")
    return study


def worklist(
    site: Site, search: str = "", state: str | None = None, limit: int = 50, offset: int = 0
) -> list[Line]:
    """The studies that changed last. `search` finds part of an ID, name or accession number."""
    query = select(Study).order_by(Study.changed_at.desc()).limit(limit).offset(offset)
    for word in search.replace("^", " ").split()[:8]:
        columns = (Study.patient_id, Study.patient_name, Study.accession)
        parts = (column.contains(word, autoescape=True) for column in columns)
        query = query.where(or_(*parts, Study.uid == word))
    live = Chain.shadow.is_(False)
    if state == NOT_ROUTED:
        query = query.where(~Study.chains.any(live))
    elif state:
        query = query.where(Study.id.in_(select(Chain.study_id).where(live, Chain.state == state)))
    with site.ledger.read() as session:
        studies = session.scalars(query.options(_WITH_DELIVERIES))
        lines = [line for study in studies for line in _lines(study)]
    return [line for line in lines if state in (None, "", line.state)]


def study_view(site: Site, study_id: int) -> StudyView:
    with site.ledger.read() as session:
        study = find_study(session, study_id)
        return StudyView(
            *(study.id, study.uid, study.patient_id, study.patient_name, study.accession),
            *(study.date, study.description, study.held, study.purged_at),
            identities=[
                IdentityView(it.id, it.patient_id, it.issuer, it.birth_date, it.name, it.standing)
                for it in study.identities
            ],
            series=_series(session, study),
            ignored=study.ignored,
            errands=[f"{it.purpose}: {it.error or 'due'}" for it in study.errands if it.due_at],
            chains=[_chain(site, session, chain) for chain in study.chains],
            history=_events(session, study_id, None, 0)[::-1],
        )


def audit_trail(site: Site, limit: int = 100, offset: int = 0) -> list[Event]:
    """Newest first."""
    with site.ledger.read() as session:
        return _events(session, None, limit, offset)


_WITH_DELIVERIES = (
    selectinload(Study.chains)
    .selectinload(Chain.reports)
    .selectinload(Report.documents)
    .selectinload(Document.deliveries)
)


def _lines(study: Study) -> list[Line]:
    about = (study.id, study.patient_id, study.patient_name, study.accession, study.date)
    lines = []
    for chain in (it for it in study.chains if not it.shadow):
        head = chain.reports[-1] if chain.reports else None
        summary = head.summary if head and head.state == chain.state else chain.reason
        sent = [it for report in chain.reports for it in _report(report).deliveries]
        status = (str(chain.model), chain.state, summary, sum(not it.delivered_at for it in sent))
        lines.append(Line(*about, study.description, study.changed_at, *status))
    why = HELD_REASON if study.held else "No route leads it to a live model."
    return lines or [Line(*about, study.description, study.changed_at, "", NOT_ROUTED, why, 0)]


def _series(session: Session, study: Study) -> list[SeriesView]:
    own = Received.study_id == study.id
    counts = select(Received.series_id, func.count(distinct(Received.sop_instance_uid))).where(own)
    objects = dict(session.execute(counts.group_by(Received.series_id)).all())
    files = select(Received.series_id, Received.sop_instance_uid).where(own, Received.is_contour)
    contours = session.execute(files.distinct()).all()
    return [
        SeriesView(
            *(it.uid, it.number, it.modality, it.description, it.sender),
            objects=objects.get(it.id, 0),
            contours=[uid for series_id, uid in contours if series_id == it.id],
        )
        for it in study.series
    ]


def _chain(site: Site, session: Session, chain: Chain) -> ChainView:
    wanted = [
        it for it in site.bundles.open(chain.model.digest).manifest.clinical if not it.from_mask
    ]
    values, entries = values_for(session, chain.study, wanted), entries_for(session, chain.study)
    inputs = []
    for it in wanted:
        given, entry = values.get(it.name), entries.get(name_key(it.name))
        unfit = f"'{entry.value}' does not fit this model" if entry and entry.value else ""
        value, source = (given.value, given.source) if given else (None, unfit)
        inputs.append(InputView(it.name, it.unit, it.levels, value, source))
    return ChainView(
        *(chain.model.name, chain.model.version, chain.shadow, chain.identity.patient_id),
        state=chain.state,
        reason=chain.reason,
        due_at=chain.due_at,
        inputs=inputs,
        results=chain.results,
        survey=chain.survey,
        reports=[_report(it) for it in chain.reports],
    )


def _report(report: Report) -> ReportView:
    deliveries = [
        DeliveryView(document.kind, it.destination, it.delivered_at, it.attempts, it.error)
        for document in report.documents
        for it in document.deliveries
    ]
    about = (report.id, report.number, str(report.model), report.state, report.summary)
    return ReportView(*about, report.created_at, deliveries)


def _events(session: Session, study_id: int | None, limit: int | None, offset: int) -> list[Event]:
    query = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(limit).offset(offset)
    entries = session.scalars(query.filter_by(study_id=study_id) if study_id else query)
    return [Event(it.at, it.who, it.action, it.detail, it.study_id) for it in entries]
