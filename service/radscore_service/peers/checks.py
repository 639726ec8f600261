"""Whether each configured peer answers."""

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


def problem_with(config: SiteConfig, peer: NamedPeer) -> str | None:
    try:
        if isinstance(peer.target, WebDestination):
            dicomweb.probe(peer.target, config.tls)
        else:
            dimse.echo(peer.target, config.ae_title, config.tls)
    except Refusal as failure:
        return str(failure)
    return None
