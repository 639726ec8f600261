"""What follows when anything about a study changes."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.report.chain import new_uid
from radscore_service.config import SiteConfig
from radscore_service.ledger.state import Purpose, Role, State
from radscore_service.ledger.tables import Chain, Errand, ModelVersion, Study
from radscore_service.registry.lookup import models_in_use
from radscore_service.routing import Route, routes_for
from radscore_service.studies import identity

# Among a study's facts: the models that it is routed to, and of which no version is live.
UNSERVED = "unserved"


def routes_of(session: Session, config: SiteConfig, study: Study) -> list[Route]:
    served = session.scalar(select(ModelVersion.name).filter_by(configured=True))
    routes = [*config.routes, *([Route(model=served)] if served else [])]
    return routes_for(study.facts, routes, (it.name for it in models_in_use(session)))


def mark_changed(session: Session, config: SiteConfig, study: Study) -> None:
    """Drops the results of running jobs, and has each of the study's chains look again."""
    study.revision += 1
    study.changed_at = time.time()
    routes = routes_of(session, config, study)
    start_chains(study, routes, models := models_in_use(session))
    live = {it.name for it in models if it.role == Role.LIVE}
    if (unserved := sorted({it.model for it in routes} - live)) or UNSERVED in study.facts:
        study.facts = study.facts | {UNSERVED: unserved}
    for chain in study.chains:
        reopen(config, chain)
    if not study.has_contour and any(route.contour_with for route in routes):
        request(study, Purpose.CONTOUR)


def serve_unserved(session: Session, config: SiteConfig, name: str) -> None:
    """Takes up the studies that were routed to a model while none of its versions was live."""
    noted = Study.facts[UNSERVED].as_string().contains(name)
    for study in session.scalars(select(Study).where(noted, Study.purged_at.is_(None))).all():
        if name in study.facts[UNSERVED]:
            mark_changed(session, config, study)
            if config.archive and study.has_contour:
                request(study, Purpose.FETCH)


def start_chains(study: Study, routes: list[Route], models: list[ModelVersion]) -> None:
    patient = identity.current(study)
    for model in models:
        if (route := next((it for it in routes if it.model == model.name), None)) is None:
            continue
        shadow = model.role == Role.SHADOW
        own = [
            chain
            for chain in study.chains
            if chain.shadow == shadow
            and (chain.model is model if shadow else chain.model.name == model.name)
            and identity.same_record(chain.identity, patient)
        ]
        if not own:
            own = [Chain(identity=patient, model=model, shadow=shadow, series_uid=new_uid())]
            study.chains += own
        # A contour may fit an earlier route than its images did. Once sent, a chain stays whole.
        for chain in own:
            if chain.destinations != list(route.destinations) and not chain.reports:
                chain.destinations = list(route.destinations)


def reopen(config: SiteConfig, chain: Chain) -> None:
    study = chain.study
    chain.failures, chain.urgent = 0, study.has_contour and not chain.shadow
    if study.held:
        chain.state, chain.reason, chain.due_at = State.HELD, identity.HELD_REASON, None
    else:
        chain.state, chain.reason, chain.due_at = State.RECEIVING, "", ready_at(config, study)


def request(study: Study, purpose: Purpose) -> None:
    errand = next((it for it in study.errands if it.purpose == purpose), None)
    if errand is None:
        study.errands.append(errand := Errand(purpose=purpose))
    errand.due_at, errand.attempts, errand.error = time.time(), 0, ""


def ready_at(config: SiteConfig, study: Study) -> float:
    return study.last_image_at + config.quiet_seconds
