"""Deletes old pixels. Contours, digests, clinical values and reports stay."""

import logging
import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore_service.ledger.audit import SERVICE, audit
from radscore_service.ledger.state import Kind, State
from radscore_service.ledger.tables import Chain, Received, Study
from radscore_service.site import Site

log = logging.getLogger(__name__)

EXPIRED = "It was kept for {days:g} days, and then its images were deleted. "


def purge(site: Site, now: float | None = None) -> int:
    """Gives the number of studies whose images went."""
    oldest = (now or time.time()) - site.config.retention_days * 86400
    busy = Study.chains.any(Chain.due_at.is_not(None) | Chain.picture_due_at.is_not(None))
    old = select(Study).where(Study.purged_at.is_(None), Study.changed_at < oldest)
    old = old.where(Study.last_image_at < oldest, Study.held.is_(False), ~busy)
    with site.ledger.read() as session:
        study_ids = list(session.scalars(old.with_only_columns(Study.id)))
    for study_id in study_ids:
        # The ledger lets go first: a crash then leaves spare files, never missing ones.
        with site.ledger.begin() as session:
            if study := session.scalar(old.where(Study.id == study_id)):
                _let_go(site, session, study)
        with site.ledger.begin() as session:
            if study := session.scalar(old.where(Study.id == study_id)):
                _delete_files(site, session, study)
    site.spool.discard_unreadable(oldest)
    if study_ids:
        log.info("Deleted the images of %d old studies.", len(study_ids))
    return len(study_ids)


def _let_go(site: Site, session: Session, study: Study) -> None:
    for image in session.scalars(select(Received).filter_by(study_id=study.id, is_contour=False)):
        image.file = None
    for errand in study.errands:
        errand.due_at = None
    for chain in study.chains:
        if chain.state == State.WAITING:
            expired = EXPIRED.format(days=site.config.retention_days)
            chain.state, chain.reason = State.EXPIRED, expired + chain.reason
        for document in (it for report in chain.reports for it in report.documents):
            if document.kind != Kind.SR and all(it.delivered_at for it in document.deliveries):
                document.compressed = b""


def _delete_files(site: Site, session: Session, study: Study) -> None:
    kept = set(session.scalars(select(Received.file).filter_by(study_id=study.id)))
    for path in site.spool.folder_of(study.id).glob("*"):
        if path.name not in kept:
            path.unlink()
    study.purged_at = time.time()
    audit(session, SERVICE, "deleted the images", study=study)
