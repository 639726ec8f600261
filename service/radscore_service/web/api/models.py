"""Model versions and their roles."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from radscore_service.registry import drift, outcomes, versions, views
from radscore_service.web.access import PhysicistToken, ReaderToken, TheSite
from radscore_service.web.api import bodies

router = APIRouter(prefix="/models", tags=["models"])


@router.get("")
def list_versions(site: TheSite, _: ReaderToken) -> list[views.VersionView]:
    """The installed versions."""
    return views.list_versions(site)


@router.get("/{name}/versions/{version}/card", response_class=PlainTextResponse)
def get_card(site: TheSite, _: ReaderToken, name: str, version: str) -> str:
    """The model card, in Markdown."""
    return views.card_of(site, name, version)


@router.get("/{name}/versions/{version}/drift")
def get_drift(site: TheSite, _: ReaderToken, name: str, version: str) -> list[drift.Shift]:
    """The newest cases' scores and inputs against the training cohort's."""
    return drift.drift_of(site, name, version)


@router.get("/{name}/comparison")
def compare(site: TheSite, _: ReaderToken, name: str) -> outcomes.Comparison:
    """The live and the shadow version, on the studies that both have scored."""
    return outcomes.compare(site, name)


@router.post("/{name}/versions/{version}/promote", status_code=204)
def promote(
    site: TheSite,
    visitor: PhysicistToken,
    name: str,
    version: str,
    body: bodies.Promotion | None = None,
) -> None:
    """Makes the version live, for studies that have no report from this model yet."""
    versions.promote(site, visitor.who, name, version, body.override if body else "")


@router.post("/{name}/versions/{version}/rollback", status_code=204)
def roll_back(site: TheSite, visitor: PhysicistToken, name: str, version: str) -> None:
    """Leaves this version, which must be live, for the one that was live before it."""
    versions.roll_back(site, visitor.who, name, version)


@router.post("/{name}/versions/{version}/shadow")
def shadow(site: TheSite, visitor: PhysicistToken, name: str, version: str) -> bodies.Applied:
    """Has the version score beside the live one. Its results are recorded, and never sent."""
    return bodies.Applied(versions.shadow(site, visitor.who, name, version))


@router.post("/{name}/unshadow", status_code=204)
def unshadow(site: TheSite, visitor: PhysicistToken, name: str) -> None:
    """Stops the model's shadow version."""
    versions.stop_shadowing(site, visitor.who, name)
