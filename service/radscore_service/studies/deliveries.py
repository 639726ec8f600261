"""Where a study's documents are to go, and when."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from radscore_service.config import DEFAULT_DESTINATION, SiteConfig
from radscore_service.ledger.state import Kind
from radscore_service.ledger.tables import Delivery

PENDING = Delivery.delivered_at.is_(None)


def destinations_of(config: SiteConfig, names: Sequence[str], kind: Kind) -> list[str]:
    """Those of the names, or of all destinations, that take this kind of object."""

    def takes(name: str) -> bool:
        if kind == Kind.SR or (settings := config.destinations.get(name)) is None:
            return kind != Kind.PDF
        return settings.pdf if kind == Kind.PDF else settings.picture

    return list(filter(takes, names or config.destinations or [DEFAULT_DESTINATION]))


def hurry(session: Session, *which: ColumnElement[bool]) -> None:
    """Ends the pause of deliveries that failed, as when an address may have been mended."""
    change = update(Delivery).where(PENDING, *which).values(due_at=time.time())
    session.execute(change, execution_options={"synchronize_session": False})
