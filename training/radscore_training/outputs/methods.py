"""The methods paragraph, written from the recipe and from what was in fact done."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from radscore.model import steps
from radscore.model.imaging import ImageSpec, Imaging
from radscore_training.fitting.classifiers import CLASSIFIERS, Classifier
from radscore_training.fitting.search import Search, Trial, best
from radscore_training.study import Study

_FEATURE_SETTINGS = {
    "resampledPixelSpacing": "voxels of {} mm",
    "binWidth": "bin width {}",
    "binCount": "{} bins",
}


def methods(study: Study) -> list[str]:
    made_by = study.source.recipe
    count = f"{len(study.source.columns):,} features"
    origin = (
        imaging_methods(made_by.imaging, count)
        if made_by
        else [f"{count} were read from a table whose extraction settings are not recorded."]
    )
    return [*origin, *_split(study), *_signature(study), *_fusion(study)]


def imaging_methods(imaging: Imaging, count: str) -> list[str]:
    sequences = list(map(sequence_name, imaging.images.values()))
    regions = [
        f"a {spec.ring_mm:g} mm ring around '{spec.around}'" if spec.around else f"'{name}'"
        for name, spec in imaging.regions.items()
    ]
    chains: dict[str, list[str]] = {}
    for name, sequence in zip(imaging.images, sequences, strict=True):
        if chain := _joined([_step(step) for step in imaging.steps_of(name)]):
            chains.setdefault(chain, []).append(sequence)
    parameters: dict[str, Any] = imaging.features
    setting = parameters.get("setting") or {}
    details = [
        meaning.format(" x ".join(f"{number:g}" for number in np.ravel(setting[key])))
        for key, meaning in _FEATURE_SETTINGS.items()
        if setting.get(key) is not None
    ]
    filters = list(parameters.get("imageType") or ["Original"])
    engine = "pyradiomics" if imaging.engine == "pyradiomics" else "radscore"
    return [
        *(f"Preprocessing of {_joined(names)} was {chain}." for chain, names in chains.items()),
        f"{count} were extracted with {engine} from {_joined(sequences)}, in "
        f"{_joined(regions) if len(regions) > 1 else 'the lesion'} "
        f"({'; '.join(['image types ' + ', '.join(filters), *details])}).",
    ]


def sequence_name(image: ImageSpec) -> str:
    b_value = "" if image.b_value is None else f" (b = {image.b_value:g})"
    plane = f"{image.plane} " if image.plane else ""
    return (plane + image.sequence if image.sequence else f"the contoured {plane}series") + b_value


def described(classifier: Classifier) -> str:
    """Its settings, as a recipe would give them."""
    settings = classifier.model_dump(exclude_unset=True).items()
    return ", ".join(f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in settings)


def _step(step: steps.Step) -> str:
    match step:
        case steps.N4():
            return "N4 bias-field correction"
        case steps.Register():
            return f"rigid registration to '{step.to}'"
        case steps.Resample():
            kind = "B-spline" if step.interpolator == "bspline" else "trilinear"
            return f"{kind} resampling to {step.spacing_mm:g} mm"
        case steps.Smooth():
            return f"Gaussian smoothing (sigma {step.sigma_mm:g} mm)"
        case steps.ClipAndScale():
            (low, high), (start, end) = step.percentiles, step.scale_to
            return f"scaling of percentiles {low:g} to {high:g} onto {start:g} to {end:g}"
        case steps.ZScore():
            where = f" of {step.only_on} images" if step.only_on else ""
            return f"z-scoring{where} (times {step.scale:g})"


def _split(study: Study) -> list[str]:
    cases = len(study.training.cases)
    if study.validated[0].role == "cross-validation":
        return [
            f"The model was fitted on all {cases} cases. Its performance was estimated by "
            f"{study.validated[0].method}, grouped by patient, in which every step below was "
            "repeated within each fold."
        ]
    held = _joined([f"{each.method} (n = {len(each.cases)})" for each in study.validated])
    return [f"The model was fitted on {cases} cases alone, and validated on {held}."]


def _signature(study: Study) -> list[str]:
    settings, signature = study.procedure.settings, study.predictor.signature
    sentences = []
    if scanners := study.procedure.scanners:
        sentences.append(f"Features were harmonised across {len(scanners)} scanners by ComBat.")
    kept = [
        f"{step.method} ({len(choice.kept):,} remained)"
        for step, choice in zip(settings.selection, signature.preparation.choices, strict=True)
        if not choice.skipped
    ]
    if kept:
        sentences.append(f"Features were kept {'; then '.join(kept)}.")
    model = _model(settings.signature, signature.trials, signature.classifier)
    sentences.append(f"On z-scored features, the Rad-score came from {model}.")
    if settings.signature.final == "steadiest-fold":
        sentences.append(
            "Of the folds' models, the one was kept whose held-out AUC was nearest, in sum, to "
            "its own training AUC and to the mean held-out AUC."
        )
    sentences.append(
        "Each training case got a cross-fitted Rad-score from the fold that held it out "
        f"({len(signature.trials[0].aucs)} folds, selection included), and Platt's sigmoid on "
        "those gave the imaging-only probability."
    )
    return sentences


def _fusion(study: Study) -> list[str]:
    settings, fusion = study.procedure.settings.fusion, study.predictor.fusion
    offered = [each.name for each in study.training.cases.inputs]
    rules = [
        *[f"univariable logistic regression (p < {settings.p_below})"] * bool(settings.p_below),
        *["backward stepwise selection by AIC"] * settings.stepwise,
    ]
    if settings.max_vif:
        rules.append(f"collinearity (VIF above {settings.max_vif:g} with p > 0.05)")
    sentences = []
    if offered and rules:
        sentences.append(f"Clinical inputs ({_joined(offered)}) were screened by {_joined(rules)}.")
    if fusion:
        inputs = _joined(["the cross-fitted Rad-score", *(each.name for each in fusion.inputs)])
        model = _model(settings, fusion.trials, fusion.classifier)
        sentences.append(f"The fusion of {inputs} used {model}.")
    elif offered:
        sentences.append("No clinical input remained beside the Rad-score.")
    sentences.append("Thresholds maximised Youden's index in training, and were then frozen.")
    return sentences


def _model(search: Search, trials: Sequence[Trial], classifier: Classifier) -> str:
    settings = described(classifier)
    title = CLASSIFIERS[best(trials).name][1]
    text = "the " * title[0].islower() + title + (f" ({settings})" if settings else "")
    spaces = search.classifiers.values()
    tuned = any(not isinstance(v, int | float | str | None) for s in spaces for v in s.values())
    if tuned:
        text += f", tuned by {'grid' if search.search == 'grid' else 'Bayesian'} search"
    if len(trials) > 1:
        rivals = _joined([CLASSIFIERS[trial.name][1] for trial in trials])
        text += f", which had the best cross-validated AUC in training among {rivals}"
    return text


def _joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
