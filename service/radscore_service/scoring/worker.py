"""What a worker process does with a study. It reads files, and never the ledger."""

import hashlib
import json
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from radscore.case.case import Case
from radscore.dicom.files import read_instance
from radscore.dicom.rules import SequenceRules
from radscore.dicom.segment import Segment
from radscore.dicom.study import Study, survey
from radscore.errors import Refusal
from radscore.model.bundle import imaging_of, open_bundle
from radscore.pipeline.ahead import prepare_ahead
from radscore.pipeline.score import Clinical, assess, not_scored, results_of
from radscore.pipeline.selfcheck import load_model
from radscore.report.assessment import Assessment
from radscore.report.chain import Link
from radscore.report.pdf import build_pdf
from radscore.report.picture import build_picture
from radscore.report.sr import build_report, encode, predecessor_of
from radscore.report.sr_classes import SrClass
from radscore.runtime.cache import StepCache, digest_of
from radscore.runtime.parcel import REUSABLE
from radscore_service.ledger.state import Kind, State
from radscore_service.scoring.survey import survey_of

_checked_model = lru_cache(maxsize=16)(load_model)


@dataclass(frozen=True)
class Job:
    model: Path = field(metadata=REUSABLE)
    files: list[Path]
    # The object that the report takes the patient's identity from.
    header: Path
    rules: SequenceRules | None
    cache: StepCache
    clinical: Clinical
    # Which series were left out of `files`, and why.
    shortfall: str
    # By UID: the series that retention has taken images from, and what each series has had.
    deleted: set[str]
    members: dict[str, str]
    # The reason to give, if the job is only to say that there is no score.
    refusal: str | None
    # Names what else a report depends on: a change in it needs a new one.
    context: str
    series_uid: str
    # The SR that comes before the one in question.
    previous: bytes | None
    sr_class: SrClass
    # The inputs and the basis of the chain's head. The basis is empty unless it has a score.
    reported_inputs: str | None = None
    reported_basis: str = ""
    # Whether images and contours, and clinical values, are still worth waiting for.
    await_input: bool = False
    await_clinical: bool = False
    shadow: bool = False
    pdf: bool = False
    # A file that appears when work ahead of the contour should make way. None on another machine.
    stop_file: str | None = None


@dataclass(frozen=True)
class NewDocument:
    kind: Kind
    sop_instance_uid: str
    compressed: bytes

    @classmethod
    def of(cls, kind: Kind, dataset: Dataset) -> "NewDocument":
        return cls(kind, str(dataset.SOPInstanceUID), zlib.compress(encode(dataset), 1))


@dataclass(frozen=True)
class Outcome:
    state: State
    reason: str
    survey: dict[str, Any]
    # Waiting, it waits for nothing else than clinical values.
    for_clinical: bool = False
    inputs: str = ""
    basis: str = ""
    results: list[dict[str, Any]] = field(default_factory=list)
    features: bytes = b""
    report: NewDocument | None = None


def start(models: Sequence[Path]) -> None:
    # pydicom's warnings quote header values, which do not belong in a log.
    warnings.filterwarnings("ignore", module="pydicom|highdicom")
    for model in models:
        # A model that fails its check fails its own jobs, and not the worker.
        with suppress(Refusal, OSError):
            _checked_model(model)


def look_ahead(job: Job) -> Outcome:
    """For a study with no contour yet."""
    study, model = _read(job), _checked_model(job.model)
    if job.stop_file:
        stop = Path(job.stop_file).exists
        prepare_ahead(study, model.manifest.scope, imaging_of(model), job.cache, stop)
        if stop():
            return Outcome(State.RECEIVING, "", survey_of(study, None))
    return Outcome(State.WAITING, "No contour has arrived.", survey_of(study, None))


def score(job: Job) -> Outcome | None:
    """None if the head stands, though the images that it rests on are gone."""
    study = _read(job)
    if _head_outlasts_its_images(job, study):
        return None
    assessment = _assess(job, study)
    seen = survey_of(study, assessment.case)
    if job.await_input and (awaited := _awaited(job, assessment)):
        return Outcome(State.WAITING, awaited, seen)
    state, inputs = _state(assessment), _inputs(job, assessment)
    if job.await_clinical and state == State.IMAGING_ONLY:
        return Outcome(State.WAITING, assessment.reason, seen, for_clinical=True)
    report = None
    if not job.shadow and inputs != job.reported_inputs:
        report = NewDocument.of(Kind.SR, build_report(assessment, _link(job), job.sr_class))
    names = assessment.model.manifest.features
    rows = [[it.features[name] for name in names] for it in assessment.findings if it.score]
    return Outcome(
        state,
        assessment.reason,
        seen,
        inputs=inputs,
        basis=_basis(job, study, _series_of(assessment.case)) if assessment.case else "",
        results=results_of(assessment),
        features=np.array(rows, "<f8").tobytes(),
        report=report,
    )


def illustrate(job: Job) -> list[NewDocument]:
    """The pictures that go with the head; none if the inputs have moved on."""
    assessment = _assess(job, _read(job))
    if _inputs(job, assessment) != job.reported_inputs:
        return []
    builders = {Kind.PICTURE: build_picture} | ({Kind.PDF: build_pdf} if job.pdf else {})
    return [NewDocument.of(kind, build(assessment, _link(job))) for kind, build in builders.items()]


def _read(job: Job) -> Study:
    source = read_instance(job.header)
    studies, strays = survey(job.files, job.rules, received=True)
    if studies and strays:
        # Each was read when it came. Without it, an older contour could pass for the newest.
        raise Refusal(f"A file that was received is lost. {strays[0].reason} Send the study again.")
    if studies:
        return replace(studies[0], source=source)
    text = source.fields.text
    return Study(text("StudyInstanceUID"), text("PatientID"), (), (), (), (), None, source)


def _assess(job: Job, study: Study) -> Assessment:
    if job.refusal:
        # Without the self-check, which may be the very thing that failed.
        return not_scored(open_bundle(job.model), study, Refusal(job.refusal))
    model = _checked_model(job.model)
    assessment = assess(model, study, job.clinical, job.cache)
    if job.shortfall and assessment.case is None:
        return not_scored(model, study, Refusal(f"{job.shortfall} {assessment.reason}"))
    return assessment


def _awaited(job: Job, assessment: Assessment) -> str | None:
    if (case := assessment.case) is None:
        return assessment.reason if assessment.incomplete or job.shortfall else None
    if case.awaited_images:
        return f"The contours cite {case.awaited_images} image(s) that have not arrived."
    return None


def _state(assessment: Assessment) -> State:
    statuses = {finding.status for finding in assessment.findings}
    return next(it for it in (State.IMAGING_ONLY, State.SCORED, State.NOT_SCORED) if it in statuses)


def _link(job: Job) -> Link:
    return Link(job.series_uid, predecessor_of(job.previous) if job.previous else None)


def _inputs(job: Job, assessment: Assessment) -> str:
    return digest_of(assessment.inputs, job.context)


def _head_outlasts_its_images(job: Job, study: Study) -> bool:
    if job.refusal or not job.reported_basis:
        return False
    used = set(json.loads(job.reported_basis)["series"])
    return bool(used & job.deleted) and _basis(job, study, used) == job.reported_basis


def _series_of(case: Case) -> set[str]:
    return {uid for stack in case.stacks.values() for uid in stack.series_uids}


def _basis(job: Job, study: Study, series: set[str]) -> str:
    """The series that a score was measured on, and a name for all else but their pixels."""
    contours = {(it.file.uid, it.file.created, it.label, _content(it)) for it in study.segments}
    values = {name: given.value for name, given in job.clinical.items()}
    damaged = sum(bool(file.instance.damage) for file in study.mask_files)
    members = {uid: job.members.get(uid) for uid in series}
    digest = digest_of(job.context, values, sorted(contours), damaged, members)
    return json.dumps({"series": sorted(series), "digest": digest})


def _content(segment: Segment) -> str:
    try:
        parts: Any = segment.shape.content
    except Refusal:
        return ""
    return digest_of(sorted(hashlib.sha256(repr(part).encode()).hexdigest() for part in parts))
