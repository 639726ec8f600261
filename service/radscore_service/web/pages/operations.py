"""The service's status, and the audit trail."""

from functools import partial

from fastapi import APIRouter, Request, Response

from radscore_service.service import Service
from radscore_service.studies import actions
from radscore_service.studies.history import audit_trail
from radscore_service.web import peers
from radscore_service.web.access import Administrator, Physicist, Reader, TheService, TheSite
from radscore_service.web.queries import PAGE, Field, Offset
from radscore_service.web.render import attempt, page

router = APIRouter()


@router.get("/status")
def show_status(request: Request, service: TheService, _: Reader) -> Response:
    return _status_page(request, service)


@router.post("/status/peers/{number}/echo")
def echo(request: Request, service: TheService, _: Physicist, number: int) -> Response:
    return _status_page(request, service, echo=peers.echo(service.site.config, number))


@router.post("/status/abandon")
def abandon(
    request: Request, service: TheService, visitor: Administrator, destination: Field = ""
) -> Response:
    change = partial(actions.abandon, service.site, visitor.who, destination)
    return attempt(change, "/status?done=saved", partial(_status_page, request, service))


@router.get("/audit")
def audit(request: Request, site: TheSite, _: Administrator, offset: Offset = 0) -> Response:
    events = audit_trail(site, PAGE + 1, offset)
    more = len(events) > PAGE
    return page(request, "audit", events=events[:PAGE], more=more, offset=offset, step=PAGE)


def _status_page(
    request: Request,
    service: Service,
    status: int = 200,
    problem: str | None = None,
    echo: peers.Echo | None = None,
) -> Response:
    config = service.site.config
    return page(
        request,
        "status",
        status,
        status=service.status(),
        address=service.address,
        peers=peers.list_peers(config),
        destinations=list(config.destinations),
        retention_days=config.retention_days,
        echo=echo,
        problem=problem,
    )
