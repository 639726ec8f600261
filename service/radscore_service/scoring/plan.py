"""Makes a worker's job from what the ledger holds about a chain."""

from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy.orm import Session

from radscore.runtime.cache import StepCache, digest_of
from radscore_service.clinical.entries import values_for
from radscore_service.ledger.state import Kind, State
from radscore_service.ledger.tables import Chain, Report
from radscore_service.scoring.worker import Job
from radscore_service.site import Site
from radscore_service.studies import identity
from radscore_service.studies.files import files_of

# After this many failures in a row, a report says so, and attempts go on more slowly.
QUICK_ATTEMPTS = 3
OTHER_PATIENT = "The identity of this study was corrected: it is not this patient's."


@dataclass(frozen=True)
class Planner:
    site: Site
    cache: StepCache
    stop_file: Path
    started_at: float

    def scoring(self, session: Session, chain: Chain, now: float) -> Job | None:
        """None if nothing is left of the patient's files."""
        head = chain.reports[-1] if chain.reports else None
        if (job := self._job(session, chain, head, _refusal(chain))) is None:
            return None
        first = head is None and not chain.shadow
        return replace(
            job,
            reported_inputs=head.inputs if head else None,
            reported_basis=chain.basis if chain.shadow or (head and head.scored) else "",
            await_input=not job.refusal and now < self.patient_until(chain, False),
            await_clinical=first and now < self.patient_until(chain, True),
        )

    def illustration(self, session: Session, chain: Chain) -> Job | None:
        *earlier, head = chain.reports
        job = self._job(session, chain, earlier[-1] if earlier else None, head.refusal)
        pdf = any(it.pdf for it in self.site.config.destinations.values())
        return job and replace(job, reported_inputs=head.inputs, pdf=pdf)

    def patient_until(self, chain: Chain, for_clinical: bool) -> float:
        config = self.site.config
        seconds = config.clinical.wait_seconds if for_clinical else config.wait_seconds
        # A sender could not reach us while we were down.
        return max(chain.study.changed_at, self.started_at) + seconds

    def _job(
        self, session: Session, chain: Chain, previous: Report | None, refusal: str | None
    ) -> Job | None:
        site, study = self.site, chain.study
        files = files_of(session, site.spool, study)
        if (header := files.header_of(chain.identity)) is None:
            return None
        patient = identity.current(study) if identity.is_current(chain) else chain.identity
        # Each new contour gets an answer, even where that is only to repeat a withdrawal.
        contours = {it.sop_instance_uid for it in files.usable if it.is_contour}
        answered = sorted(contours) if chain.withdrawal and identity.is_current(chain) else []
        document = previous and previous.document(Kind.SR)
        inputs = site.bundles.open(chain.model.digest).manifest.clinical
        return Job(
            model=site.bundles.path_of(chain.model.digest),
            files=[] if refusal else files.paths,
            header=header,
            rules=site.config.sequences,
            cache=self.cache,
            clinical=values_for(session, study, inputs),
            shortfall=files.shortfall,
            deleted=files.deleted,
            members=files.members,
            refusal=refusal,
            context=digest_of(
                chain.model.digest, patient.name.casefold(), patient.birth_date, answered
            ),
            series_uid=chain.series_uid,
            previous=document.content if document else None,
            sr_class=site.config.sr_class,
            shadow=chain.shadow,
            stop_file=None if site.config.cluster else str(self.stop_file),
        )


def reports_failure(chain: Chain) -> bool:
    """Every other slow attempt, so that a report of the failure outlives a crash of its own."""
    return chain.failures >= QUICK_ATTEMPTS and (chain.failures - QUICK_ATTEMPTS) % 2 == 0


def state_of_refusal(chain: Chain) -> State:
    return State.WITHDRAWN if chain.withdrawal or not identity.is_current(chain) else State.FAILED


def _refusal(chain: Chain) -> str | None:
    if not identity.is_current(chain):
        return OTHER_PATIENT
    return chain.withdrawal or (chain.reason if reports_failure(chain) else None)
