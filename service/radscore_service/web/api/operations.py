"""The service's status, its peers and the audit trail."""

from fastapi import APIRouter

from radscore_service.health import Status
from radscore_service.studies import actions
from radscore_service.studies.history import Event, audit_trail
from radscore_service.web import peers
from radscore_service.web.access import (
    AdministratorToken,
    PhysicistToken,
    ReaderToken,
    TheService,
    TheSite,
)
from radscore_service.web.api import bodies
from radscore_service.web.queries import PAGE, Limit, Offset

router = APIRouter(tags=["operations"])


@router.get("/status")
def get_status(service: TheService, _: ReaderToken) -> Status:
    """The queue, the outbox, the disk, and in words whatever needs mending."""
    return service.status()


@router.get("/peers")
def list_peers(site: TheSite, _: ReaderToken) -> list[peers.PeerView]:
    """The configured destinations, archive and contouring nodes."""
    return peers.list_peers(site.config)


@router.post("/peers/{number}/echo")
def echo(site: TheSite, _: PhysicistToken, number: int) -> peers.Echo:
    """Whether a peer answers."""
    return peers.echo(site.config, number)


@router.post("/outbox/abandon", status_code=204)
def abandon(site: TheSite, visitor: AdministratorToken, body: bodies.FormerDestination) -> None:
    """Gives up what waits for a destination that is no longer configured."""
    actions.abandon(site, visitor.who, body.destination)


@router.get("/audit")
def get_audit_trail(
    site: TheSite, _: AdministratorToken, limit: Limit = PAGE, offset: Offset = 0
) -> list[Event]:
    """Who did what, and what went where, newest first."""
    return audit_trail(site, limit, offset)
