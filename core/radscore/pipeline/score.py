"""From a study to a result, for the score command and the service alike."""

from collections.abc import Mapping
from typing import Any

from radscore.case.case import Case, Lesion
from radscore.case.select import select_case
from radscore.dicom.study import Study
from radscore.errors import Incomplete, Refusal
from radscore.model.bundle import Model, imaging_of
from radscore.model.clinical import Given
from radscore.pipeline.features import Extractor, largest_diameter_mm
from radscore.pipeline.header_values import header_values
from radscore.report.assessment import Assessment, Finding
from radscore.runtime.cache import StepCache, digest_of

# By the name of the model's input.
Clinical = Mapping[str, Given]


def assess(
    model: Model,
    study: Study,
    clinical: Clinical | None = None,
    cache: StepCache | None = None,
    threads: int | None = None,
) -> Assessment:
    imaging = imaging_of(model)
    try:
        case = select_case(study, model.manifest.scope, imaging)
    except Refusal as refusal:
        return not_scored(model, study, refusal)
    extractor = Extractor.from_case(imaging, case, cache or StepCache(), threads)
    stated = header_values(model.manifest.clinical, case.stacks.values())
    given = {name: Given(value, "from the images' headers") for name, value in stated.items()}
    given |= clinical or {}
    findings = tuple(_finding(model, case, lesion, extractor, given) for lesion in case.lesions)
    inputs = digest_of(
        model.digest,
        {name: image.digest for name, image in case.images.items()},
        sorted(map(_inputs_of, findings)),
    )
    return Assessment(model, study, case, findings, inputs, motion=extractor.motion)


def not_scored(model: Model, study: Study, refusal: Refusal) -> Assessment:
    findings = (Finding(reason=str(refusal)),)
    inputs = digest_of(model.digest, str(refusal))
    return Assessment(model, study, None, findings, inputs, isinstance(refusal, Incomplete))


def results_of(assessment: Assessment) -> list[dict[str, Any]]:
    """Each lesion's outcome as plain data."""
    return [
        {
            "lesion": finding.lesion and finding.lesion.label,
            "status": finding.status,
            "probability": finding.score and finding.score.probability,
            "reason": finding.reason,
            "summary": assessment.describe(finding),
            "threshold": finding.score and finding.score.threshold,
            "rad_score": finding.score and finding.score.rad_score,
            "volume_ml": finding.lesion and finding.lesion.volume_ml,
            "diameter_mm": finding.diameter_mm,
            "clinical": finding.score and finding.score.clinical,
            "contributions": finding.score and finding.score.contributions,
        }
        for finding in assessment.findings
    ]


def _finding(
    model: Model, case: Case, lesion: Lesion, extractor: Extractor, clinical: Clinical
) -> Finding:
    if lesion.refusal:
        return Finding(lesion, reason=lesion.refusal)
    try:
        features = extractor.features(lesion.masks, model.manifest.features)
        if unlike := model.unlike_training(features):
            raise Refusal(unlike)
        diameter_mm = largest_diameter_mm(next(iter(lesion.masks.values())))
        measured = {"volume": lesion.volume_ml, "diameter": diameter_mm}
        given = dict(clinical) | {
            it.name: Given(measured[it.from_mask], "measured on the contour")
            for it in model.manifest.clinical
            if it.from_mask
        }
        values = {name: it.value for name, it in given.items()}
        try:
            score, reason = model.score(features, values, case.scanner), None
        except Incomplete as missing:
            score, reason = model.score(features, None, case.scanner), str(missing)
    except Refusal as refusal:
        return Finding(lesion, reason=str(refusal))
    sources = {name: given[name].source for name in score.clinical}
    return Finding(lesion, score, reason, diameter_mm, features, sources)


def _inputs_of(finding: Finding) -> str:
    lesion, score = finding.lesion, finding.score
    masks = lesion and sorted((place, mask.digest) for place, mask in lesion.masks.items())
    return digest_of(lesion and lesion.label, masks, score and score.clinical, finding.reason)
