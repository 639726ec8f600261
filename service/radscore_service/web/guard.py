"""What holds for every request, whatever its route: how it may come, and what goes back with it."""

import logging
import traceback
from ipaddress import ip_address
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from radscore_service.config import Web

log = logging.getLogger(__name__)

HEALTH = "/health"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOT_BY_PROXY = "The console is served only through the HTTPS proxy that web.proxy names."
_OTHER_SITE = "Another site cannot send changes to the console."


class Guard:
    def __init__(self, app: ASGIApp, web: Web) -> None:
        self._app = app
        self._web = web
        # Without a certificate to vouch for the name, any site could point its own at us.
        own = [f"[{web.listen}]" if web.listen.version == 6 else str(web.listen)]
        names = ["localhost", "127.0.0.1", "[::1]", *own * web.listen.is_loopback]
        self._by_local_name = TrustedHostMiddleware(app, names, www_redirect=False)
        forwarded: Any = self._as_forwarded
        self._forwarding: Any = ProxyHeadersMiddleware(forwarded, list(map(str, web.proxy)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Nothing about a patient stays on a shared workstation's disk.
                static = scope["path"].startswith("/static/")
                headers["Cache-Control"] = "no-cache" if static else "no-store"
            await send(message)

        try:
            await self._next_for(scope)(scope, receive, send_with_headers)
        except Exception as error:  # noqa: BLE001
            # The visitor has had an answer. The error's own words may quote a header.
            frames = "".join(traceback.format_tb(error.__traceback__, limit=-8))
            log.error("A request failed with %s.\n%s", type(error).__name__, frames)

    def _next_for(self, scope: Scope) -> ASGIApp:
        if scope["path"] == HEALTH:
            return self._app
        peer = ip_address(scope["client"][0])
        if not (self._web.https or peer.is_loopback or any(peer in it for it in self._web.proxy)):
            return PlainTextResponse(_NOT_BY_PROXY, 403)
        if scope["method"] not in ("GET", "HEAD") and _from_another_site(Headers(scope=scope)):
            return PlainTextResponse(_OTHER_SITE, 403)
        forwarding: ASGIApp = self._forwarding
        return forwarding

    async def _as_forwarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app if scope["scheme"] == "https" else self._by_local_name
        await app(scope, receive, send)


def _from_another_site(headers: Headers) -> bool:
    """By the browser's own account. This also covers the log-in form, which has no session yet."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")
