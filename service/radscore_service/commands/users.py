"""The commands about who may use the console and the REST API."""

from cyclopts import App

from radscore.text import when
from radscore_service.accounts.roles import UserRole
from radscore_service.commands.common import HERE, Where, print_table, say, who

users = App(name="users", help="Say who may use the console and the REST API.")


@users.default
@users.command(name="list")
def list_users(*, where: Where = HERE) -> None:
    """List the users."""
    from radscore_service.accounts.users import list_users

    with where.open() as site:
        found = list_users(site)
    print_table(
        ("User", "Role", "Last log-in", ""),
        ((it.name, it.role, _day(it.logged_in_at), "disabled" * it.disabled) for it in found),
    )


@users.command
def add(name: str, /, *, role: UserRole = UserRole.READER, where: Where = HERE) -> None:
    """Add a user, and print a one-time password.

    Parameters
    ----------
    role
        A reader works on studies, a physicist also on models, an administrator also on users.
    """
    from radscore_service.accounts.users import add_user

    with where.open(create=bool(where.config)) as site:
        _say_password(name, add_user(site, who(), name, role))


@users.command
def reset(name: str, /, *, where: Where = HERE) -> None:
    """Print a new one-time password for a user, who is logged out and no longer locked."""
    from radscore_service.accounts.users import reset_password

    with where.open() as site:
        _say_password(name, reset_password(site, who(), name))


@users.command(name="role")
def change_role(name: str, role: UserRole, /, *, where: Where = HERE) -> None:
    """Change a user's role, at once."""
    from radscore_service.accounts.users import set_role

    with where.open() as site:
        set_role(site, who(), name, role)
    say(f"{name} now has the role {role}.")


@users.command
def disable(name: str, /, *, where: Where = HERE) -> None:
    """Shut a user out, and revoke their tokens."""
    from radscore_service.accounts.users import set_disabled

    with where.open() as site:
        set_disabled(site, who(), name, True)
    say(f"{name} is disabled.")


@users.command
def enable(name: str, /, *, where: Where = HERE) -> None:
    """Let a disabled user log in again."""
    from radscore_service.accounts.users import set_disabled

    with where.open() as site:
        set_disabled(site, who(), name, False)
    say(f"{name} is enabled.")


@users.command
def token(
    name: str,
    /,
    *,
    label: str,
    role: UserRole = UserRole.READER,
    days: int | None = None,
    where: Where = HERE,
) -> None:
    """Print a new API token that acts for a user. It is shown only this once.

    Parameters
    ----------
    label
        What it is for. The audit trail and reports say it.
    role
        At most the user's own.
    days
        How long it lasts; a year by default.
    """
    from radscore_service.accounts.tokens import DEFAULT_DAYS, create_token

    with where.open() as site:
        say(create_token(site, who(), name, label, role, DEFAULT_DAYS if days is None else days))


@users.command
def tokens(*, where: Where = HERE) -> None:
    """List the API tokens."""
    from radscore_service.accounts.tokens import list_tokens

    with where.open() as site:
        found = list_tokens(site)
    print_table(
        ("Token", "User", "For", "Role", "Expires", "Last used"),
        (
            (it.id, it.user, it.label, it.role, _day(it.expires_at), _day(it.used_at))
            for it in found
        ),
    )


@users.command
def revoke(token: int, /, *, where: Where = HERE) -> None:
    """End an API token, by the number that 'tokens' gives it."""
    from radscore_service.accounts.tokens import revoke_token

    with where.open() as site:
        revoke_token(site, who(), token)
    say(f"Token {token} is revoked.")


def _say_password(name: str, password: str) -> None:
    from radscore_service.accounts.users import TEMPORARY_DAYS

    say(f"The one-time password of {name}: {password}")
    say(f"Log in to the console with it within {TEMPORARY_DAYS} days, and choose another.")


def _day(moment: float | None) -> str:
    return when(moment)[:10] if moment else "never"
