"""The configured peers by number. A visitor can have only these called, never an address."""

from dataclasses import dataclass

from radscore_service.config import SiteConfig
from radscore_service.peers.diagnosis import diagnose, peers_of
from radscore_service.site import NotFound


@dataclass(frozen=True)
class PeerView:
    number: int
    name: str
    address: str


@dataclass(frozen=True)
class Echo:
    number: int
    answers: bool
    problem: str | None


def list_peers(config: SiteConfig) -> list[PeerView]:
    return [PeerView(n, it.name, str(it.target)) for n, it in enumerate(peers_of(config), 1)]


def echo(config: SiteConfig, number: int) -> Echo:
    if not 0 < number <= len(peers := peers_of(config)):
        raise NotFound(f"There is no peer {number}.")
    problem = diagnose(config, peers[number - 1])
    return Echo(number, problem is None, problem)
