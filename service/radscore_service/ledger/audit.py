"""The trail of who did what, and what went where."""

from sqlalchemy.orm import Session

from radscore_service.ledger.tables import AuditEntry, Study

SERVICE = "radscore"


def audit(
    session: Session, who: str, action: str, detail: str = "", study: Study | None = None
) -> None:
    """In the transaction of the change itself, so that neither exists without the other."""
    session.add(AuditEntry(who=who, action=action, detail=detail, study_id=study and study.id))
