"""What the ledger says about studies, for the command line and the console alike."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, or_, select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore.model.clinical import name_key
from radscore.model.manifest import Manifest
from radscore_service.clinical.entries import entries_for, values_for
from radscore_service.ledger.state import Kind, State
from radscore_service.ledger.tables import (
    AuditEntry,
    Chain,
    Delivery,
    Document,
    Identity,
    ModelVersion,
    Received,
    Report,
    Study,
)
from radscore_service.scoring.plan import is_current
from radscore_service.site import NotFound, Site
from radscore_service.studies.identity import HELD_REASON

NOT_ROUTED = "not routed"
STATES = (*State, NOT_ROUTED)
NO_ROUTE = "No route leads it to a live model."
_LARGEST_ID = 2**63 - 1
_FEW = 5000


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
    # The model was trained on phantoms.
    phantom: bool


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
    has_picture: bool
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
    phantom: bool
    patient_id: str
    # False once the study has turned out to be another patient's.
    current: bool
    state: str
    reason: str
    due_at: float | None
    inputs: list[InputView]
    # Empty while they may be outdated, as when the study is being scored again.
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
    # By UID: when each contour file came, and the series' last object.
    arrived_at: dict[str, float]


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
    if state and state not in STATES:
        raise Refusal(f"The state is one of: {', '.join(STATES)}.")
    found = select(Study.id).where(*map(_mentions, _words(search))).correlate(None)
    with site.ledger.read() as session:
        if state:
            found = found.where(_in_state(session, state))
        found = found.order_by(Study.changed_at.desc()).limit(limit).offset(offset)
        rows = session.execute(_LINES.where(Study.id.in_(found))).all()
        shown = select(ModelVersion).where(ModelVersion.id.in_({it.model_id for it in rows}))
        models = {it.id: (str(it), _is_phantom(site, it)) for it in session.scalars(shown)}
    lines = []
    for *about, held, model_id, own_state, summary, undelivered in rows:
        model, phantom = models.get(model_id, ("", False))
        if model_id is None:
            own_state, summary = NOT_ROUTED, HELD_REASON if held else NO_ROUTE
        if not state or own_state == state:
            fields: list[Any] = [*about, model, own_state, summary, undelivered, phantom]
            lines.append(Line(*fields))
    return lines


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


def document_of(site: Site, report_id: int, kind: Kind) -> bytes:
    """The DICOM file."""
    with site.ledger.read() as session:
        report = session.get(Report, report_id) if 0 < report_id <= _LARGEST_ID else None
        if not (report and (document := report.document(kind)) and (content := document.content)):
            raise NotFound(f"No {kind} is kept under the number {report_id}.")
        return content


_LIVE = Chain.shadow.is_(False)
# The newest report's summary, unless the chain has moved on since.
_SUMMARY = (
    select(case((Report.state == Chain.state, Report.summary)))
    .where(Report.chain_id == Chain.id)
    .order_by(Report.number.desc())
    .limit(1)
)
_UNDELIVERED = (
    select(func.count() - func.count(Delivery.delivered_at))
    .join_from(Report, Document)
    .join(Delivery)
    .where(Report.chain_id == Chain.id)
)
# A chain stays with its patient when the study turns out to be another's.
_ANOTHERS = Identity.patient_id != Study.patient_id
_LINES: Select[*tuple[Any, ...]] = (
    select(
        Study.id,
        case((_ANOTHERS, Identity.patient_id), else_=Study.patient_id),
        case((_ANOTHERS, Identity.name), else_=Study.patient_name),
        *(Study.accession, Study.date),
        *(Study.description, Study.changed_at, Study.held, Chain.model_id, Chain.state),
        func.coalesce(_SUMMARY.scalar_subquery(), Chain.reason),
        _UNDELIVERED.scalar_subquery(),
    )
    .outerjoin_from(Study, Chain, (Chain.study_id == Study.id) & _LIVE)
    .outerjoin(Identity, Identity.id == Chain.identity_id)
    .order_by(Study.changed_at.desc(), Study.id.desc(), Chain.id)
)


def _words(search: str) -> list[str]:
    """A name is found as DICOM writes it, and as the console does."""
    return re.findall(r"[^\s^,\x00]+", search)[:8]


def _mentions(word: str) -> ColumnElement[bool]:
    # SQLite ignores the case of ASCII letters only.
    spellings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.title()}
    names = (Study.patient_name.contains(it, autoescape=True) for it in spellings)
    numbers = (it.contains(word, autoescape=True) for it in (Study.patient_id, Study.accession))
    with_uid = select(Study.id).filter_by(uid=word).correlate(None).scalar_subquery()
    return or_(*names, *numbers, Study.id == with_uid)


def _in_state(session: Session, state: str) -> ColumnElement[bool]:
    if state == NOT_ROUTED:
        return ~Study.chains.any(_LIVE)
    own = select(Chain.study_id).where(_LIVE, Chain.state == state)
    # A few are quickest sorted, and many are quickest met by going back in time.
    if session.scalar(own.offset(_FEW).limit(1)) is None:
        return Study.id.in_(own)
    return Study.chains.any(_LIVE & (Chain.state == state))


def _manifest(site: Site, model: ModelVersion) -> Manifest | None:
    """None for a damaged bundle, which is when people most need to see its studies."""
    try:
        return site.bundles.open(model.digest).manifest
    except Refusal:
        return None


def _is_phantom(site: Site, model: ModelVersion) -> bool:
    return bool((manifest := _manifest(site, model)) and manifest.phantom)


def _series(session: Session, study: Study) -> list[SeriesView]:
    first = func.min(Received.received_at)
    query = select(Received.series_id, Received.sop_instance_uid, Received.is_contour, first)
    query = query.filter_by(study_id=study.id).group_by(*query.selected_columns[:3]).order_by(first)
    by_series = defaultdict(list)
    for series_id, uid, is_contour, at in session.execute(query):
        by_series[series_id].append((uid, is_contour, at))
    views = []
    for it in study.series:
        own = by_series[it.id]
        contours = {uid: at for uid, is_contour, at in own if is_contour}
        about = (it.uid, it.number, it.modality, it.description, it.sender)
        arrived_at = ({it.uid: own[-1][2]} if own else {}) | contours
        views.append(SeriesView(*about, len(own), list(contours), arrived_at))
    return views


def _chain(site: Site, session: Session, chain: Chain) -> ChainView:
    manifest = _manifest(site, chain.model)
    wanted = [it for it in manifest.clinical if not it.from_mask] if manifest else []
    values, entries = values_for(session, chain.study, wanted), entries_for(session, chain.study)
    results = chain.results if _is_concluded(chain) else []
    used: dict[str, Any] = next((it["clinical"] for it in results if it["clinical"]), {})
    inputs = []
    for it in wanted:
        given, entry = values.get(it.name), entries.get(name_key(it.name))
        unfit = f"'{entry.value}' does not fit this model" if entry and entry.value else ""
        stated = (
            f"the images' headers give {used[it.name]}".removesuffix(".0")
            if it.name in used
            else ""
        )
        value, source = (given.value, given.source) if given else (None, unfit or stated)
        inputs.append(InputView(it.name, it.unit, it.levels, value, source))
    return ChainView(
        *(chain.model.name, chain.model.version, chain.shadow),
        phantom=_is_phantom(site, chain.model),
        patient_id=chain.identity.patient_id,
        current=is_current(chain),
        state=chain.state,
        reason=chain.reason,
        due_at=chain.due_at,
        inputs=inputs,
        results=results,
        survey=chain.survey,
        reports=[_report(session, it) for it in chain.reports],
    )


def _is_concluded(chain: Chain) -> bool:
    if chain.shadow:
        return chain.state in (State.SCORED, State.IMAGING_ONLY, State.NOT_SCORED)
    return bool(chain.reports) and chain.reports[-1].state == chain.state


def _report(session: Session, report: Report) -> ReportView:
    deliveries = [
        DeliveryView(document.kind, it.destination, it.delivered_at, it.attempts, it.error)
        for document in report.documents
        for it in document.deliveries
    ]
    about = (report.id, report.number, str(report.model), report.state, report.summary)
    kept = select(func.length(Document.compressed)).filter_by(
        report_id=report.id, kind=Kind.PICTURE
    )
    return ReportView(*about, report.created_at, bool(session.scalar(kept)), deliveries)


def _events(session: Session, study_id: int | None, limit: int | None, offset: int) -> list[Event]:
    query = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(limit).offset(offset)
    entries = session.scalars(query.filter_by(study_id=study_id) if study_id else query)
    return [Event(it.at, it.who, it.action, it.detail, it.study_id) for it in entries]
