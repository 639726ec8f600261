"""From features to a Rad-score: harmonisation, selection, scaling and a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.model.roc import auc
from radscore_training.cases import Cases, Rows
from radscore_training.fitting.classifiers import Classifier
from radscore_training.fitting.combat import Combat, fit_combat
from radscore_training.fitting.folds import Fold, each, make_folds
from radscore_training.fitting.scorers import Scaler, Scorer, varies
from radscore_training.fitting.search import Task, Trial, best, compare, final_classifier
from radscore_training.fitting.selection import Choice, Pool
from radscore_training.graph import Values, sigmoid
from radscore_training.settings import Training

# A signature that found nothing still ranks cases its own way, and never the opposite.
FLATTEST_SLOPE = 0.05


@dataclass(frozen=True)
class Preparation:
    """What is done to features before a classifier sees them."""

    features: list[str]
    combat: Combat | None
    scaler: Scaler
    # How many features varied at all, and what each selection step then chose.
    varying: int
    choices: list[Choice]

    def apply(self, cases: Cases) -> Floats:
        values = cases.with_columns(self.features).values
        if self.combat:
            values = self.combat.apply(values, cases.scanners)
        return np.asarray(self.scaler.apply(values))

    def task(self, training: Cases, held: Cases) -> Task:
        weights = self.choices[-1].weights if self.choices else None
        x, held_x = self.apply(training), self.apply(held)
        return Task(x, training.outcomes, training.patients, held_x, held.outcomes, weights)


@dataclass(frozen=True)
class Calibration:
    """Platt's sigmoid, from a score to a probability."""

    intercept: float = 0.0
    slope: float = 1.0

    def apply(self, scores: Values) -> Values:
        return sigmoid(scores * self.slope + self.intercept)


@dataclass(frozen=True)
class Signature:
    preparation: Preparation
    classifier: Classifier
    scorer: Scorer
    calibration: Calibration
    trials: list[Trial]
    # Each training row's Rad-score from the fold that held it out, selection included.
    cross_fitted: Floats

    def rad_scores(self, cases: Cases) -> Floats:
        return self.scorer.scores(self.preparation.apply(cases))

    def probabilities(self, cases: Cases) -> Floats:
        return np.asarray(self.calibration.apply(self.rad_scores(cases)))


def fit_signature(
    cases: Cases, settings: Training, scanners: tuple[str, ...], seed: int
) -> Signature:
    """Selects features once in each fold, and tries every classifier on those."""
    search = settings.signature
    folds = make_folds(cases.outcomes, cases.patients, search.folds, seed)

    def prepared(fold: Fold) -> tuple[Preparation, Task]:
        training, held = map(cases.take, fold)
        preparation = prepare(training, settings, scanners, seed)
        return preparation, preparation.task(training, held)

    whole = [(np.arange(len(cases)), np.arange(0))] if search.final == "refit" else []
    preparations, tasks = zip(*each(prepared, [*folds, *whole]), strict=True)
    trials = compare(search, tasks[: len(folds)], seed)
    winner = best(trials)
    if whole:
        chosen, classifier = -1, final_classifier(search, winner, tasks[-1], seed)
        scorer = tasks[-1].fit(classifier, seed)
    else:
        chosen = steadiest(winner, tasks)
        classifier, scorer = winner.classifiers[chosen], winner.scorers[chosen]
    cross_fitted = winner.cross_fitted(folds)
    calibration = calibrate(cross_fitted, cases.outcomes)
    return Signature(preparations[chosen], classifier, scorer, calibration, trials, cross_fitted)


def prepare(cases: Cases, settings: Training, scanners: tuple[str, ...], seed: int) -> Preparation:
    values, repeats, combat = cases.values, dict(cases.repeats), None
    kept: Rows = np.flatnonzero(varies(values))
    if not (varying := len(kept)):
        raise Refusal("No feature varies between the training cases, so nothing can be learned.")
    if scanners:
        combat = fit_combat(values, cases.scanners, scanners)
        values = combat.apply(values, cases.scanners)
        repeats = {kind: combat.apply(again, cases.scanners) for kind, again in repeats.items()}
    choices = []
    for step in settings.selection:
        repeated = {kind: again[:, kept] for kind, again in repeats.items()}
        pool = Pool(values[:, kept], cases.outcomes, cases.patients, repeated, seed)
        choices.append(step.choose(pool))
        kept = kept[choices[-1].kept]
    return Preparation(
        features=[cases.columns[place] for place in kept],
        combat=combat.of_columns(kept) if combat else None,
        scaler=Scaler.fit(values[:, kept]),
        varying=varying,
        choices=choices,
    )


def steadiest(trial: Trial, tasks: Sequence[Task]) -> int:
    """The fold whose held-out AUC is, in sum, nearest its own training AUC and all folds' mean."""
    own = [auc(t.y, scorer.scores(t.x)) for t, scorer in zip(tasks, trial.scorers, strict=True)]
    return int(np.argmin(np.abs(own - trial.aucs) + np.abs(trial.aucs - trial.aucs.mean())))


def calibrate(scores: Floats, outcomes: Floats) -> Calibration:
    """Fits on cross-fitted scores. Scores are already near log-odds, so a standard normal prior
    holds the slope near 1 where the cases say little, or separate completely."""
    centre = scores.mean()
    design = np.column_stack([np.ones(len(scores)), scores - centre])

    def loss(line: Floats) -> tuple[float, Floats]:
        logits, doubt = design @ line, line[1] - 1
        value = (np.logaddexp(0, logits) - outcomes * logits).sum() + doubt**2 / 2
        return value, (sigmoid(logits) - outcomes) @ design + [0, doubt]

    bounds = [(None, None), (FLATTEST_SLOPE, None)]
    level, slope = minimize(loss, [0, 1], jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13).x
    return Calibration(float(level - slope * centre), float(slope))
