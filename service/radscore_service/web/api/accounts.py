"""Users and API tokens."""

from fastapi import APIRouter

from radscore_service.accounts import tokens, users
from radscore_service.web.access import AdministratorToken, TheSite
from radscore_service.web.api import bodies

router = APIRouter(tags=["accounts"])


@router.get("/users")
def list_users(site: TheSite, _: AdministratorToken) -> list[users.UserView]:
    """Everybody who has or had access."""
    return users.list_users(site)


@router.post("/users", status_code=201)
def add_user(site: TheSite, visitor: AdministratorToken, body: bodies.NewUser) -> bodies.Secret:
    """Gives the new user's one-time password."""
    return bodies.Secret(users.add_user(site, visitor.who, body.name, body.role))


@router.post("/users/{name}/reset")
def reset_password(site: TheSite, visitor: AdministratorToken, name: str) -> bodies.Secret:
    """Gives a one-time password. It logs the user out, and lifts a lock."""
    return bodies.Secret(users.reset_password(site, visitor.who, name))


@router.put("/users/{name}/role", status_code=204)
def set_role(site: TheSite, visitor: AdministratorToken, name: str, body: bodies.NewRole) -> None:
    """It holds at once, for sessions and tokens too."""
    users.set_role(site, visitor.who, name, body.role)


@router.put("/users/{name}/disabled", status_code=204)
def set_disabled(
    site: TheSite, visitor: AdministratorToken, name: str, body: bodies.Disabled
) -> None:
    """Disabling ends the user's sessions and tokens for good."""
    users.set_disabled(site, visitor.who, name, body.disabled)


@router.get("/tokens")
def list_tokens(site: TheSite, _: AdministratorToken) -> list[tokens.TokenView]:
    """Without their secrets."""
    return tokens.list_tokens(site)


@router.post("/tokens", status_code=201)
def create_token(
    site: TheSite, visitor: AdministratorToken, body: bodies.NewToken
) -> bodies.Secret:
    """Gives a token that acts for a user, in at most that user's role."""
    asked = (body.user, body.label, body.role, body.days)
    return bodies.Secret(tokens.create_token(site, visitor.who, *asked))


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(site: TheSite, visitor: AdministratorToken, token_id: int) -> None:
    """Ends a token at once."""
    tokens.revoke_token(site, visitor.who, token_id)
