"""The model versions: their cards, drift and comparison, and their roles."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response

from radscore_service.registry import drift, outcomes, versions, views
from radscore_service.site import Site
from radscore_service.web.access import Physicist, Reader, TheSite
from radscore_service.web.queries import Field
from radscore_service.web.render import attempt, page

router = APIRouter(prefix="/models")
PLOTTED = 24


@router.get("")
def listing(request: Request, site: TheSite, _: Reader) -> Response:
    return _listing(request, site)


@router.get("/{name}/versions/{version}")
def card(request: Request, site: TheSite, _: Reader, name: str, version: str) -> Response:
    text = views.card_of(site, name, version)
    return page(request, "card", name=name, version=version, card=text)


@router.get("/{name}/versions/{version}/drift")
def show_drift(request: Request, site: TheSite, _: Reader, name: str, version: str) -> Response:
    shifts = drift.drift_of(site, name, version)
    limits = {"fewest": drift.FEWEST, "window": drift.WINDOW, "plotted": PLOTTED}
    about = {"version": version, "phantom": views.trained_on_phantoms(site, name, version)}
    return page(request, "drift", name=name, shifts=shifts, **about, **limits)


@router.get("/{name}/comparison")
def comparison(request: Request, site: TheSite, _: Reader, name: str) -> Response:
    found = outcomes.compare(site, name)
    furthest = sorted(found.pairs, key=lambda it: -abs(it.live - it.shadow))[:10]
    both = (it.removeprefix(f"{name} ") for it in (found.live, found.shadow))
    phantoms = [it for it in both if views.trained_on_phantoms(site, name, it)]
    return page(request, "comparison", name=name, found=found, furthest=furthest, phantoms=phantoms)


@router.post("/{name}/versions/{version}/promote")
def promote(
    request: Request,
    site: TheSite,
    visitor: Physicist,
    name: str,
    version: str,
    override: Field = "",
) -> Response:
    return _change(request, site, versions.promote, visitor.who, name, version, override)


@router.post("/{name}/versions/{version}/shadow")
def shadow(
    request: Request, site: TheSite, visitor: Physicist, name: str, version: str
) -> Response:
    return _change(request, site, versions.shadow, visitor.who, name, version)


@router.post("/{name}/unshadow")
def unshadow(request: Request, site: TheSite, visitor: Physicist, name: str) -> Response:
    return _change(request, site, versions.stop_shadowing, visitor.who, name)


@router.post("/{name}/versions/{version}/rollback")
def roll_back(
    request: Request, site: TheSite, visitor: Physicist, name: str, version: str
) -> Response:
    return _change(request, site, versions.roll_back, visitor.who, name, version)


def _change(
    request: Request, site: Site, action: Callable[..., object], *arguments: str
) -> Response:
    change = partial(action, site, *arguments)
    return attempt(change, "/models?done=saved", partial(_listing, request, site))


def _listing(
    request: Request, site: Site, status: int = 200, problem: str | None = None
) -> Response:
    return page(request, "models", status, versions=views.list_versions(site), problem=problem)
