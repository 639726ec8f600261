"""Starts the service's parts in order, and stops them in reverse."""

import fcntl
import gc
import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy.exc import OperationalError

from radscore.errors import Refusal
from radscore.runtime.cache import StepCache
from radscore.runtime.executor import open_executor
from radscore_service.clinical.folder import WatchedFolder
from radscore_service.config import DEFAULT_DESTINATION, SiteConfig
from radscore_service.disk import make_folder
from radscore_service.health import STUCK_SECONDS, Status, status_of
from radscore_service.ledger.audit import SERVICE, audit
from radscore_service.ledger.state import Purpose
from radscore_service.listener import Listener
from radscore_service.peers import outbox
from radscore_service.peers.address import Peer
from radscore_service.peers.errands import Errands
from radscore_service.registry.lookup import models_in_use
from radscore_service.registry.versions import serve_configured
from radscore_service.scoring import worker
from radscore_service.scoring.matcher import Matcher
from radscore_service.scoring.plan import Planner
from radscore_service.site import Site, open_site
from radscore_service.studies.deliveries import hurry
from radscore_service.studies.retention import purge
from radscore_service.tasks import Task

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
PEER_SECONDS = 0.5
WATCH_SECONDS = 2


@dataclass(frozen=True)
class Service:
    site: Site
    listener: Listener
    matcher: Matcher
    matching: Task
    watched: WatchedFolder | None

    @property
    def address(self) -> Peer:
        config = self.site.config
        secured = bool(config.tls and config.tls.listen)
        host, port = str(config.listen), self.listener.port
        return Peer(ae_title=config.ae_title, host=host, port=port, tls=secured)

    def status(self) -> Status:
        """The ledger's account, and what only the running service knows."""
        status = status_of(self.site)
        stalled = time.time() - self.matching.finished_at > STUCK_SECONDS
        own = [
            "Received objects are not being taken in: see the log." * stalled,
            self.matcher.cluster_problem,
            self.watched.problem if self.watched else "",
        ]
        return replace(status, problems=[*status.problems, *filter(None, own)])


@contextmanager
def running(config: SiteConfig) -> Iterator[Service]:
    with ExitStack() as stack:
        make_folder(config.data_dir)
        try:
            lock = stack.enter_context((config.data_dir / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another radscore is serving from {config.data_dir}.") from None
        site = stack.enter_context(open_site(config, create=True))
        site.spool.discard_partial()
        try:
            serve_configured(site, SERVICE)
            with site.ledger.begin() as session:
                hurry(session)
                models = models_in_use(session)
                audit(session, SERVICE, "started")
        except OperationalError as error:
            raise Refusal(f"Cannot write the ledger in {config.data_dir}: {error.orig}.") from None
        service = _start(stack, site, [it.digest for it in models])
        # pynetdicom collects garbage as it goes, which is slow with our libraries' objects in it.
        gc.freeze()

        in_use = (
            ", ".join(f"{it} ({it.role})" for it in models) or "no model: see 'radscore models'"
        )
        log.info("Listening as %s with %s.", service.address, in_use)
        if not config.destinations:
            log.warning(
                "With no --send-to, reports wait for a destination '%s'.", DEFAULT_DESTINATION
            )
        yield service


def _start(stack: ExitStack, site: Site, digests: list[str]) -> Service:
    config = site.config
    executor = open_executor(
        config.workers,
        config.job_seconds,
        partial(worker.start, [site.bundles.path_of(it) for it in digests]),
        memory_bytes=int(config.job_memory_gb * 1e9) if config.job_memory_gb else None,
        cluster=config.cluster,
    )
    stack.callback(executor.close)
    cache = StepCache(config.data_dir / "cache")
    matcher = Matcher(Planner(site, cache, config.data_dir / "make-way", time.time()), executor)

    matching = Task("Taking in and scoring", matcher.tick, TICK_SECONDS)
    outboxes = [
        Task(f"Delivery to '{name}'", outbox.Outbox(site, name).deliver, PEER_SECONDS)
        for name in config.destinations
    ]
    tasks = [matching, *outboxes]
    site.spool.on_kept = matching.nudge
    matcher.on_job_done = matching.wake
    matcher.on_concluded = [task.wake for task in outboxes]
    if config.archive:
        fetch = Errands(site, Purpose.FETCH, matching.wake)
        tasks.append(asking := Task("Asking the archive", fetch.run, TICK_SECONDS))
        matcher.on_arrivals = asking.wake
    if any(route.contour_with for route in config.routes):
        forward = Errands(site, Purpose.CONTOUR, matching.wake)
        tasks.append(Task("Forwarding for contours", forward.run, PEER_SECONDS))
    watched = WatchedFolder(site, config.clinical.folder) if config.clinical.folder else None
    if watched:
        tasks.append(Task("Importing clinical tables", watched.look, WATCH_SECONDS))

    scheduler = BackgroundScheduler(
        timezone="UTC", job_defaults={"coalesce": True, "misfire_grace_time": None}
    )
    scheduler.add_job(purge, "interval", [site], hours=1, next_run_time=datetime.now(UTC))
    scheduler.add_job(cache.prune, "cron", hour=3)

    tls = config.tls.context(ssl.Purpose.CLIENT_AUTH) if config.tls and config.tls.listen else None
    titles = {title for route in config.routes for title in route.called_ae}
    address = (str(config.listen), config.port)
    listener = Listener(
        config.ae_title, address, site.spool, config.senders, other_titles=titles, tls=tls
    )
    stack.callback(listener.close)
    for task in tasks:
        stack.enter_context(task)
    scheduler.start()
    stack.callback(scheduler.shutdown)
    return Service(site, listener, matcher, matching, watched)
