"""Enters what came of a job in its chain, together with the report's rows in the outbox."""

import logging
import time
from collections.abc import Iterable

from radscore.runtime.executor import describe_failure
from radscore_service.config import SiteConfig
from radscore_service.ledger.state import Kind, State
from radscore_service.ledger.tables import Chain, Delivery, Document, Report
from radscore_service.scoring import plan
from radscore_service.scoring.worker import NewDocument, Outcome
from radscore_service.studies.deliveries import destinations_of
from radscore_service.tasks import loggable

log = logging.getLogger(__name__)

# Before each attempt that follows the report of a failure. After the last, a person must act.
SLOW_PAUSES_SECONDS = (30, 600, 3600)
# A picture that stayed due for ever would keep its study's images from being deleted.
PICTURE_PAUSE_SECONDS, PICTURE_PATIENCE_SECONDS = 60, 86400


def conclude(
    planner: plan.Planner, chain: Chain, outcome: Outcome | None, refusal: str | None
) -> None:
    if outcome is None:
        chain.state = chain.reports[-1].state if chain.reports else _state_of_results(chain)
        chain.reason, chain.due_at, chain.failures = "", None, 0
        return
    chain.state = plan.state_of_refusal(chain) if refusal else outcome.state
    chain.reason = outcome.reason
    if not refusal:
        chain.survey = outcome.survey
    if outcome.inputs:
        chain.results, chain.features = outcome.results, outcome.features
        chain.basis = outcome.basis if outcome.features else ""
    if outcome.report:
        _add_report(planner.site.config, chain, outcome, outcome.report, refusal)
    if outcome.inputs and chain.reports and not chain.reports[-1].document(Kind.PICTURE):
        chain.picture_due_at = time.time()

    if chain.state == State.FAILED:
        _try_again(chain)
    elif chain.state != State.RECEIVING:
        chain.failures, chain.due_at = 0, None
        if chain.state == State.WAITING and chain.study.has_contour:
            chain.due_at = planner.patient_until(chain, outcome.for_clinical)
    # Reasons quote headers, so they stay in the ledger.
    name = f"{chain.model}{' (shadow)' * chain.shadow}"
    added = f", report {len(chain.reports)}" if outcome.report else ""
    log.info("Study %d, %s: %s%s.", chain.study_id, name, chain.state, added)


def note_failure(chain: Chain, error: BaseException) -> None:
    log.error("Study %d: a job failed: %s.", chain.study_id, loggable(error))
    if not plan.reports_failure(chain):
        chain.reason = describe_failure(error)
    _try_again(chain)


def note_failed_pictures(chain: Chain, error: BaseException) -> None:
    log.error("Study %d: drawing failed: %s.", chain.study_id, loggable(error))
    age = time.time() - chain.reports[-1].created_at
    again = time.time() + max(age, PICTURE_PAUSE_SECONDS)
    chain.picture_due_at = again if age < PICTURE_PATIENCE_SECONDS else None


def add_pictures(config: SiteConfig, chain: Chain, pictures: Iterable[NewDocument]) -> None:
    chain.picture_due_at = None
    for picture in pictures:
        _add_document(config, chain, picture)


def _try_again(chain: Chain) -> None:
    chain.failures += 1
    if chain.failures < plan.QUICK_ATTEMPTS or plan.reports_failure(chain):
        return
    chain.state = State.FAILED
    pauses = SLOW_PAUSES_SECONDS[(chain.failures - plan.QUICK_ATTEMPTS) // 2 :]
    chain.due_at = time.time() + pauses[0] if pauses else None


def _add_report(
    config: SiteConfig, chain: Chain, outcome: Outcome, new: NewDocument, refusal: str | None
) -> None:
    report = Report(
        model=chain.model,
        number=len(chain.reports) + 1,
        inputs=outcome.inputs,
        state=chain.state,
        summary=" ".join(result["summary"] for result in outcome.results),
        refusal=refusal,
    )
    chain.reports.append(report)
    _add_document(config, chain, new)


def _add_document(config: SiteConfig, chain: Chain, new: NewDocument) -> None:
    document = Document(
        kind=new.kind,
        sop_instance_uid=new.sop_instance_uid,
        compressed=new.compressed,
        deliveries=[
            Delivery(destination=it) for it in destinations_of(config, chain.destinations, new.kind)
        ],
    )
    chain.reports[-1].documents.append(document)


def _state_of_results(chain: Chain) -> State:
    imaging_only = any(result["status"] == State.IMAGING_ONLY for result in chain.results)
    return State.IMAGING_ONLY if imaging_only else State.SCORED
