"""One's own password and tokens and, for an administrator, everybody's."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from radscore.errors import Refusal
from radscore_service.accounts import passwords, sessions, tokens, users
from radscore_service.accounts.roles import UserRole
from radscore_service.site import Site
from radscore_service.web.access import (
    Administrator,
    LoggedIn,
    Reader,
    TheSite,
    address_of,
    set_session,
)
from radscore_service.web.queries import Field
from radscore_service.web.render import attempt, go_to, page, status_for

router = APIRouter()
RoleField = Annotated[UserRole, Form()]


@router.get("/account")
def account(request: Request, site: TheSite, _: LoggedIn) -> Response:
    return _account(request, site)


@router.post("/account/password")
def change_password(
    request: Request,
    site: TheSite,
    visitor: LoggedIn,
    old: Field = "",
    new: Field = "",
    again: Field = "",
) -> Response:
    if new != again:
        return _account(request, site, 422, "The two new passwords differ.")
    try:
        secret = sessions.change_password(site, visitor.name, old, new, address_of(request))
    except Refusal as refusal:
        return _account(request, site, status_for(refusal), str(refusal))
    return set_session(request, go_to("/?done=password"), secret)


@router.post("/account/tokens")
def create_token(
    request: Request,
    site: TheSite,
    visitor: Reader,
    label: Field = "",
    role: RoleField = UserRole.READER,
    days: Annotated[int, Form()] = tokens.DEFAULT_DAYS,
) -> Response:
    try:
        secret = tokens.create_token(site, visitor.who, visitor.name, label, role, days)
    except Refusal as refusal:
        return _account(request, site, status_for(refusal), str(refusal))
    return _account(request, site, secret=secret)


@router.post("/account/tokens/{token_id}/revoke")
def revoke_own(request: Request, site: TheSite, visitor: Reader, token_id: int) -> Response:
    change = partial(tokens.revoke_token, site, visitor.who, token_id, visitor.name)
    return attempt(change, "/account?done=saved", partial(_account, request, site))


@router.get("/users")
def everybody(request: Request, site: TheSite, _: Administrator) -> Response:
    return _users(request, site)


@router.post("/users")
def add(
    request: Request,
    site: TheSite,
    visitor: Administrator,
    name: Field = "",
    role: RoleField = UserRole.READER,
) -> Response:
    try:
        password = users.add_user(site, visitor.who, name, role)
    except Refusal as refusal:
        return _users(request, site, status_for(refusal), str(refusal))
    return _users(request, site, issued=(users.plain_name(name), password))


@router.post("/users/{name}/reset")
def reset(request: Request, site: TheSite, visitor: Administrator, name: str) -> Response:
    return _users(request, site, issued=(name, users.reset_password(site, visitor.who, name)))


@router.post("/users/{name}/role")
def set_role(
    request: Request, site: TheSite, visitor: Administrator, name: str, role: RoleField
) -> Response:
    change = partial(users.set_role, site, visitor.who, name, role)
    return attempt(change, "/users?done=saved", partial(_users, request, site))


@router.post("/users/{name}/disabled")
def set_disabled(
    request: Request,
    site: TheSite,
    visitor: Administrator,
    name: str,
    disabled: Annotated[bool, Form()],
) -> Response:
    change = partial(users.set_disabled, site, visitor.who, name, disabled)
    return attempt(change, "/users?done=saved", partial(_users, request, site))


@router.post("/users/tokens/{token_id}/revoke")
def revoke(request: Request, site: TheSite, visitor: Administrator, token_id: int) -> Response:
    change = partial(tokens.revoke_token, site, visitor.who, token_id)
    return attempt(change, "/users?done=saved", partial(_users, request, site))


def _account(
    request: Request,
    site: Site,
    status: int = 200,
    problem: str | None = None,
    secret: str | None = None,
) -> Response:
    return page(
        request,
        "account",
        status,
        tokens=tokens.list_tokens(site, request.state.visitor.name),
        shortest=passwords.SHORTEST,
        days=tokens.DEFAULT_DAYS,
        secret=secret,
        problem=problem,
    )


def _users(
    request: Request,
    site: Site,
    status: int = 200,
    problem: str | None = None,
    issued: tuple[str, str] | None = None,
) -> Response:
    return page(
        request,
        "users",
        status,
        users=users.list_users(site),
        tokens=tokens.list_tokens(site),
        issued=issued,
        days=users.TEMPORARY_DAYS,
        problem=problem,
    )
