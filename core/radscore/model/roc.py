"""ROC analysis. A higher score always means positive, and ties count a half."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from radscore.arrays import Floats
from radscore.model.estimate import UNKNOWN, Difference, Estimate, proportion, wald


def auc(outcomes: ArrayLike, scores: ArrayLike) -> float:
    """NaN unless both classes occur."""
    positives, negatives = _by_class(outcomes, scores)
    if not (len(positives) and len(negatives)):
        return math.nan
    return float(_share_below(positives, negatives).mean())


def auc_interval(
    outcomes: ArrayLike, scores: ArrayLike, patients: Sequence[str] | None = None
) -> Estimate:
    """DeLong's interval, in Obuchowski's form for clusters where patients have several rows."""
    if math.isnan(auc(outcomes, scores)):
        return UNKNOWN
    estimate = _delong(outcomes, *_placements(outcomes, scores), patients).estimate
    low, high = np.clip([estimate.low, estimate.high], 0, 1)
    return Estimate(estimate.value, float(low), float(high))


def delong_test(
    outcomes: ArrayLike, first: ArrayLike, second: ArrayLike, patients: Sequence[str] | None = None
) -> Difference:
    """The first AUC less the second, on the same cases."""
    if math.isnan(auc(outcomes, first)):
        return Difference(UNKNOWN, math.nan)
    one, other = _placements(outcomes, first), _placements(outcomes, second)
    return _delong(outcomes, one[0] - other[0], one[1] - other[1], patients)


def roc_curve(outcomes: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Rising thresholds, midway between scores, with their sensitivities and specificities."""
    positives, negatives = map(np.sort, _by_class(outcomes, scores))
    distinct = np.unique(np.asarray(scores, float))
    # The midpoint of adjacent floats may round down to the lower, which must stay negative.
    middles = np.maximum((distinct[:-1] + distinct[1:]) / 2, np.nextafter(distinct[:-1], np.inf))
    thresholds = np.concatenate([[-np.inf], middles, [np.inf]])
    sensitivities = 1 - np.searchsorted(positives, thresholds) / len(positives)
    return thresholds, sensitivities, np.searchsorted(negatives, thresholds) / len(negatives)


def youden_threshold(outcomes: ArrayLike, scores: ArrayLike) -> float:
    """Maximises sensitivity plus specificity; of equals, the one where the two are closest."""
    thresholds, sensitivities, specificities = (part[1:-1] for part in roc_curve(outcomes, scores))
    if not len(thresholds):
        return float(np.max(scores))
    index = sensitivities + specificities
    imbalance = np.where(index >= index.max() - 1e-12, abs(sensitivities - specificities), np.inf)
    return float(thresholds[imbalance.argmin()])


@dataclass(frozen=True)
class Confusion:
    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    def measures(self) -> dict[str, Estimate]:
        tp, fn = self.true_positives, self.false_negatives
        fp, tn = self.false_positives, self.true_negatives
        return {
            "Sensitivity": proportion(tp, tp + fn),
            "Specificity": proportion(tn, tn + fp),
            "PPV": proportion(tp, tp + fp),
            "NPV": proportion(tn, tn + fn),
            "Accuracy": proportion(tp + tn, tp + fn + fp + tn),
        }


def confusion(outcomes: ArrayLike, scores: ArrayLike, threshold: float | Floats) -> Confusion:
    """Positive is at or above the threshold."""
    actual, called = np.asarray(outcomes) == 1, np.asarray(scores) >= threshold
    cells = (actual & called, actual & ~called, ~actual & called, ~actual & ~called)
    return Confusion(*(int(cell.sum()) for cell in cells))


def _by_class(outcomes: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    classes, values = np.asarray(outcomes), np.asarray(scores, float)
    positives, negatives = values[classes == 1], values[classes == 0]
    if len(positives) + len(negatives) != len(values) or np.isnan(values).any():
        raise ValueError("Outcomes must be 0 or 1, and every case needs a score.")
    return positives, negatives


def _share_below(values: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    twice = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return twice / (2 * len(others))


def _placements(outcomes: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    positives, negatives = _by_class(outcomes, scores)
    return _share_below(positives, negatives), 1 - _share_below(negatives, positives)


def _delong(
    outcomes: ArrayLike, positives: Floats, negatives: Floats, patients: Sequence[str] | None
) -> Difference:
    event = np.asarray(outcomes) == 1
    clusters = np.arange(len(event))
    if patients is not None:
        clusters = np.unique(patients, return_inverse=True)[1]
    value, total = float(positives.mean()), clusters.max() + 1
    variance, sums = 0.0, []
    for placements, members in ((positives, clusters[event]), (negatives, clusters[~event])):
        count = len(np.unique(members))
        if count < 2:
            return wald(value, math.nan)
        sums.append(np.bincount(members, (placements - value) / len(members), total))
        variance += count / (count - 1) * float(sums[-1] @ sums[-1])
    variance += float(2 * total / (total - 1) * (sums[0] @ sums[1]))
    return wald(value, math.sqrt(max(variance, 0)))
