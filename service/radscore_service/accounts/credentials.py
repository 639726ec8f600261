"""Issues the secrets that stand for a user, and tells whose one is."""

import secrets
import time
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from radscore_service.accounts.passwords import digest
from radscore_service.accounts.roles import UserRole
from radscore_service.ledger.tables import Credential, User
from radscore_service.site import Site

IDLE_SECONDS = 3600
# Use is noted this seldom, since every note waits for the disk.
_NOTED_EVERY_SECONDS = 60


@dataclass(frozen=True)
class Visitor:
    name: str
    role: UserRole
    # For the audit trail and for reports.
    who: str
    must_choose_password: bool


def issue(
    session: Session, user: User, role: UserRole, seconds: float, label: str = ""
) -> tuple[Credential, str]:
    """With a label it is an API token, and without one a browser's session."""
    secret, now = f"radscore_{secrets.token_urlsafe(32)}", time.time()
    row = Credential(user=user, digest=digest(secret), role=role, expires_at=now + seconds)
    row.is_token, row.label, row.used_at = bool(label), label, None if label else now
    session.add(row)
    session.flush()
    return row, secret


def visitor_with(site: Site, secret: str, *, is_token: bool, active: bool = True) -> Visitor | None:
    """`active` is false where a page refreshes itself, which must not keep a session alive."""
    now, query = time.time(), select(Credential).filter_by(digest=digest(secret), is_token=is_token)
    with site.ledger.read() as session:
        row = session.scalar(query)
    if row is None or row.user.disabled or now >= row.expires_at:
        return None
    idle = now - (row.used_at or 0)
    if not is_token and idle > IDLE_SECONDS:
        return None
    if active and idle > _NOTED_EVERY_SECONDS:
        with site.ledger.begin() as session:
            session.execute(update(Credential).filter_by(id=row.id).values(used_at=now))
    name, own = row.user.name, UserRole(row.user.role)
    return Visitor(
        name,
        role=UserRole(row.role) if own.includes(row.role) else own,
        who=f"{name} via {row.label}" if is_token else name,
        must_choose_password=not is_token and row.user.temporary_until is not None,
    )
