"""Who is asking, and whether they may. Pages take a session, and the API takes only a token."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import FormData

from radscore_service.accounts.credentials import Visitor, visitor_with
from radscore_service.accounts.roles import UserRole
from radscore_service.service import Service
from radscore_service.site import Site

# Sent by a page that refreshes itself.
REFRESH_HEADER = "X-Radscore-Refresh"
_bearer = HTTPBearer(auto_error=False, description="From 'radscore users token', or the console.")


class MustLogIn(Exception):
    """The browser has no session."""


class MustChoosePassword(Exception):
    """The session was opened with a one-time password."""


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _site(request: Request) -> Site:
    return (await _service(request)).site


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0)


TheService = Annotated[Service, Depends(_service)]
TheSite = Annotated[Site, Depends(_site)]
TheForm = Annotated[FormData, Depends(_form)]


def session_secret(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def csrf_token(request: Request) -> str:
    return hmac.new(session_secret(request).encode(), b"form", "sha256").hexdigest()


def set_session(request: Request, response: Response, secret: str | None) -> Response:
    """None ends it."""
    response.set_cookie(
        _cookie_name(request),
        secret or "",
        max_age=None if secret else 0,
        secure=_secured(request),
        httponly=True,
        samesite="lax",
    )
    return response


def address_of(request: Request) -> str:
    return request.client.host[:64] if request.client else "unknown"


def _secured(request: Request) -> bool:
    web = request.app.state.service.site.config.web
    return bool(web.https or web.proxy)


def _cookie_name(request: Request) -> str:
    # The prefix keeps the hospital's other hosts from setting it.
    return "__Host-radscore" if _secured(request) else "radscore"


def _logged_in(request: Request, site: TheSite, form: TheForm) -> Visitor:
    active = REFRESH_HEADER not in request.headers
    visitor = visitor_with(site, session_secret(request), is_token=False, active=active)
    if visitor is None:
        raise MustLogIn
    request.state.visitor = visitor
    given = str(form.get("csrf", "")).encode()
    if request.method != "GET" and not hmac.compare_digest(given, csrf_token(request).encode()):
        raise HTTPException(403, "The form is from an earlier log-in. Load the page again.")
    return visitor


LoggedIn = Annotated[Visitor, Depends(_logged_in)]


def _allowed(visitor: Visitor, role: UserRole) -> Visitor:
    if not visitor.role.includes(role):
        raise HTTPException(403, f"This needs the role {role}, and yours is {visitor.role}.")
    return visitor


@dataclass(frozen=True)
class _SessionOf:
    role: UserRole

    async def __call__(self, visitor: LoggedIn) -> Visitor:
        if visitor.must_choose_password:
            raise MustChoosePassword
        return _allowed(visitor, self.role)


@dataclass(frozen=True)
class _TokenOf:
    role: UserRole

    def __call__(
        self, site: TheSite, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Visitor:
        if not (given and (visitor := visitor_with(site, given.credentials, is_token=True))):
            advice = "Send a valid API token, as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        return _allowed(visitor, self.role)


Reader = Annotated[Visitor, Depends(_SessionOf(UserRole.READER))]
Physicist = Annotated[Visitor, Depends(_SessionOf(UserRole.PHYSICIST))]
Administrator = Annotated[Visitor, Depends(_SessionOf(UserRole.ADMINISTRATOR))]
ReaderToken = Annotated[Visitor, Depends(_TokenOf(UserRole.READER))]
PhysicistToken = Annotated[Visitor, Depends(_TokenOf(UserRole.PHYSICIST))]
AdministratorToken = Annotated[Visitor, Depends(_TokenOf(UserRole.ADMINISTRATOR))]
