"""Gives each study that has gone quiet to a worker, and adds what comes back to its chain."""

import logging
import time
from concurrent.futures import Future
from dataclasses import dataclass

from sqlalchemy import select

from radscore.report.chain import Link, Predecessor
from radscore.runtime.cache import StepCache
from radscore.runtime.executor import Executor, describe_failure
from radscore_service import worker
from radscore_service.config import DEFAULT_DESTINATION, SiteConfig
from radscore_service.intake import Intake
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Chain, Delivery, Report
from radscore_service.model_store import ModelStore

log = logging.getLogger(__name__)

# After these, the study gets a report that says that it could not be scored.
ATTEMPTS = 2
RETRY_FAILED_SECONDS = 3600


@dataclass(frozen=True)
class _Running:
    future: Future[worker.Outcome]
    revision: int
    number: int


class Matcher:
    """`tick` is called from one thread at a time, so arrivals and results never interleave."""

    def __init__(
        self,
        config: SiteConfig,
        intake: Intake,
        models: ModelStore,
        executor: Executor,
        cache: StepCache,
    ) -> None:
        self._config = config
        self._intake = intake
        self._ledger = intake.ledger
        self._models = models
        self._executor = executor
        self._cache = cache
        self._running: dict[int, _Running] = {}
        self._started_at = time.time()

    def tick(self) -> None:
        # Noted before the intake, so that every object acknowledged by then is in the ledger.
        now = time.time()
        finished = [chain_id for chain_id, job in self._running.items() if job.future.done()]
        self._intake.catch_up()
        for chain_id in finished:
            self._conclude(chain_id, self._running.pop(chain_id))
        # A sender that our restart cut off gets a quiet period to resume.
        if now >= self._started_at + self._config.quiet_seconds:
            self._dispatch(now)

    def _dispatch(self, now: float) -> None:
        due = select(Chain).where(Chain.due_at <= now, Chain.id.not_in(self._running))
        # One more than the workers, so that none is idle between two ticks.
        free = self._config.workers + 1 - len(self._running)
        with self._ledger.begin() as session:
            for chain in session.scalars(due.order_by(Chain.due_at).limit(free)).all():
                job = self._job(chain, now)
                future = self._executor.submit(worker.run, job)
                self._running[chain.id] = _Running(future, chain.study.revision, job.link.number)

    def _job(self, chain: Chain, now: float) -> worker.Job:
        head = chain.reports[-1] if chain.reports else None
        served = self._intake.model
        if head is None and chain.model_name == served.manifest.name:
            chain.model_digest = served.digest
        predecessor = (
            Predecessor(head.sop_class_uid, head.sop_instance_uid, head.number, head.scored)
            if head
            else None
        )
        return worker.Job(
            model=self._models.path_of(chain.model_digest),
            files=sorted(self._intake.spool.folder_of(chain.study_id).glob("*.dcm")),
            rules=self._config.sequences,
            cache=self._cache,
            link=Link(chain.series_uid, predecessor),
            reported_inputs=head.inputs if head else None,
            overdue=now >= self._overdue_at(chain),
            failure=chain.reason if chain.failures == ATTEMPTS else None,
        )

    def _overdue_at(self, chain: Chain) -> float:
        return max(chain.study.changed_at, self._started_at) + self._config.wait_seconds

    def _conclude(self, chain_id: int, job: _Running) -> None:
        with self._ledger.begin() as session:
            chain = session.get_one(Chain, chain_id)
            if chain.study.revision != job.revision:
                return
            if error := job.future.exception():
                self._note_failure(chain, error)
                return
            outcome = job.future.result()
            chain.state, chain.reason, chain.failures = outcome.state, outcome.reason, 0
            chain.due_at = self._overdue_at(chain) if outcome.expires else None
            if outcome.report:
                chain.reports.append(self._report(outcome, outcome.report, job.number))
            # Reasons quote headers, so they stay in the ledger: see 'radscore jobs'.
            added = f", report {job.number}" if outcome.report else ""
            log.info("Study %d, %s: %s%s.", chain.study_id, chain.model_name, chain.state, added)

    def _note_failure(self, chain: Chain, error: BaseException) -> None:
        log.error("Study %d: the job failed with %s.", chain.study_id, type(error).__name__)
        chain.failures += 1
        chain.reason = describe_failure(error)
        if chain.failures > ATTEMPTS:
            chain.failures, chain.due_at = 0, time.time() + RETRY_FAILED_SECONDS
            if chain.state != State.HELD:
                chain.state = State.FAILED

    def _report(self, outcome: worker.Outcome, new: worker.NewReport, number: int) -> Report:
        now = time.time()
        destinations = self._config.destinations or [DEFAULT_DESTINATION]
        return Report(
            number=number,
            sop_class_uid=new.sop_class_uid,
            sop_instance_uid=new.sop_instance_uid,
            inputs=new.inputs,
            scored=outcome.state == State.SCORED,
            created_at=now,
            content=new.content,
            deliveries=[Delivery(destination=name, due_at=now) for name in destinations],
        )
