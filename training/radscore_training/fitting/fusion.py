"""Models on clinical inputs, with the Rad-score (fusion) or without it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radscore.arrays import Floats
from radscore.model.clinical import ClinicalInput, encode_clinical
from radscore.model.roc import youden_threshold
from radscore_training.cases import Cases
from radscore_training.fitting.classifiers import Classifier, Logistic
from radscore_training.fitting.folds import make_folds
from radscore_training.fitting.scorers import Scaler, Scorer
from radscore_training.fitting.search import Task, Trial, best, compare, final_classifier
from radscore_training.fitting.signature import Calibration, calibrate
from radscore_training.settings import FusionSettings
from radscore_training.statistics.logistic import univariable_p
from radscore_training.statistics.stepwise import stepwise_aic

SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Fusion:
    inputs: tuple[ClinicalInput, ...]
    scaler: Scaler
    classifier: Classifier
    scorer: Scorer
    calibration: Calibration
    threshold: float
    trials: list[Trial]

    def probabilities(self, cases: Cases, rad_scores: Floats | None) -> Floats:
        return self.of_design(design(self.inputs, cases, rad_scores))

    def of_design(self, x: Floats) -> Floats:
        return np.asarray(self.calibration.apply(self.scorer.scores(self.scaler.apply(x))))


def design(inputs: Sequence[ClinicalInput], cases: Cases, rad_scores: Floats | None) -> Floats:
    """The Rad-score, if there is one, and then each input's terms."""
    clinical = encode_clinical(inputs, cases.clinical_rows())
    return clinical if rad_scores is None else np.column_stack([rad_scores, clinical])


def terms(inputs: Sequence[ClinicalInput], with_rad_score: bool) -> list[list[int]]:
    """The design's columns, by input."""
    widths = [1] * with_rad_score + [len(each.terms) for each in inputs]
    ends = np.cumsum(widths)
    return [list(range(end - width, end)) for end, width in zip(ends, widths, strict=True)]


def fit_fusion(
    cases: Cases, rad_scores: Floats | None, settings: FusionSettings, seed: int
) -> Fusion | None:
    """Takes cross-fitted Rad-scores. Gives None if no clinical input earns a place."""
    inputs = _choose_inputs(cases, rad_scores, settings)
    if not inputs:
        return None
    x, y = design(inputs, cases, rad_scores), cases.outcomes
    scaler = Scaler.fit(x)
    x = scaler.apply(x)
    whole = Task(x, y, cases.patients, x[:0], y[:0])
    folds = make_folds(y, cases.patients, settings.folds, seed)
    trials = compare(settings, [whole.within(fold) for fold in folds], seed)
    winner = best(trials)
    classifier = final_classifier(settings, winner, whole, seed)
    scorer = whole.fit(classifier, seed)
    if isinstance(classifier, Logistic):
        # Its own log-odds stand, so that the odds ratios and the nomogram are the model.
        scores, calibration = scorer.scores(x), Calibration()
    else:
        scores = winner.cross_fitted(folds)
        calibration = calibrate(scores, y)
    threshold = youden_threshold(y, calibration.apply(scores))
    return Fusion(inputs, scaler, classifier, scorer, calibration, threshold, trials)


def _choose_inputs(
    cases: Cases, rad_scores: Floats | None, settings: FusionSettings
) -> tuple[ClinicalInput, ...]:
    inputs = [each for each in cases.inputs if len(set(cases.clinical[each.name].tolist())) > 1]
    y = cases.outcomes
    # The Rad-score is the first term, and never leaves.
    first = int(rad_scores is not None)
    if inputs and settings.p_below:
        p_values = univariable_p(design(inputs, cases, None), y, terms(inputs, False))
        inputs = [each for each, p in zip(inputs, p_values, strict=True) if p < settings.p_below]
    if inputs and settings.stepwise:
        x = design(inputs, cases, rad_scores)
        kept = stepwise_aic(x, y, terms(inputs, bool(first)), keep=range(first))
        inputs = [inputs[term - first] for term in kept[first:]]
    while inputs and settings.max_vif:
        fit = Logistic().fit(design(inputs, cases, rad_scores), y, 0).fit
        assert fit is not None
        # A term that others determine wholly has neither figure.
        inflation = np.nan_to_num(fit.vif(), nan=np.inf)
        inflation[fit.p_values <= SIGNIFICANT] = 0
        worst = [inflation[columns].min() for columns in terms(inputs, bool(first))[first:]]
        if max(worst) <= settings.max_vif:
            break
        del inputs[int(np.argmax(worst))]
    return tuple(inputs)
