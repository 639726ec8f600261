"""Logging in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from radscore.errors import Refusal
from radscore_service.accounts import sessions
from radscore_service.accounts.users import list_users
from radscore_service.web.access import LoggedIn, TheSite, address_of, session_secret, set_session
from radscore_service.web.queries import Field
from radscore_service.web.render import go_to, page, status_for

router = APIRouter()
# A path of the console's, and never another site's address.
_OWN_PAGE = re.compile(r"(/[\w.+-]+)+", re.ASCII)


@router.get("/login")
def show(
    request: Request, site: TheSite, then: Annotated[str, Query(alias="next")] = ""
) -> Response:
    return page(request, "login", then=then, name="", no_users=not list_users(site))


@router.post("/login")
def log_in(
    request: Request, site: TheSite, name: Field = "", password: Field = "", then: Field = ""
) -> Response:
    try:
        secret = sessions.log_in(site, name, password, address_of(request))
    except Refusal as refusal:
        values = {"then": then, "name": name, "no_users": not list_users(site)}
        return page(request, "login", status_for(refusal), problem=str(refusal), **values)
    return set_session(request, go_to(then if _OWN_PAGE.fullmatch(then) else "/"), secret)


@router.post("/logout")
def log_out(request: Request, site: TheSite, visitor: LoggedIn) -> Response:
    sessions.log_out(site, visitor.name, session_secret(request))
    return set_session(request, go_to("/login?done=out"), None)
