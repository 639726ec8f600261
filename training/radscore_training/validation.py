"""Tries a frozen bundle on new cases."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from radscore.dicom.acquisition import same_b_value
from radscore.errors import Refusal
from radscore.model.bundle import Model
from radscore.model.clinical import encode_clinical
from radscore.model.imaging import ImageSpec, Imaging
from radscore.model.recipe import Recipe
from radscore_training.cases import Cases
from radscore_training.fitness import fit_to_score, require_both_classes
from radscore_training.fitting.predictor import FUSION, RADIOMICS, Predictions
from radscore_training.loading.assemble import Account, assemble, table_rows
from radscore_training.loading.clinical import read_clinical
from radscore_training.loading.sources import Source
from radscore_training.options import Options
from radscore_training.outputs.explain import contributions
from radscore_training.outputs.findings import split_of
from radscore_training.report.findings import Findings
from radscore_training.study import MIN_PER_CLASS_HELD_OUT, Scored, read_source


def validate_model(
    model: Model, options: Options, cohort: Path | None, features: Path | None
) -> tuple[Scored, Findings]:
    manifest, account = model.manifest, Account()
    cases = _read_cases(model, options, cohort, features, account)
    require_both_classes(cases, MIN_PER_CLASS_HELD_OUT, "The cohort", account)
    rad_scores, imaging, fused = model.graphs.run(
        cases.values,
        model.scanner_places(cases.scanners.tolist()),
        encode_clinical(manifest.clinical, cases.clinical_rows()),
    )
    predictions = Predictions(rad_scores, {FUSION: fused, RADIOMICS: imaging})
    scored = Scored("Validation", "external", "a new cohort", cases, predictions)
    thresholds = {FUSION: manifest.threshold} if manifest.clinical else {}
    thresholds[RADIOMICS] = manifest.imaging_only.threshold
    before = manifest.validation
    return scored, Findings(
        name=manifest.name,
        outcome=manifest.outcome.name,
        main_model=next(iter(thresholds)),
        splits=[split_of(scored, thresholds)],
        thresholds=thresholds,
        version=manifest.version,
        population=manifest.scope.population or "",
        positive=manifest.outcome.positive,
        negative=manifest.outcome.negative,
        phantom=manifest.phantom,
        left_out=account.left_out,
        methods=[
            f"Version {manifest.version} of {manifest.name} was applied to {len(cases)} cases, "
            "with its features, coefficients, calibration and thresholds unchanged.",
            f"It was trained on {manifest.training.cases} cases, and its own validation "
            f"({before.method}) gave an AUC of {before.auc:.3f}.",
        ],
        notes=[*account.notes, *_likeness(model, cases)],
        contributions=contributions(model, cases, "validation"),
    )


def _read_cases(
    model: Model, options: Options, cohort: Path | None, features: Path | None, account: Account
) -> Cases:
    manifest = model.manifest
    if cohort and manifest.imaging is None:
        raise Refusal(
            f"{manifest.name} was trained on a table of unknown settings, so it cannot score "
            "images. Validate it with --features."
        )
    recipe = Recipe(
        name=manifest.name,
        outcome=manifest.outcome,
        scope=manifest.scope,
        imaging=manifest.imaging or Imaging(),
    )
    source = read_source(recipe, options, cohort, features, manifest.features)
    _check_origin(model, source, account)
    # A value beyond the limits costs its case below, and not the whole table.
    unlimited = [each.model_copy(update={"limits": None}) for each in manifest.clinical]
    clinical = read_clinical(source, unlimited, (), any_other=False)
    if absent := [each.name for each in manifest.clinical if each.name not in clinical.values]:
        raise Refusal(f"{source.table.source} has no column for {', '.join(absent)}.")
    cases = assemble(source, replace(clinical, notes=[]), recipe, account)
    limits = manifest.scope.lesion_volume_ml
    if features and limits and "volume" in source.mask_sizes:
        volumes = source.mask_sizes["volume"][table_rows(cases)]
        beyond = (volumes < limits.min) | (volumes > limits.max)
        cases = account.without(cases, beyond, "lesion volume outside the model's limits")
    return fit_to_score(cases, manifest.features, manifest.clinical, manifest.scanners, account)


def _check_origin(model: Model, source: Source, account: Account) -> None:
    ours, theirs = model.manifest.imaging, source.recipe.imaging if source.recipe else None
    if ours is None:
        return
    if theirs is None:
        account.notes.append(
            "radscore did not make this table, so nothing shows that its features were extracted "
            "as the model's were."
        )
    elif not measure_alike(ours, theirs):
        raise Refusal(
            f"{source.table.source} was extracted with other sequences or settings than the "
            "model's. Validate with --cohort, which uses the model's own."
        )


def measure_alike(ours: Imaging, theirs: Imaging) -> bool:
    """Whether their features mean the same. Segments' labels may differ between sites."""

    def settings(imaging: Imaging) -> object:
        images = {
            name: (spec.sequence, spec.scaling, imaging.steps_of(name))
            for name, spec in imaging.images.items()
        }
        regions = {n: it.model_dump(exclude={"segments"}) for n, it in imaging.regions.items()}
        return images, regions, imaging.features

    def acquired_alike(one: ImageSpec, other: ImageSpec) -> bool:
        # A cohort's b-value is the one that its scanners reached, such as 995 for 1000.
        planes = {one.plane, other.plane} - {None}
        return len(planes) < 2 and same_b_value(one.b_value or 0, other.b_value or 0)

    return settings(ours) == settings(theirs) and all(
        acquired_alike(spec, theirs.images[name]) for name, spec in ours.images.items()
    )


def _likeness(model: Model, cases: Cases) -> list[str]:
    notes = []
    rows = (dict(zip(cases.columns, values, strict=True)) for values in cases.values)
    if unlike := sum(model.unlike_training(row) is not None for row in rows):
        notes.append(f"Of the {len(cases)} cases, {unlike} lie far outside the training cohort.")
    # Only a training case would repeat an extreme of the training cohort to the last digit.
    extremes = np.array([model.cohort.lowest, model.cohort.highest])
    met_once = (cases.values[:, None] == extremes).sum(axis=0) == 1
    if (met_once & (extremes != extremes.round(4))).mean() > 0.1:
        notes.append(
            "This cohort seems to include cases that the model was trained on, in which case the "
            "figures here are too high."
        )
    return notes
