"""How the service is doing, in numbers and in sentences. Neither names a patient."""

import shutil
import time
from dataclasses import dataclass

from sqlalchemy import func, select

from radscore_service.ledger.state import Role, State
from radscore_service.ledger.tables import Chain, Delivery, Document, Errand, Report
from radscore_service.registry.lookup import models_in_use
from radscore_service.site import Site
from radscore_service.studies.deliveries import PENDING

# How long a delivery may wait before that counts as a fault.
STUCK_SECONDS = 600


@dataclass(frozen=True)
class Backlog:
    destination: str
    deliveries: int
    oldest_seconds: float
    error: str


@dataclass(frozen=True)
class Status:
    # Of the live chains.
    states: dict[str, int]
    jobs_due: int
    outbox: list[Backlog]
    free_bytes: int
    reserve_bytes: int
    # What somebody has to mend. With none, the service is healthy.
    problems: list[str]


def status_of(site: Site) -> Status:
    config, now = site.config, time.time()
    by_state = select(Chain.state, func.count()).filter_by(shadow=False).group_by(Chain.state)
    due = select(func.count()).where(Chain.urgent.is_(True), Chain.due_at <= now)
    waiting = (
        select(
            Delivery.destination,
            func.count(),
            func.min(Delivery.created_at),
            func.max(Delivery.error),
        )
        .join_from(Delivery, Document)
        .join(Report)
        .join(Chain)
        .where(PENDING, Chain.state != State.HELD)
        .group_by(Delivery.destination)
    )
    failing = select(Errand.purpose, Errand.error).where(Errand.due_at > 0, Errand.attempts > 5)
    with site.ledger.read() as session:
        states = dict(session.execute(by_state).all())
        jobs_due = session.execute(due).one()[0]
        outbox = [
            Backlog(name, count, now - oldest, error)
            for name, count, oldest, error in session.execute(waiting)
        ]
        errands = dict(session.execute(failing).all())
        live = {it.name for it in models_in_use(session) if it.role == Role.LIVE}
    free, reserve = shutil.disk_usage(config.data_dir).free, int(config.reserve_gb * 1e9)

    problems = [
        f"{it.deliveries} object(s) for '{it.destination}' have waited for up to "
        f"{it.oldest_seconds / 60:.0f} minutes. "
        + (it.error if it.destination in config.destinations else "It is not configured.")
        for it in outbox
        if it.oldest_seconds > STUCK_SECONDS
    ]
    problems += [f"'{purpose}' keeps failing. {error}" for purpose, error in errands.items()]
    problems += [
        f"A route leads to {name}, of which no version is live."
        for name in sorted({route.model for route in config.routes} - live)
    ]
    if free < reserve * 1.1:
        problems.append("The disk is nearly full, so senders are turned away.")
    return Status(states, jobs_due, outbox, free, reserve, problems)
