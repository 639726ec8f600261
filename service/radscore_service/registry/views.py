"""The installed model versions, for the command line and the console alike."""

from dataclasses import dataclass

from sqlalchemy import func, select

from radscore.grouping import group_by
from radscore.model.manifest import CARD, Validation
from radscore_service.ledger.state import Role
from radscore_service.ledger.tables import Chain, ModelVersion
from radscore_service.registry.cases import SCORED
from radscore_service.registry.lookup import find_version
from radscore_service.registry.versions import objections
from radscore_service.site import Site


@dataclass(frozen=True)
class VersionView:
    name: str
    version: str
    role: str
    digest: str
    installed_at: float
    outcome: str
    population: str | None
    validation: Validation
    # Why it needs an override to be promoted.
    objections: list[str]
    studies_scored: int
    # The version that a rollback from it returns to.
    previous: str | None


def list_versions(site: Site) -> list[VersionView]:
    counts = select(Chain.model_id, func.count()).where(SCORED).group_by(Chain.model_id)
    with site.ledger.read() as session:
        rows = session.scalars(select(ModelVersion).order_by("name", "id")).all()
        scored = dict(session.execute(counts).all())
    views, versions = [], {row.id: row.version for row in rows}
    for row in rows:
        manifest = site.bundles.open(row.digest).manifest
        views.append(
            VersionView(
                *(row.name, row.version, row.role, row.digest, row.installed_at),
                *(manifest.outcome.name, manifest.scope.population, manifest.validation),
                objections=objections(site, manifest),
                studies_scored=scored.get(row.id, 0),
                previous=versions.get(row.previous_id or 0),
            )
        )
    return views


def studies_on_other_versions(site: Site, name: str) -> dict[str, list[int]]:
    """By version, the studies whose score in the PACS is not the live version's."""
    found = (
        select(ModelVersion.version, Chain.study_id)
        .join_from(Chain, ModelVersion)
        .where(ModelVersion.name == name, ModelVersion.role != Role.LIVE)
        .where(SCORED, Chain.shadow.is_(False))
        .order_by(ModelVersion.id, Chain.study_id)
    )
    with site.ledger.read() as session:
        by_version = group_by(session.execute(found), lambda row: row.version)
    return {version: [row.study_id for row in rows] for version, rows in by_version.items()}


def trained_on_phantoms(site: Site, name: str, version: str) -> bool:
    with site.ledger.read() as session:
        return site.bundles.open(find_version(session, name, version).digest).manifest.phantom


def card_of(site: Site, name: str, version: str | None = None) -> str:
    """In Markdown."""
    with site.ledger.read() as session:
        digest = find_version(session, name, version).digest
    return (site.bundles.path_of(digest) / CARD).read_text(encoding="utf-8")
