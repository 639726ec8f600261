"""Why a configured peer does not answer. An association that fails does not say at which layer."""

import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass

from radscore.errors import Refusal
from radscore_service.config import SiteConfig
from radscore_service.peers import dicomweb, dimse
from radscore_service.peers.address import Peer, Tls, WebDestination

CONNECT_SECONDS = 5
# In TLS 1.3, a server refuses a client's certificate only after the handshake.
REFUSAL_SECONDS = 0.5


@dataclass(frozen=True)
class NamedPeer:
    name: str
    target: Peer | WebDestination


def peers_of(config: SiteConfig) -> list[NamedPeer]:
    nodes = dict.fromkeys(it.contour_with for it in config.routes if it.contour_with)
    return [
        *(NamedPeer(f"destination {name}", it) for name, it in config.destinations.items()),
        *([NamedPeer("archive", config.archive)] if config.archive else []),
        *(NamedPeer("contouring node", it) for it in nodes),
    ]


def diagnose(config: SiteConfig, peer: NamedPeer) -> str | None:
    """None if it answers an echo."""
    problem, node = _problem_with_echo(config, peer), peer.target
    if problem is None or not isinstance(node, Peer):
        return problem
    try:
        with socket.create_connection((node.host, node.port), CONNECT_SECONDS) as plain:
            if node.tls and config.tls:
                return _problem_with_tls(plain, node, config.tls) or problem
    except ConnectionRefusedError:
        return f"{node} refuses connections. Is it running, and on that port?"
    except (OSError, UnicodeError) as error:
        return f"{node} cannot be reached: {error}. Check the host, and any firewall."
    secured = NamedPeer(peer.name, node.model_copy(update={"tls": True}))
    if config.tls and _problem_with_echo(config, secured) is None:
        return f"{node} answers only with TLS. Give it 'tls: true'."
    return problem


def _problem_with_echo(config: SiteConfig, peer: NamedPeer) -> str | None:
    try:
        if isinstance(peer.target, WebDestination):
            dicomweb.probe(peer.target, config.tls)
        else:
            dimse.echo(peer.target, config.ae_title, config.tls)
    except Refusal as failure:
        return str(failure)
    return None


def _problem_with_tls(plain: socket.socket, node: Peer, tls: Tls) -> str | None:
    context = tls.context(ssl.Purpose.SERVER_AUTH)
    try:
        secured = context.wrap_socket(plain, server_hostname=node.host)
    except ssl.SSLCertVerificationError as error:
        return f"The certificate of {node} is not accepted: {error.verify_message.rstrip('.')}."
    except OSError:
        return f"{node} takes connections, but no TLS handshake. Is TLS on for that port?"
    with secured, suppress(TimeoutError):
        secured.settimeout(REFUSAL_SECONDS)
        with suppress(ssl.SSLError, ConnectionError):
            secured.recv(1)
        return f"{node} hangs up after TLS starts. Does it trust {tls.certificate.name}?"
    return None
