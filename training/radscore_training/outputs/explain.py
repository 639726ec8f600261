"""Shapley values and the learning curve, for the report."""

from collections.abc import Sequence

import numpy as np

from radscore.arrays import Floats
from radscore.model.bundle import RAD_SCORE, Model
from radscore.model.clinical import ClinicalInput
from radscore.model.roc import auc
from radscore.model.shapley import shapley_values
from radscore_training.cases import Cases, Rows
from radscore_training.fitting.folds import Fold, each, make_folds, shuffled_patients
from radscore_training.fitting.selection import Pool, mrmr
from radscore_training.fitting.signature import prepare
from radscore_training.report.findings import Contributions, LearningCurve
from radscore_training.study import Study

MAX_CASES = 300
# A larger signature is explained by groups of correlated features, on fewer cases.
MAX_SINGLE_FEATURES = 30
GROUPS, MAX_GROUPED_CASES = 12, 60
SHARES = (0.4, 0.6, 0.8, 1.0)


def contributions(model: Model, cases: Cases, of: str) -> list[Contributions]:
    """Of the fusion's inputs and of the signature's features, as the bundle computes them."""
    cases = cases.with_columns(model.manifest.features)
    fusion = [_of_fusion(model, _some(cases, MAX_CASES), of)] if model.manifest.clinical else []
    return [*fusion, _of_features(model, cases, of)]


def coded(wanted: ClinicalInput, cases: Cases) -> Floats:
    values = cases.clinical[wanted.name]
    return np.array([wanted.levels.index(v) for v in values] if wanted.levels else values, float)


def learning_curve(study: Study) -> LearningCurve:
    cases, procedure = study.training.cases, study.procedure
    seed = procedure.seed

    def refit(fold: Fold) -> list[tuple[int, float, float]]:
        training, held = map(cases.take, fold)
        patient_of, *classes = shuffled_patients(training.outcomes, training.patients, seed)
        points = []
        for share in SHARES:
            patients = [some[: max(round(share * len(some)), 4)] for some in classes]
            part = training.take(np.isin(patient_of, np.concatenate(patients)))
            task = prepare(part, procedure.settings, procedure.scanners, seed).task(part, held)
            scorer = task.fit(study.predictor.signature.classifier, seed)
            own, other = scorer.scores(task.x), scorer.scores(task.held_x)
            points.append((len(part), auc(task.y, own), auc(task.held_y, other)))
        return points

    sizes, own, other = np.transpose(
        each(refit, make_folds(cases.outcomes, cases.patients, 5, seed))
    )
    method = (
        "Selection and the signature's classifier, at its chosen settings, were refitted on part "
        "of each fold of the training cohort."
    )
    return LearningCurve(sizes.mean(axis=1), own, other, method)


def _some(cases: Cases, most: int) -> Cases:
    return cases.take(np.sort(np.random.default_rng(0).permutation(len(cases))[:most]))


def _of_fusion(model: Model, cases: Cases, of: str) -> Contributions:
    scores = [
        model.score(dict(zip(cases.columns, values, strict=True)), clinical, scanner)
        for values, clinical, scanner in zip(
            cases.values, cases.clinical_rows(), cases.scanners, strict=True
        )
    ]
    inputs = model.manifest.clinical
    return Contributions(
        name="Fusion",
        inputs=[RAD_SCORE, *(wanted.name for wanted in inputs)],
        values=np.column_stack([[s.rad_score for s in scores], *(coded(i, cases) for i in inputs)]),
        shapley=np.array([list(score.contributions.values()) for score in scores]),
        baseline=scores[0].baseline,
        cases=of,
        levels={wanted.name: wanted.levels for wanted in inputs if wanted.levels},
    )


def _of_features(model: Model, cases: Cases, of: str) -> Contributions:
    typical = model.cohort.typical
    names: Sequence[str] = cases.columns
    players = leaders = np.arange(len(names))
    if len(names) > MAX_SINGLE_FEATURES:
        leaders, players = _groups(cases)
        others = np.bincount(players) - 1
        names = [
            f"{names[leader]} and {count} like it" if count else names[leader]
            for leader, count in zip(leaders.tolist(), others, strict=True)
        ]
        cases, typical = _some(cases, MAX_GROUPED_CASES), typical[len(typical) > 3 :: 4]
    cases = _some(cases, MAX_CASES // 2)

    # Under ComBat the scanner is an input too, and so the last player.
    places = model.scanner_places([case.scanner for case in typical])
    background = np.array([case.features for case in typical])
    own_places = model.scanner_places(cases.scanners.tolist())
    values = cases.values[:, leaders]
    rows, harmonised = cases.values, bool(model.manifest.scanners)
    if harmonised:
        rows, background = (
            np.column_stack([rows, own_places]),
            np.column_stack([background, places]),
        )
        players, names = np.append(players, len(names)), [*names, "Scanner"]
        values = np.column_stack([values, own_places])

    def rad_scores(rows: Floats) -> Floats:
        scanners = rows[:, -1].astype(np.int64) if harmonised else np.zeros(len(rows), np.int64)
        return model.graphs.signature(rows[:, : len(cases.columns)], scanners)[0]

    shapley = each(lambda row: shapley_values(rad_scores, row, background, players, 512), rows)
    baseline = float(rad_scores(background).mean())
    return Contributions("Signature", names, values, np.array(shapley), baseline, "Rad-score", of)


def _groups(cases: Cases) -> tuple[Rows, Rows]:
    """Features that mRMR picks as leaders, and each feature's most correlated leader."""
    pool = Pool(cases.values, cases.outcomes, cases.patients, {}, 0)
    standard = pool.standard
    leaders = mrmr(standard, pool.relevance, GROUPS)
    players = np.abs(standard.T @ standard[:, leaders]).argmax(axis=1)
    players[leaders] = np.arange(len(leaders))
    return leaders, players
