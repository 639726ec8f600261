"""Gives the chains that are due to workers, the awaited ones first, and takes in the results."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from radscore.runtime.cluster import ClusterUnavailable
from radscore.runtime.workers import BaseExecutor
from radscore_service import intake
from radscore_service.ledger.state import Purpose, Role, State
from radscore_service.ledger.tables import Chain, Errand
from radscore_service.registry.lookup import live_version
from radscore_service.scoring import conclude, plan, worker
from radscore_service.studies import changes, identity

log = logging.getLogger(__name__)

CLUSTER_PAUSE_SECONDS = 5
_UNSETTLED = (State.RECEIVING, State.WAITING, State.HELD)


@dataclass(frozen=True)
class _Running:
    future: Future[Any]
    task: Callable[[worker.Job], Any]
    chain_id: int
    revision: int
    # How many reports the chain had when the job was made.
    reports: int
    refusal: str | None


class Matcher:
    """`tick` is called from one thread at a time, so arrivals and results never interleave."""

    def __init__(self, planner: plan.Planner, executor: BaseExecutor) -> None:
        self._planner = planner
        self._site = planner.site
        self._executor = executor
        self._running: list[_Running] = []
        # A sender that our restart cut off gets a quiet period to resume.
        self._paused_until = planner.started_at + self._site.config.quiet_seconds
        self.on_job_done: Callable[[], object] = lambda: None
        self.on_arrivals: Callable[[], object] = lambda: None
        self.on_concluded: list[Callable[[], object]] = []
        self._cluster_error = ""

    @property
    def cluster_problem(self) -> str:
        idle = "The cluster cannot be reached, or has no workers." * (not self._executor.slots)
        return self._cluster_error or idle

    def tick(self) -> None:
        # Noted before the intake, so that every object acknowledged by then is in the ledger.
        now = time.time()
        finished = [job for job in self._running if job.future.done()]
        if intake.catch_up(self._site):
            self.on_arrivals()
        for job in finished:
            self._running.remove(job)
            self._conclude(job)
            for notify in self.on_concluded:
                notify()
        if now >= self._paused_until:
            with self._site.ledger.read() as session:
                due = list(self._choose(session, now))
            for chain_id, pictures in due:
                self._dispatch(chain_id, pictures, now)

    def _choose(self, session: Session, now: float) -> Iterator[tuple[int, bool]]:
        """Each chain's ID, and whether it is for its pictures."""
        slots = self._executor.slots
        # One more than the workers, so that none is idle between two ticks.
        if (free := slots + 1 - len(self._running)) <= 0:
            return
        busy = Chain.id.not_in(self._busy(session))

        def due(when: Any, limit: int, *conditions: ColumnElement[bool]) -> list[int]:
            chains = select(Chain.id).where(when <= now, busy, *conditions)
            return list(session.scalars(chains.order_by(when).limit(limit))) if limit > 0 else []

        # The archive is asked first whether more images are due.
        unasked = exists().where(
            Errand.study_id == Chain.study_id,
            Errand.purpose == Purpose.FETCH,
            Errand.due_at.is_not(None),
            Errand.attempts == 0,
        )
        asked = [~unasked] if self._site.config.archive else []
        urgent = due(Chain.due_at, free, Chain.urgent.is_(True), *asked)
        yield from ((it, False) for it in urgent)
        idle = free - 1 - len(urgent)
        pictures = due(Chain.picture_due_at, idle, Chain.state.not_in(_UNSETTLED))
        yield from ((it, True) for it in pictures if it not in urgent)
        # What nobody waits for leaves a worker free for what somebody will.
        spare = idle - len(pictures) - (slots > 1)
        yield from ((it, False) for it in due(Chain.due_at, spare, Chain.urgent.is_(False), *asked))

    def _busy(self, session: Session) -> set[int]:
        """A change need not wait for the one job that it outdates, unless it can use its work."""
        counts = Counter(job.chain_id for job in self._running)
        return {
            job.chain_id
            for job in self._running
            if counts[job.chain_id] > 1
            or job.task is worker.look_ahead
            or job.revision == session.get_one(Chain, job.chain_id).study.revision
        }

    def _dispatch(self, chain_id: int, pictures: bool, now: float) -> None:
        job = None
        with self._failing_alone(chain_id, pictures), self._site.ledger.begin() as session:
            chain = session.get_one(Chain, chain_id)
            if chain.study.held:
                changes.reopen(self._site.config, chain)
            else:
                job = self._plan(session, chain, pictures, now)
        if job is None:
            return
        task: Callable[[worker.Job], Any] = worker.illustrate if pictures else worker.score
        if not (pictures or chain.study.has_contour or job.refusal):
            task = worker.look_ahead
            self._planner.stop_file.unlink(missing_ok=True)
        elif not pictures and any(it.task is worker.look_ahead for it in self._running):
            self._planner.stop_file.touch()
        future = self._executor.submit(task, job)
        revision, reports = chain.study.revision, len(chain.reports)
        self._running.append(_Running(future, task, chain_id, revision, reports, job.refusal))
        future.add_done_callback(lambda _: self.on_job_done())

    def _plan(
        self, session: Session, chain: Chain, pictures: bool, now: float
    ) -> worker.Job | None:
        if pictures:
            if (job := self._planner.illustration(session, chain)) is None:
                chain.picture_due_at = None
            return job
        if not chain.reports and (rest := _nothing_to_say(session, chain)):
            (chain.state, chain.reason), chain.due_at = rest, None
            return None
        if (job := self._planner.scoring(session, chain, now)) is None:
            chain.state, chain.reason, chain.due_at = State.EXPIRED, "Its files are gone.", None
        return job

    def _conclude(self, job: _Running) -> None:
        error, pictures = job.future.exception(), job.task is worker.illustrate
        if isinstance(error, ClusterUnavailable):
            if not self._cluster_error:
                log.error("Jobs wait for the cluster. %s", error)
            self._cluster_error = str(error)
            self._paused_until = time.time() + CLUSTER_PAUSE_SECONDS
            return
        self._cluster_error = ""
        with self._failing_alone(job.chain_id, pictures), self._site.ledger.begin() as session:
            chain = session.get_one(Chain, job.chain_id)
            if (chain.study.revision, len(chain.reports)) != (job.revision, job.reports):
                return
            if error:
                self._fail(chain, pictures, error)
            elif pictures:
                conclude.add_pictures(self._site.config, chain, job.future.result())
            else:
                conclude.conclude(self._planner, chain, job.future.result(), job.refusal)

    @contextmanager
    def _failing_alone(self, chain_id: int, pictures: bool) -> Iterator[None]:
        """A chain that stayed due after an error would come first for ever, and block the rest."""
        try:
            yield
        except OperationalError:
            raise
        except Exception as error:  # noqa: BLE001 - it becomes the chain's failure
            with self._site.ledger.begin() as session:
                self._fail(session.get_one(Chain, chain_id), pictures, error)

    def _fail(self, chain: Chain, pictures: bool, error: BaseException) -> None:
        if pictures:
            conclude.note_failed_pictures(chain, error)
        else:
            conclude.note_failure(chain, error)


def _nothing_to_say(session: Session, chain: Chain) -> tuple[State, str] | None:
    """For a chain with no report, which also moves to the version that is live by now."""
    if not identity.is_current(chain):
        chain.results, chain.features = [], b""
        return State.WITHDRAWN, plan.OTHER_PATIENT
    if chain.shadow:
        return None if chain.model.role == Role.SHADOW else (State.EXPIRED, "Shadowing has ended.")
    if not chain.study.has_contour and plan.reports_failure(chain):
        return State.WAITING, "No contour has arrived."
    if (live := live_version(session, chain.model.name)) is None:
        return State.WAITING, f"No version of {chain.model.name} is live."
    chain.model = live
    return None
