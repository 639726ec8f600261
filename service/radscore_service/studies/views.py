"""All that the ledger says about one study, for the command line and the console alike."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from radscore.text import name_key
from radscore_service.clinical.entries import entries_for, values_for
from radscore_service.ledger.state import Kind, State
from radscore_service.ledger.tables import (
    Chain,
    Document,
    Received,
    Report,
    Study,
)
from radscore_service.site import NotFound, Site
from radscore_service.studies.history import Event, history_of
from radscore_service.studies.identity import is_current

_LARGEST_ID = 2**63 - 1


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
            history=history_of(session, study),
        )


def document_of(site: Site, report_id: int, kind: Kind) -> bytes:
    """The DICOM file."""
    with site.ledger.read() as session:
        report = session.get(Report, report_id) if 0 < report_id <= _LARGEST_ID else None
        if not (report and (document := report.document(kind)) and (content := document.content)):
            raise NotFound(f"No {kind} is kept under the number {report_id}.")
        return content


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
    manifest = site.bundles.manifest_of(chain.model.digest)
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
        phantom=site.bundles.is_phantom(chain.model.digest),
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
