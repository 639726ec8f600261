"""Logging in and out, with a limit on wrong passwords."""

import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore_service.accounts import passwords
from radscore_service.accounts.credentials import issue
from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.users import find_user, plain_name
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import Attempt, Credential, User
from radscore_service.site import Site

SESSION_SECONDS = 12 * 3600
WINDOW_MINUTES = 15
# Wrong passwords in that time. One workstation alone cannot lock a user out of the others.
PER_NAME_AND_ADDRESS, PER_NAME, PER_ADDRESS = 5, 20, 50


class WrongPassword(Refusal):
    def __init__(self) -> None:
        super().__init__("The name or the password is wrong.")


class TooManyAttempts(Refusal):
    """Even the right password is refused for a while."""


def log_in(site: Site, name: str, password: str, address: str) -> str:
    """Gives the new session's secret."""
    verified = _verify(site, name, password, address)
    with site.ledger.begin() as session:
        user = _still(session, verified)
        user.logged_in_at = time.time()
        audit(session, user.name, "logged in", f"from {address}")
        return _start_session(session, user)


def log_out(site: Site, name: str, secret: str) -> None:
    with site.ledger.begin() as session:
        session.execute(delete(Credential).filter_by(digest=passwords.digest(secret)))
        audit(session, name, "logged out")


def change_password(site: Site, name: str, old: str, new: str, address: str) -> str:
    """Ends all of the user's sessions, and gives a new one's secret."""
    passwords.refuse_weak(new.strip(), name)
    if new.strip() == old.strip():
        raise Refusal("The new password is the same as the old one.")
    try:
        verified = _verify(site, name, old, address)
    except WrongPassword:
        raise Refusal("The current password is wrong.") from None
    password_hash = passwords.hashed(new)
    with site.ledger.begin() as session:
        user = _still(session, verified)
        user.password_hash, user.temporary_until = password_hash, None
        session.execute(delete(Credential).filter_by(user_id=user.id, is_token=False))
        audit(session, user.name, "changed their password")
        return _start_session(session, user)


def _verify(site: Site, name: str, password: str, address: str) -> User:
    name = plain_name(name)
    attempt = Attempt(name_digest=passwords.digest(name), address=address)
    # Counted before it is judged, so that guesses that come all at once count too.
    with site.ledger.begin() as session:
        _admit(session, attempt)
        user = session.scalar(select(User).filter_by(name=name))
    right = passwords.matches(user.password_hash if user else None, password)
    with site.ledger.begin() as session:
        if user and right and not user.disabled:
            own = delete(Attempt).filter_by(name_digest=attempt.name_digest, address=address)
            session.execute(own)
            return user
        audit(session, user.name if user else "nobody known", "failed to log in", f"from {address}")
    raise WrongPassword


def _admit(session: Session, new: Attempt) -> None:
    session.execute(delete(Attempt).where(Attempt.at < time.time() - WINDOW_MINUTES * 60))
    by_name = set(session.scalars(select(Attempt.id).filter_by(name_digest=new.name_digest)))
    by_address = set(session.scalars(select(Attempt.id).filter_by(address=new.address)))
    if (
        len(by_name & by_address) >= PER_NAME_AND_ADDRESS
        or len(by_name) >= PER_NAME
        or len(by_address) >= PER_ADDRESS
    ):
        raise TooManyAttempts(f"Too many wrong passwords. Try again in {WINDOW_MINUTES} minutes.")
    session.add(new)


def _still(session: Session, verified: User) -> User:
    """The user may have been reset or disabled while the password was being checked."""
    user = find_user(session, verified.name)
    if user.disabled or user.password_hash != verified.password_hash:
        raise WrongPassword
    if user.temporary_until and user.temporary_until < time.time():
        raise Refusal("That one-time password has expired. Ask an administrator for another.")
    return user


def _start_session(session: Session, user: User) -> str:
    over = delete(Credential).filter_by(is_token=False).where(Credential.expires_at < time.time())
    session.execute(over)
    # No limit of its own: it follows the user's role.
    return issue(session, user, UserRole.ADMINISTRATOR, SESSION_SECONDS)[1]
