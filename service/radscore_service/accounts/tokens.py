"""API tokens, with which a program acts for a user."""

from dataclasses import dataclass

from sqlalchemy import select

from radscore.errors import Refusal
from radscore.text import printable
from radscore_service.accounts.credentials import issue
from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.users import find_user
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import Credential
from radscore_service.site import NotFound, Site

DEFAULT_DAYS, MOST_DAYS = 365, 3650
MAX_LABEL = 64


@dataclass(frozen=True)
class TokenView:
    id: int
    user: str
    label: str
    role: UserRole
    expires_at: float
    used_at: float | None


def list_tokens(site: Site, owner: str | None = None) -> list[TokenView]:
    with site.ledger.read() as session:
        rows = session.scalars(select(Credential).filter_by(is_token=True).order_by(Credential.id))
        return [
            TokenView(it.id, it.user.name, it.label, UserRole(it.role), it.expires_at, it.used_at)
            for it in rows
            if owner in (None, it.user.name)
        ]


def create_token(
    site: Site,
    who: str,
    name: str,
    label: str,
    role: UserRole = UserRole.READER,
    days: int = DEFAULT_DAYS,
) -> str:
    """Gives the token, which cannot be shown again."""
    if not 0 < len(label := printable(label)) <= MAX_LABEL:
        raise Refusal(f"Say what the token is for, in at most {MAX_LABEL} characters.")
    if not 0 < days <= MOST_DAYS:
        raise Refusal(f"A token lasts from 1 to {MOST_DAYS} days.")
    with site.ledger.begin() as session:
        if (user := find_user(session, name)).disabled:
            raise Refusal(f"{user.name} is disabled.")
        if not UserRole(user.role).includes(role):
            raise Refusal(f"{user.name} is a {user.role}, and a token can do no more than that.")
        row, secret = issue(session, user, role, days * 86400, label)
        audit(session, who, "made a token", f"{row.id} ({label}) for {user.name} as {role}")
    return secret


def revoke_token(site: Site, who: str, token_id: int, owner: str | None = None) -> None:
    """With an owner, only one of that user's."""
    with site.ledger.begin() as session:
        rows = {it.id: it for it in session.scalars(select(Credential).filter_by(is_token=True))}
        if (row := rows.get(token_id)) is None or owner not in (None, row.user.name):
            raise NotFound(f"There is no token {token_id}.")
        session.delete(row)
        audit(session, who, "revoked a token", f"{row.id} ({row.label}) of {row.user.name}")
