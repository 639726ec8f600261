"""From a study to a result, for the score command and the service alike."""

from collections.abc import Mapping

from radscore.case.select import Case, Lesion, select_case
from radscore.dicom.study import Study
from radscore.errors import Incomplete, Refusal
from radscore.model.bundle import Model
from radscore.model.clinical import ClinicalValue
from radscore.model.imaging import Imaging
from radscore.pipeline.features import Extractor, largest_diameter_mm
from radscore.report.assessment import Assessment, Finding
from radscore.runtime.cache import StepCache, digest_of

Clinical = Mapping[str, ClinicalValue]


def imaging_of(model: Model) -> Imaging:
    """Refuses a model that cannot tell which images it is for."""
    manifest = model.manifest
    if manifest.imaging is None:
        raise Refusal(
            f"Model {manifest.name} was trained on a table that 'radscore extract --cohort' did "
            "not make, so its imaging settings are unknown and it cannot score images."
        )
    if not (manifest.scope.modality and all(i.sequence for i in manifest.imaging.images.values())):
        raise Refusal(
            f"Model {manifest.name} does not record which modality and sequence it is for, so it "
            "cannot score images. Train it with 'modality' and 'sequence' columns in the cohort."
        )
    return manifest.imaging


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
    findings = tuple(
        _finding(model, case, lesion, extractor, clinical or {}) for lesion in case.lesions
    )
    inputs = digest_of(
        model.digest,
        {name: image.digest for name, image in case.images.items()},
        sorted(map(_inputs_of, findings)),
    )
    return Assessment(model, study, case, findings, inputs)


def not_scored(model: Model, study: Study, refusal: Refusal) -> Assessment:
    findings = (Finding(reason=str(refusal)),)
    inputs = digest_of(model.digest, str(refusal))
    return Assessment(model, study, None, findings, inputs, isinstance(refusal, Incomplete))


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
        values = dict(clinical)
        values |= {i.name: measured[i.from_mask] for i in model.manifest.clinical if i.from_mask}
        scanner = next(iter(case.stacks.values())).scanner
        try:
            score, reason = model.score(features, values, scanner), None
        except Incomplete as missing:
            score, reason = model.score(features, None, scanner), str(missing)
    except Refusal as refusal:
        return Finding(lesion, reason=str(refusal))
    return Finding(lesion, score, reason, diameter_mm, features)


def _inputs_of(finding: Finding) -> str:
    lesion, score = finding.lesion, finding.score
    masks = lesion and sorted((place, mask.digest) for place, mask in lesion.masks.items())
    return digest_of(lesion and lesion.label, masks, score and score.clinical, finding.reason)
