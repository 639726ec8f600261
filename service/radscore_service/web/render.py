"""Fills the templates, which escape everything that they are given."""

import time
from collections.abc import Callable
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from radscore.errors import Refusal
from radscore.model.clinical import ClinicalValue, spoken
from radscore.report.assessment import PHANTOM_MODEL, RESEARCH_USE
from radscore.text import dashed, spellings_of, when
from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.sessions import TooManyAttempts, WrongPassword
from radscore_service.site import NotFound
from radscore_service.web.access import csrf_token

# What a page says after a change. An address only picks one, so a link cannot put words on a page.
_DONE = {
    "saved": "Saved.",
    "taken-up": "Done. This page follows what comes of it.",
    "unchanged": "Nothing was changed.",
    "password": "Your password is changed, and your other sessions are ended.",
    "out": "You are logged out.",
    "nothing": "Your session had ended, so nothing was changed. Log in and try again.",
}
_STATUSES = {NotFound: 404, WrongPassword: 401, TooManyAttempts: 429}
_markdown = MarkdownIt("js-default").disable("image")


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    visitor = getattr(request.state, "visitor", None)
    common = {
        "visitor": visitor,
        "may": lambda role: bool(visitor and visitor.role.includes(role)),
        "csrf": csrf_token(request),
        "section": request.scope["path"].split("/")[1],
        "done": _DONE.get(request.query_params.get("done", "")),
        "problem": None,
        "now": time.time(),
        "zone": time.strftime("%Z"),
    }
    return HTMLResponse(_templates.get_template(f"{template}.html").render(common | values), status)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def status_for(refusal: Refusal) -> int:
    return _STATUSES.get(type(refusal), 422)


def attempt(change: Callable[[], object], then: str, show: Callable[..., Response]) -> Response:
    """Goes on to an address or, if the change is refused, shows the page again with the reason."""
    try:
        change()
    except Refusal as refusal:
        return show(status=status_for(refusal), problem=str(refusal))
    return go_to(then)


def _link(path: str, **query: object) -> str:
    return f"{path}?{urlencode({key: it for key, it in query.items() if it})}".removesuffix("?")


def _typed(value: ClinicalValue | None) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else value or ""


def _card(markdown: str) -> Markup:
    tokens = _markdown.parse(markdown)
    for token in tokens:
        # The page has its own title.
        if token.type.startswith("heading_"):
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


_templates = Environment(
    loader=PackageLoader("radscore_service.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=_link, ROLES=list(UserRole), RESEARCH_USE=RESEARCH_USE, PHANTOM_MODEL=PHANTOM_MODEL
)
_templates.filters.update(
    card=_card,
    date=dashed,
    day=lambda moment: when(moment)[:10],
    label=spoken,
    minute=lambda moment: when(moment)[:16],
    person=lambda name: " / ".join(spellings_of(name)),
    second=when,
    thousands="{:,}".format,
    typed=_typed,
)
