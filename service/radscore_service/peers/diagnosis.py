"""Whether each configured peer answers, and why not."""

from dataclasses import dataclass

from radscore.errors import Refusal
from radscore_service.config import SiteConfig
from radscore_service.peers import dicomweb, dimse
from radscore_service.peers.address import Peer, WebDestination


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
    if problem is None or not isinstance(node, Peer) or node.tls:
        return problem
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
