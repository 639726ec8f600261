"""What people do to a study, from the command line or the console. Each is audited."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore.model.clinical import ClinicalValue
from radscore.text import printable
from radscore_service.clinical import entries
from radscore_service.clinical.keys import StudyKey
from radscore_service.ledger.audit import audit
from radscore_service.ledger.state import Kind, Purpose
from radscore_service.ledger.tables import Chain, Delivery, ModelVersion, Received, Study
from radscore_service.registry.lookup import live_version
from radscore_service.site import NotFound, Site
from radscore_service.studies import changes, identity
from radscore_service.studies.deliveries import PENDING, destinations_of, hurry
from radscore_service.studies.identity import is_current
from radscore_service.studies.views import find_study

MAX_REASON = 500


def retry(site: Site, who: str, study_id: int) -> None:
    """Routes and scores the study again, asks the archive again, and ends its deliveries' pause."""
    with _changing(site, who, study_id, "retried") as (session, study):
        waiting = [
            delivery.id
            for chain in study.chains
            for report in chain.reports
            for document in report.documents
            for delivery in document.deliveries
        ]
        hurry(session, Delivery.id.in_(waiting))
        if site.config.archive and study.has_contour:
            changes.request(study, Purpose.FETCH)


def rescore(site: Site, who: str, study_id: int, model: str | None = None) -> None:
    """With the version that is live now. It also lifts a withdrawal."""
    with _changing(site, who, study_id, "asked for a rescore", model or "") as (session, study):
        for chain in _live_chains(study, model):
            if (live := live_version(session, chain.model.name)) is None:
                raise Refusal(f"No version of {chain.model.name} is live.")
            chain.model, chain.withdrawal = live, ""
        if site.config.archive:
            changes.request(study, Purpose.FETCH)


def withdraw(site: Site, who: str, study_id: int, reason: str, model: str | None = None) -> None:
    if not 0 < len(reason := printable(reason)) <= MAX_REASON:
        raise Refusal(f"Give the reason, in at most {MAX_REASON} characters. The report says it.")
    with _changing(site, who, study_id, "withdrew", reason) as (_, study):
        if not study.has_contour:
            raise Refusal("The study has no contour, and so no score to withdraw.")
        for chain in _live_chains(study, model):
            chain.withdrawal = f"{who} withdrew the score: {reason.rstrip('.')}."


def resend(site: Site, who: str, study_id: int, destination: str | None = None) -> None:
    """Sends every report again, in order, and the newest one's pictures."""
    if destination and destination not in site.config.destinations:
        raise NotFound(f"'{destination}' is not one of the configuration's destinations.")
    with site.ledger.begin() as session:
        study = find_study(session, study_id)
        documents = [
            document
            for chain in study.chains
            for report in chain.reports
            for document in report.documents
            if document.kind == Kind.SR or (report is chain.reports[-1] and document.compressed)
        ]
        if not documents:
            raise Refusal("The study has no report to send.")
        for document in documents:
            if destination:
                names = destinations_of(site.config, [destination], Kind(document.kind))
            else:
                names = list(dict.fromkeys(it.destination for it in document.deliveries))
            session.add_all(Delivery(document=document, destination=name) for name in names)
            # The order of the rows is the order of delivery.
            session.flush()
        audit(session, who, "asked for a resend", destination or "", study)


def abandon(site: Site, who: str, destination: str) -> int:
    """Gives up what waits for a destination that is no more. Gives the number of deliveries."""
    if destination in site.config.destinations:
        raise Refusal(f"'{destination}' is still configured. Remove it, and restart, first.")
    which = (PENDING, Delivery.destination == destination)
    with site.ledger.begin() as session:
        count = len(session.scalars(delete(Delivery).where(*which).returning(Delivery.id)).all())
        if not count:
            raise NotFound(f"Nothing waits for '{destination}'.")
        audit(session, who, "abandoned", f"{count} deliveries to '{destination}'")
    return count


def confirm_identity(site: Site, who: str, study_id: int, identity_id: int) -> None:
    """Objects of other patients stop counting, and those patients' scores are withdrawn."""
    with _changing(site, who, study_id, "confirmed an identity", str(identity_id)) as (_, study):
        if (chosen := next((it for it in study.identities if it.id == identity_id), None)) is None:
            raise NotFound(f"Study {study_id} has no identity {identity_id}.")
        identity.confirm(study, chosen)
        if site.config.archive and study.has_contour:
            changes.request(study, Purpose.FETCH)


def set_ignored(site: Site, who: str, study_id: int, uids: Collection[str]) -> None:
    """Rules out these series and contour files, and no others, to settle an ambiguity."""
    detail = ", ".join(uids) or "nothing"
    with _changing(site, who, study_id, "ruled out", detail) as (session, study):
        files = select(Received.sop_instance_uid).filter_by(study_id=study.id, is_contour=True)
        if unknown := set(uids) - {*session.scalars(files), *(it.uid for it in study.series)}:
            raise NotFound(f"Study {study_id} has no series or contour file {min(unknown)}.")
        study.ignored = sorted(set(uids))
        for chain in study.chains:
            chain.basis = ""


def give_values(
    site: Site, who: str, study: int | StudyKey, values: Mapping[str, ClinicalValue | None]
) -> int:
    """An empty value clears an earlier one. Gives the number of studies that they apply to."""
    with site.ledger.begin() as session:
        if isinstance(study, int):
            row = find_study(session, study)
            study = StudyKey(row.patient_id, row.uid)
        arrived = study.studies(session)
        own = [chain.model for found in arrived for chain in found.chains]
        # The study's own models say what a bare number's unit is.
        inputs = {**entries.inputs_of(site, session.scalars(select(ModelVersion)))}
        inputs |= entries.inputs_of(site, own)
        checked = [
            entries.check(inputs, *entries.split_unit(it, inputs), values[it]) for it in values
        ]
        if len({it.name for it in checked}) < len(checked):
            raise Refusal("A clinical value is given twice.")
        new = entries.new_entries(study, checked, entries.ENTERED_BY + who)
        entries.record(site, session, who, new, arrived)
        if not arrived:
            audit(session, who, "gave clinical values", "for a study that has not arrived")
    return len(arrived)


@contextmanager
def _changing(
    site: Site, who: str, study_id: int, action: str, detail: str = ""
) -> Iterator[tuple[Session, Study]]:
    with site.ledger.begin() as session:
        study = find_study(session, study_id)
        yield session, study
        audit(session, who, action, detail, study)
        changes.mark_changed(session, site.config, study)


def _live_chains(study: Study, model: str | None) -> list[Chain]:
    chains = [it for it in study.chains if not it.shadow and is_current(it)]
    if not (chains := [it for it in chains if model in (None, it.model.name)]):
        raise NotFound(f"Study {study.id} is not routed to {model or 'any model'}.")
    return chains
