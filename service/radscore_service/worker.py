"""What a worker process does with a study. It reads files, and never the ledger."""

import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from radscore.dicom.sequences import SequenceRules
from radscore.dicom.study import read_studies
from radscore.errors import Refusal
from radscore.model.bundle import open_bundle
from radscore.pipeline.score import assess, not_scored
from radscore.pipeline.selfcheck import load_model
from radscore.report.chain import Link
from radscore.report.sr import build_report, encode
from radscore.runtime.cache import StepCache
from radscore_service.ledger.state import State

_checked_model = lru_cache(maxsize=8)(load_model)


@dataclass(frozen=True)
class Job:
    model: Path
    files: list[Path]
    rules: SequenceRules | None
    cache: StepCache
    link: Link
    # The inputs of the chain's head: the same again need no new report.
    reported_inputs: str | None
    # Missing input has been awaited long enough.
    overdue: bool
    # Why earlier attempts failed, if the job is only to say so.
    failure: str | None


@dataclass(frozen=True)
class NewReport:
    sop_class_uid: str
    sop_instance_uid: str
    inputs: str
    content: bytes


@dataclass(frozen=True)
class Outcome:
    state: State
    reason: str
    report: NewReport | None = None
    # It waits with a contour, which must get an answer in the end.
    expires: bool = False


def prepare(model: Path) -> None:
    # pydicom's warnings quote header values, which do not belong in a log.
    warnings.filterwarnings("ignore", module="pydicom|highdicom")
    _checked_model(model)


def run(job: Job) -> Outcome:
    studies = read_studies(job.files, job.rules)
    if not studies:
        return Outcome(State.WAITING, "Nothing that arrived can be read as CT, MR or a contour.")
    (study,) = studies
    if study.conflict:
        return Outcome(State.HELD, study.conflict)
    if not study.mask_files:
        return Outcome(State.WAITING, "No contour has arrived.")
    if job.failure:
        assessment = not_scored(open_bundle(job.model), study, Refusal(job.failure))
    else:
        assessment = assess(_checked_model(job.model), study, cache=job.cache)
    if assessment.incomplete and not job.overdue:
        return Outcome(State.WAITING, assessment.reason, expires=True)
    if (case := assessment.case) and case.awaited_images and not job.overdue:
        reason = f"The contours cite {case.awaited_images} image(s) that have not arrived."
        return Outcome(State.WAITING, reason, expires=True)

    state = State.SCORED if assessment.scored else State.NOT_SCORED
    if assessment.inputs == job.reported_inputs:
        return Outcome(state, assessment.reason)
    report = build_report(assessment, job.link)
    new = NewReport(report.SOPClassUID, report.SOPInstanceUID, assessment.inputs, encode(report))
    return Outcome(state, assessment.reason, new)
