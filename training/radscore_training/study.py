"""One study: reads the cases, fits the recipe, and finds how it does on cases it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.imaging import Imaging
from radscore.model.recipe import Recipe
from radscore_training.cases import Cases, Rows
from radscore_training.fitness import fit_to_score, fit_to_train, require_both_classes
from radscore_training.fitting.folds import each, fold_numbers, folds_of
from radscore_training.fitting.predictor import CLINICAL, Predictions, Predictor, Procedure
from radscore_training.loading.assemble import Account, assemble
from radscore_training.loading.clinical import read_clinical
from radscore_training.loading.sources import Source, read_cohort, read_features
from radscore_training.options import Options
from radscore_training.report.findings import Role
from radscore_training.settings import Training
from radscore_training.splits import given_folds, split_cases

# In the training rows of a fold, which are split twice more.
MIN_PER_CLASS_IN_FOLD = 4
MIN_PER_CLASS_HELD_OUT = 2


@dataclass(frozen=True)
class Scored:
    name: str
    role: Role
    # To follow "validated on".
    method: str
    cases: Cases
    predictions: Predictions
    # In cross-validation: each case's fold, and that fold's thresholds by model.
    folds: Rows | None = None
    thresholds: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    recipe: Recipe
    source: Source
    procedure: Procedure
    predictor: Predictor
    training: Scored
    # The first gives the headline.
    validated: list[Scored]
    account: Account


def read_source(
    recipe: Recipe,
    options: Options,
    cohort: Path | None,
    features: Path | None,
    wanted: Sequence[str] | None = None,
) -> Source:
    subgroups = Training.of(recipe).subgroups
    if cohort:
        return read_cohort(cohort, recipe, options, subgroups)
    assert features is not None
    return read_features(features, recipe, options, subgroups, wanted)


def run_study(recipe: Recipe, source: Source, options: Options) -> Study:
    settings, account = Training.of(recipe), Account()
    cases, unasked = _read_cases(recipe, source, options, account)
    cases, held_out = split_cases(cases, source, settings.split, options, account)
    combat = options.combat or settings.harmonise == "combat"
    cases, scanners = fit_to_train(cases, unasked, combat, account)
    imaging = (source.recipe or recipe).imaging
    parts = _parts(imaging, settings.compare, cases.columns)
    procedure = Procedure(settings, options.seed, scanners, parts)
    predictor = procedure.fit(cases)

    signatures = [predictor.signature, *predictor.partial.values()]
    read = list(dict.fromkeys(name for s in signatures for name in s.preparation.features))
    validated = []
    for held in held_out:
        scorable = fit_to_score(held.cases, read, cases.inputs, scanners, account)
        if scorable.rarer_class >= MIN_PER_CLASS_HELD_OUT:
            predictions = predictor.predict(scorable)
            validated.append(Scored(held.name, held.role, held.method, scorable, predictions))
        else:
            reason = f"too few of one class in the {held.role} cohort to give an AUC"
            account.without(scorable, np.ones(len(scorable), bool), reason)
            account.notes.append(f"The model was not validated on {held.method}: {reason}.")
    if not validated:
        folds = fold_numbers(cases.outcomes, cases.patients, settings.split.folds, options.seed)
        validated.append(cross_validate(procedure, cases, folds, account))
    training = Scored("Training", "training", "", cases, predictor.predict(cases))
    return Study(recipe, source, procedure, predictor, training, validated, account)


def run_evaluation(recipe: Recipe, source: Source, options: Options) -> tuple[Scored, Account]:
    """Cross-validates the whole procedure on all cases, whatever split the recipe has."""
    settings, account = Training.of(recipe), Account()
    cases, unasked = _read_cases(recipe, source, options, account)
    combat = options.combat or settings.harmonise == "combat"
    cases, scanners = fit_to_train(cases, unasked, combat, account)
    if options.folds:
        folds = given_folds(cases, source)
    else:
        folds = fold_numbers(cases.outcomes, cases.patients, settings.split.folds, options.seed)
    procedure = Procedure(settings, options.seed, scanners, {})
    return cross_validate(procedure, cases, folds, account), account


def cross_validate(procedure: Procedure, cases: Cases, numbers: Rows, account: Account) -> Scored:
    """Repeats everything that learns in each fold."""
    folds = folds_of(numbers)
    for (training, _), number in zip(folds, np.unique(numbers), strict=True):
        what = f"Without fold {number}, the cohort"
        require_both_classes(cases.take(training), MIN_PER_CLASS_IN_FOLD, what, account)

    def run(fold: tuple[Rows, Rows]) -> tuple[Predictions, dict[str, float]]:
        training, held = map(cases.take, fold)
        predictor = procedure.fit(training)
        predictions = predictor.predict(held)
        # Where no clinical input earned a place, the clinical model knows only the prevalence.
        prevalence = float(training.outcomes.mean())
        probabilities = {CLINICAL: np.full(len(held), prevalence)} | predictions.probabilities
        thresholds = {CLINICAL: 0.5} | predictor.thresholds
        return replace(predictions, probabilities=probabilities), thresholds

    results = each(run, folds)
    order = np.argsort(np.concatenate([held for _, held in folds]))
    fold_of = np.unique(numbers, return_inverse=True)[1]
    models = list(results[0][1])
    predictions = Predictions(
        np.concatenate([found.rad_scores for found, _ in results])[order],
        {
            m: np.concatenate([found.probabilities[m] for found, _ in results])[order]
            for m in models
        },
    )
    thresholds = {m: np.array([own[m] for _, own in results])[fold_of] for m in models}
    method = f"{len(folds)}-fold nested cross-validation"
    return Scored(
        "Cross-validation", "cross-validation", method, cases, predictions, numbers, thresholds
    )


def _read_cases(
    recipe: Recipe, source: Source, options: Options, account: Account
) -> tuple[Cases, set[str]]:
    any_other = Training.of(recipe).any_clinical
    clinical = read_clinical(source, recipe.clinical, options.clinical, any_other)
    cases = assemble(source, clinical, recipe, account)
    if not len(cases):
        raise Refusal(f"{source.table.source} has no case with both an outcome and features.")
    return cases, clinical.unasked


def _parts(imaging: Imaging, by: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each image or region, where they are some of the columns and not all."""
    groups: dict[str, list[str]] = {}
    for image in imaging.images:
        for region in imaging.regions:
            for kind, name in (("images", image), ("regions", region)):
                if kind in by:
                    groups.setdefault(name, []).append(imaging.prefix(image, region))
    parts = {
        f"{name} alone": [c for c in columns if c.casefold().startswith(tuple(prefixes))]
        for name, prefixes in groups.items()
    }
    return {name: own for name, own in parts.items() if 0 < len(own) < len(columns)}
