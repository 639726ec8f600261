"""Reads the audit trail."""

from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from radscore_service.ledger.tables import (
    AuditEntry,
    Study,
)
from radscore_service.site import Site


@dataclass(frozen=True)
class Event:
    at: float
    who: str
    action: str
    detail: str
    study_id: int | None


def audit_trail(site: Site, limit: int = 100, offset: int = 0) -> list[Event]:
    """Newest first."""
    with site.ledger.read() as session:
        newest = select(AuditEntry).order_by(AuditEntry.id.desc())
        return _events(session, newest.limit(limit).offset(offset))


def history_of(session: Session, study: Study) -> list[Event]:
    """Oldest first."""
    return _events(session, select(AuditEntry).filter_by(study_id=study.id).order_by(AuditEntry.id))


def _events(session: Session, query: Select[AuditEntry]) -> list[Event]:
    return [
        Event(it.at, it.who, it.action, it.detail, it.study_id) for it in session.scalars(query)
    ]
