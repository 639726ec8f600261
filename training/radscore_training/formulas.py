"""Validates a recipe's published Rad-score formulas, re-standardised on a site's own cohort.

The papers omit their features' means and deviations, so the formulas cannot be deployed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.clinical import ClinicalInput
from radscore.model.recipe import Outcome, Recipe
from radscore.text import listed, plain
from radscore_training.cases import Cases
from radscore_training.fitness import fit_to_score, require_both_classes
from radscore_training.fitting.predictor import Predictions
from radscore_training.fitting.scorers import varies
from radscore_training.graph import sigmoid
from radscore_training.loading.assemble import Account, assemble
from radscore_training.loading.clinical import read_clinical
from radscore_training.options import Options
from radscore_training.outputs.explain import coded
from radscore_training.outputs.findings import split_of
from radscore_training.report.findings import Findings, Signature
from radscore_training.settings import Formula, Training
from radscore_training.study import MIN_PER_CLASS_HELD_OUT, Scored, read_source

_NOT_CLINICAL = ("intercept", "rad_score")


def fusion_log_odds(formula: Formula, rad_scores: Floats, clinical: Mapping[str, Floats]) -> Floats:
    terms = {"intercept": np.ones(len(rad_scores)), "rad_score": rad_scores, **clinical}
    return np.asarray(sum(weight * terms[name] for name, weight in formula.fusion.items()))


def validate_formulas(
    recipe: Recipe, only: str | None, options: Options, cohort: Path | None, features: Path | None
) -> tuple[Scored, Findings]:
    """The first formula gives the headline."""
    formulas, account = _chosen(recipe, only), Account()
    source = read_source(recipe, options, cohort, features)
    clinical = read_clinical(source, _inputs(recipe, formulas), (), any_other=False)
    cases = _named_as_published(assemble(source, clinical, recipe, account), formulas)
    cases = fit_to_score(cases, cases.columns, cases.inputs, (), account)
    require_both_classes(cases, MIN_PER_CLASS_HELD_OUT, "The cohort", account)
    if not (varying := varies(cases.values)).all():
        raise Refusal(f"{cases.columns[int(varying.argmin())]} is constant, so it has no z-score.")

    values = {each.name: coded(each, cases) for each in cases.inputs}
    probabilities, thresholds, signatures, scores = {}, {}, [], []
    for name, formula in formulas.items():
        x, weights = cases.with_columns(list(formula.weights)).values, [*formula.weights.values()]
        means, deviations = x.mean(axis=0), x.std(axis=0, ddof=1)
        scores.append((x - means) / deviations @ weights + formula.intercept)
        signatures.append(
            Signature(
                list(formula.weights), x, np.array(weights), formula.intercept, means, deviations
            )
        )
        if formula.fusion and set(formula.fusion) <= {*_NOT_CLINICAL, *values}:
            fused = f"Published {name} fusion"
            probabilities[fused] = sigmoid(fusion_log_odds(formula, scores[-1], values))
            thresholds[fused] = formula.fusion_threshold
        probabilities[f"Published {name}"] = sigmoid(scores[-1])
        thresholds[f"Published {name}"] = 0.5
    predictions = Predictions(scores[0], probabilities)
    scored = Scored("Validation", "external", "the site's cohort", cases, predictions)
    outcome = recipe.outcome or Outcome(name=source.roles.outcome)
    return scored, Findings(
        name=recipe.name,
        outcome=outcome.name,
        main_model=next(iter(probabilities)),
        splits=[split_of(scored, probabilities)],
        thresholds=thresholds,
        version="as published",
        population=recipe.scope.population or "",
        positive=outcome.positive,
        negative=outcome.negative,
        phantom=source.phantom,
        left_out=account.left_out,
        methods=[
            f"The published formulas ({', '.join(formulas)}) were applied with their printed "
            f"coefficients to features z-scored on these {len(cases)} cases, without their "
            "outcomes. Rad-scores were read as log-odds, and cut at a probability of 0.5 where "
            "the paper gives no threshold."
        ],
        notes=[
            *account.notes,
            "The paper's own means and deviations are unknown, so this tests the formula's "
            "ranking more than its calibration, and gives no model to deploy.",
        ],
        signature=signatures[0],
    )


def _chosen(recipe: Recipe, only: str | None) -> dict[str, Formula]:
    formulas = Training.of(recipe).formulas
    if not formulas:
        raise Refusal(
            f"{recipe.name} is a recipe with no published formula. Train it, and validate the "
            "folder 'model' that training writes."
        )
    if only is not None and only not in formulas:
        raise Refusal(f"'{only}' is none of the formulas of {recipe.name}: {', '.join(formulas)}.")
    return formulas if only is None else {only: formulas[only]}


def _inputs(recipe: Recipe, formulas: Mapping[str, Formula]) -> Sequence[ClinicalInput]:
    named = {name for formula in formulas.values() for name in formula.fusion}
    if unknown := named - {*_NOT_CLINICAL, *(each.name for each in recipe.clinical)}:
        raise Refusal(f"{recipe.name}: a formula names {min(unknown)}, which is no clinical input.")
    return [each for each in recipe.clinical if each.name in named]


def _named_as_published(cases: Cases, formulas: Mapping[str, Formula]) -> Cases:
    def key(name: str) -> str:
        # pyradiomics names a sigma of 1 and one of 1.0 differently.
        return plain(name).replace("-0-mm", "-mm")

    wanted = list(dict.fromkeys(name for formula in formulas.values() for name in formula.weights))
    present = {key(column): column for column in cases.columns}
    if absent := [name for name in wanted if key(name) not in present]:
        raise Refusal(
            f"The table lacks features of the published formula: {listed(absent, 3)}. "
            "Use --cohort, or a table that 'radscore extract --cohort' made with this recipe."
        )
    return replace(cases.with_columns([present[key(name)] for name in wanted]), columns=wanted)
