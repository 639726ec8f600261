"""Adds users and changes them, for the command line and the console alike. Each is audited."""

import re
import time
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore_service.accounts import passwords
from radscore_service.accounts.roles import UserRole
from radscore_service.ledger.audit import SERVICE, audit
from radscore_service.ledger.tables import Attempt, Credential, User
from radscore_service.site import NotFound, Site

TEMPORARY_DAYS = 3
_NAME = re.compile(r"\w[\w.@-]{0,63}")


@dataclass(frozen=True)
class UserView:
    name: str
    role: UserRole
    disabled: bool
    # Until when the one-time password holds, if the user has not chosen one since.
    temporary_until: float | None
    logged_in_at: float | None


def plain_name(name: str) -> str:
    return name.strip().casefold()


def find_user(session: Session, name: str) -> User:
    if (user := session.scalar(select(User).filter_by(name=plain_name(name)))) is None:
        raise NotFound(f"There is no user '{name}'.")
    return user


def list_users(site: Site) -> list[UserView]:
    with site.ledger.read() as session:
        return [
            UserView(it.name, UserRole(it.role), it.disabled, it.temporary_until, it.logged_in_at)
            for it in session.scalars(select(User).order_by(User.name))
        ]


def add_user(site: Site, who: str, name: str, role: UserRole, *, temporary: bool = True) -> str:
    """Gives the user's password, which is random."""
    if not _NAME.fullmatch(name := plain_name(name)):
        raise Refusal("A name has up to 64 letters, digits, dots, hyphens and @, and no spaces.")
    password = passwords.random_password()
    user = User(name=name, role=role, password_hash=passwords.hashed(password))
    user.temporary_until = _end_of_temporary() if temporary else None
    with site.ledger.begin() as session:
        if name == SERVICE or session.scalar(select(User).filter_by(name=name)):
            raise Refusal(f"The name '{name}' is taken.")
        session.add(user)
        audit(session, who, "added a user", f"{name} as {role}")
    return password


def reset_password(site: Site, who: str, name: str) -> str:
    """Gives a one-time password. It logs the user out, and lifts a lock."""
    password = passwords.random_password()
    password_hash = passwords.hashed(password)
    with site.ledger.begin() as session:
        user = find_user(session, name)
        user.password_hash, user.temporary_until = password_hash, _end_of_temporary()
        session.execute(delete(Credential).filter_by(user_id=user.id, is_token=False))
        session.execute(delete(Attempt).filter_by(name_digest=passwords.digest(user.name)))
        audit(session, who, "reset a password", user.name)
    return password


def set_role(site: Site, who: str, name: str, role: UserRole) -> None:
    with site.ledger.begin() as session:
        user = find_user(session, name)
        if role != UserRole.ADMINISTRATOR:
            _keep_an_administrator(session, user)
        user.role = role
        audit(session, who, "changed a role", f"{user.name} to {role}")


def set_disabled(site: Site, who: str, name: str, disabled: bool) -> None:
    """Disabling ends the user's sessions and tokens for good."""
    with site.ledger.begin() as session:
        user = find_user(session, name)
        if disabled:
            _keep_an_administrator(session, user)
            session.execute(delete(Credential).filter_by(user_id=user.id))
        user.disabled = disabled
        audit(session, who, "disabled a user" if disabled else "enabled a user", user.name)


def _keep_an_administrator(session: Session, leaving: User) -> None:
    active = select(User).filter_by(role=UserRole.ADMINISTRATOR, disabled=False)
    if session.scalars(active).all() == [leaving]:
        raise Refusal(f"{leaving.name} is the only administrator. Make another one first.")


def _end_of_temporary() -> float:
    return time.time() + TEMPORARY_DAYS * 86400
