"""Installs model versions and changes their roles. A running service follows at once."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session, selectinload

import radscore
from radscore.errors import Refusal
from radscore.model.bundle import imaging_of
from radscore.model.manifest import Manifest
from radscore_service.ledger.audit import audit
from radscore_service.ledger.state import Role, State
from radscore_service.ledger.tables import Chain, ModelVersion, Study
from radscore_service.registry.lookup import find_version, live_version
from radscore_service.routing import Route
from radscore_service.site import Site
from radscore_service.studies import changes

# How many of the newest studies a new shadow version catches up on.
SHADOW_BACKLOG = 1000


def objections(site: Site, manifest: Manifest) -> list[str]:
    """Why a version should not go live without an override."""
    found = ["it was trained on phantoms"] * manifest.phantom
    if not (validation := manifest.validation).better_than_chance:
        low, high = validation.interval
        found.append(f"its validated AUC ({low:.2f} to {high:.2f}) is no better than chance")
    with site.ledger.read() as session:
        live = live_version(session, manifest.name)
    # A damaged live version must not stand in the way of its replacement.
    with suppress(Refusal):
        new = manifest.outcome.name
        old = site.bundles.open(live.digest).manifest.outcome.name if live else new
        if old.casefold() != new.casefold():
            found.append(f"it predicts '{new}' where the live version predicts '{old}'")
    return found


def install(site: Site, who: str, bundle: Path) -> ModelVersion:
    model = radscore.load_model(bundle)
    imaging_of(model)
    name, version = model.manifest.name, model.manifest.version
    with site.ledger.begin() as session:
        row = session.scalar(select(ModelVersion).filter_by(name=name, version=version))
        if row and row.digest != model.digest:
            raise Refusal(
                f"Another bundle is installed as {row}, and reports may cite it. "
                "Train this one with a new --version."
            )
        site.bundles.add(model)
        if row is None:
            session.add(row := ModelVersion(name=name, version=version, digest=model.digest))
            audit(session, who, "installed", f"{row} ({model.digest})")
    return row


def promote(site: Site, who: str, name: str, version: str, override: str = "") -> None:
    """`override` is the reason for promoting a version that there are objections to."""
    with site.ledger.read() as session:
        digest = find_version(session, name, version).digest
    against = objections(site, radscore.load_model(site.bundles.path_of(digest)).manifest)
    if against and not override.strip():
        raise Refusal(
            f"{name} {version} was not promoted, since {' and '.join(against)}. "
            "To promote it all the same, give a reason as the override."
        )
    with site.ledger.begin() as session:
        row, before = find_version(session, name, version), live_version(session, name)
        if row is not before:
            row.previous_id = before.id if before else None
            _replace_live(site, session, before, row)
            note = f", though {' and '.join(against)}: {override.strip()}" if against else ""
            audit(session, who, "promoted", f"{row}{note}")


def roll_back(site: Site, who: str, name: str, version: str | None = None) -> ModelVersion | None:
    """Gives the version that is live again. After a model's first version, none is.

    That needs the version to leave named, with which a repeated request also goes back only once.
    """
    with site.ledger.begin() as session:
        if (row := find_version(session, name, version)).role != Role.LIVE:
            problem = f"{row} is not live" if version else f"No version of {name} is live"
            raise Refusal(f"{problem}, so nothing was rolled back.")
        previous = session.get_one(ModelVersion, row.previous_id) if row.previous_id else None
        if not (previous or version):
            raise Refusal(
                f"No version was live before {row}. To take the model out of use, name the "
                f"version: radscore models rollback {row}"
            )
        row.previous_id = None
        _replace_live(site, session, row, previous)
        audit(session, who, "rolled back", f"{row} to {previous or 'no version'}")
    return previous


def shadow(site: Site, who: str, name: str, version: str) -> int:
    """Gives the number of kept studies that it will catch up on."""
    with site.ledger.begin() as session:
        if (row := find_version(session, name, version)).role == Role.LIVE:
            raise Refusal(f"{row} is live. Only another version can shadow it.")
        _end_shadowing(session, name)
        row.role = Role.SHADOW
        audit(session, who, "shadowed", str(row))
        scored = select(Chain.study_id).join(ModelVersion).where(ModelVersion.name == name)
        studies = session.scalars(
            select(Study)
            .where(Study.id.in_(scored), Study.has_contour, Study.purged_at.is_(None))
            .options(selectinload(Study.chains), selectinload(Study.identities))
            .order_by(Study.id.desc())
            .limit(SHADOW_BACKLOG)
        ).all()
        for study in studies:
            changes.start_chains(study, [Route(model=name)], [row])
            for chain in study.chains:
                if chain.shadow and chain.model is row:
                    changes.reopen(site.config, chain)
    return len(studies)


def stop_shadowing(site: Site, who: str, name: str) -> None:
    with site.ledger.begin() as session:
        find_version(session, name, None)
        _end_shadowing(session, name)
        audit(session, who, "stopped shadowing", name)


def serve_configured(site: Site, who: str) -> None:
    """Makes the configuration's model live, once: a later promotion outlives a restart."""
    row = install(site, who, site.config.model) if site.config.model else None
    with site.ledger.read() as session:
        none_live = row and live_version(session, row.name) is None
    if row and (none_live or not row.configured):
        promote(site, who, row.name, row.version, "it was named as the model to serve")
    with site.ledger.begin() as session:
        session.execute(
            update(ModelVersion).values(configured=ModelVersion.id == (row.id if row else 0))
        )


def _end_shadowing(session: Session, name: str) -> None:
    for row in session.scalars(select(ModelVersion).filter_by(name=name, role=Role.SHADOW)):
        row.role = Role.INSTALLED


def _replace_live(
    site: Site, session: Session, old: ModelVersion | None, new: ModelVersion | None
) -> None:
    if old:
        old.role = Role.INSTALLED
    if new:
        new.role = Role.LIVE
        unanswered = select(Chain).join(ModelVersion).where(ModelVersion.name == new.name)
        unanswered = unanswered.where(
            Chain.state == State.WAITING, Chain.urgent, ~Chain.reports.any()
        )
        for chain in session.scalars(unanswered).all():
            changes.reopen(site.config, chain)
    if new and not old:
        changes.serve_unserved(session, site.config, new.name)
