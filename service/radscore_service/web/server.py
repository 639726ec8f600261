"""Serves the web application from a thread of the service's own process."""

import gc
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from radscore.errors import Refusal
from radscore_service.accounts.users import list_users
from radscore_service.config import WEB_PORT, SiteConfig, Web
from radscore_service.service import Service
from radscore_service.web.app import build_app
from radscore_service.web.guard import Guard

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 5


@contextmanager
def serving(service: Service) -> Iterator[str]:
    """Gives the console's address."""
    web, tls = service.site.config.web, _tls(service.site.config)
    config = uvicorn.Config(
        Guard(build_app(service), web),
        ssl_context_factory=(lambda *_: tls) if tls else None,
        access_log=False,
        log_config=None,
        # The guard reads them, once it has seen who sent them.
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    # A search is part of a page's address, and names a patient. No handler is to see it.
    logging.getLogger("uvicorn.access").disabled = True
    config.load()
    server = uvicorn.Server(config)
    with _listening(web) as listener:
        # The headers and the body are written apart, and the body must not wait for an answer.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = "localhost" if web.listen.is_unspecified else str(web.listen)
        host = f"[{host}]" if ":" in host else host
        address = f"{'https' if tls else 'http'}://{host}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        # As the service does for its own libraries: pynetdicom collects garbage as it goes.
        gc.freeze()
        thread.start()
        try:
            log.info("The console is at %s.", address)
            if not list_users(service.site):
                log.info("Nobody can log in yet: see 'radscore users add --help'.")
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _tls(config: SiteConfig) -> ssl.SSLContext | None:
    if not (config.web.https and config.tls):
        return None
    context = config.tls.context(ssl.Purpose.CLIENT_AUTH)
    # People prove who they are by logging in.
    context.verify_mode = ssl.CERT_NONE
    return context


def _listening(web: Web) -> socket.socket:
    host, family = str(web.listen), socket.AF_INET6 if web.listen.version == 6 else socket.AF_INET
    if web.port is None:
        with suppress(OSError):
            return socket.create_server((host, WEB_PORT), family=family)
    try:
        return socket.create_server((host, web.port or 0), family=family)
    except OSError as error:
        raise Refusal(f"Cannot serve the console: {error.strerror}. See 'web'.") from None
