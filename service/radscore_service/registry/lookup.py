"""Finds installed model versions in the ledger."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore_service.ledger.state import Role
from radscore_service.ledger.tables import ModelVersion
from radscore_service.site import NotFound


def find_version(session: Session, name: str, version: str | None) -> ModelVersion:
    """With no version: the live one, or else the newest."""
    known = session.scalars(select(ModelVersion).order_by(ModelVersion.id.desc())).all()
    own = [it for it in known if it.name == name and version in (None, it.version)]
    if not own:
        wanted = " ".join(filter(None, (name, version)))
        raise NotFound(
            f"'{wanted}' is not installed. There are: {', '.join(map(str, known)) or 'none'}."
        )
    return next((it for it in own if it.role == Role.LIVE), own[0])


def live_version(session: Session, name: str) -> ModelVersion | None:
    return session.scalar(select(ModelVersion).filter_by(name=name, role=Role.LIVE))


def models_in_use(session: Session) -> list[ModelVersion]:
    return list(session.scalars(select(ModelVersion).where(ModelVersion.role != Role.INSTALLED)))
