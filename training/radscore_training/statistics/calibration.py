"""How well probabilities agree with observed frequencies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, logit

from radscore.arrays import Floats
from radscore.model.estimate import UNKNOWN, Estimate, wald
from radscore_training.cases import Rows
from radscore_training.statistics.logistic import fit_firth, fit_logistic


def brier(outcomes: ArrayLike, probabilities: ArrayLike) -> float:
    return float(np.mean((np.asarray(probabilities, float) - np.asarray(outcomes, float)) ** 2))


def calibration_line(outcomes: Floats, probabilities: Floats) -> tuple[Estimate, Estimate]:
    """The intercept and slope of the outcome on the logit, ideally 0 and 1."""
    fit = fit_logistic(logit(np.clip(probabilities, 1e-12, 1 - 1e-12)), outcomes)
    if fit.separated or fit.aliased:
        return UNKNOWN, UNKNOWN
    intercept = wald(fit.intercept, math.sqrt(fit.covariance[0, 0]))
    return intercept.estimate, fit.wald_tests()[0].estimate


@dataclass(frozen=True)
class RiskGroups:
    sizes: Rows
    observed: Floats
    expected: Floats


def risk_groups(outcomes: Floats, probabilities: Floats, groups: int = 10) -> RiskGroups:
    """Cases between the distinct quantiles of risk, each group closed at its upper end."""
    breaks = np.unique(np.quantile(probabilities, np.arange(groups + 1) / groups))
    group = np.unique(np.searchsorted(breaks[1:-1], probabilities), return_inverse=True)[1]
    sums = (np.bincount(group, values).astype(float) for values in (outcomes, probabilities))
    return RiskGroups(np.bincount(group), *sums)


@dataclass(frozen=True)
class HosmerLemeshow:
    statistic: float
    degrees: int
    p: float


def hosmer_lemeshow(
    outcomes: Floats, probabilities: Floats, *, fitted: bool, groups: int = 10
) -> HosmerLemeshow:
    """`fitted` says that the model was fitted on these cases: that costs two degrees of freedom."""
    risk = risk_groups(outcomes, probabilities, groups)
    squares = (risk.observed - risk.expected) ** 2
    variances = risk.expected * (1 - risk.expected / risk.sizes)
    with np.errstate(divide="ignore"):
        statistic = float((squares[squares > 0] / variances[squares > 0]).sum())
    degrees = len(risk.sizes) - 2 * fitted
    p = float(chdtrc(degrees, statistic)) if degrees > 0 else math.nan
    return HosmerLemeshow(statistic, max(degrees, 0), p)


def smooth(outcomes: Floats, probabilities: Floats, at: Floats) -> Floats:
    """Observed frequency by Cleveland's lowess over two thirds of the cases; NaN out of range."""
    order = np.argsort(probabilities)
    x, y = probabilities[order], outcomes[order]
    extent = x[-1] - x[0]
    # Like R, fit at points up to 1% of the range apart, and join them with lines.
    reach, beyond = (np.searchsorted(x, x + gap, "right").tolist() for gap in (extent / 100, 0))
    anchors = [0]
    while beyond[anchors[-1]] < len(x):
        anchors.append(max(beyond[anchors[-1]], reach[anchors[-1]] - 1))
    offsets = x - x[anchors, None]
    distances = abs(offsets)
    nearest = min(max(int(2 * len(x) / 3 + 1e-7), 2), len(x)) - 1
    radii = np.maximum(np.partition(distances, nearest)[:, nearest, None], 1e-300)
    relative = np.minimum(distances / radii, 1)
    weights = np.where(relative <= 0.999, 1 - relative * relative * relative, 0)
    weights *= weights * weights
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1)
    offsets -= centres[:, None]
    leaning = weights * offsets
    spreads = (leaning * offsets).sum(axis=1)
    slopes = leaning @ y / np.where(spreads > (extent / 1000) ** 2, spreads, np.inf)
    fitted = weights @ y - slopes * centres
    return np.asarray(np.interp(at, x[anchors], fitted, left=np.nan, right=np.nan))


def curve_range(probabilities: Floats, points: int = 50) -> Floats:
    """From the fifth lowest risk to the fifth highest, beyond which a curve rests on too little."""
    ranked = np.sort(probabilities)
    margin = 4 if len(ranked) >= 20 else 0
    return np.linspace(ranked[margin], ranked[-1 - margin], points)


def resamples(
    cases: int, count: int, seed: int, patients: Sequence[str] | None = None
) -> Iterator[Rows]:
    """Bootstrap samples of rows, drawn by patient."""
    random = np.random.default_rng(seed)
    owner = np.arange(cases) if patients is None else np.unique(patients, return_inverse=True)[1]
    total = int(owner.max()) + 1
    for _ in range(count):
        draws = np.bincount(random.integers(total, size=total), minlength=total)
        yield np.repeat(np.arange(cases), draws[owner])


def calibration_band(
    outcomes: Floats, probabilities: Floats, at: Floats, samples: Iterable[Rows]
) -> Floats:
    """The 2.5th and 97.5th percentiles of the smooth curve of fixed predictions."""
    curves = np.array([smooth(outcomes[rows], probabilities[rows], at) for rows in samples])
    covered = ~np.isnan(curves).all(axis=0)
    band = np.full((2, len(at)), np.nan)
    band[:, covered] = np.nanpercentile(curves[:, covered], [2.5, 97.5], axis=0)
    return band


@dataclass(frozen=True)
class CorrectedCalibration:
    predicted: Floats
    apparent: Floats
    corrected: Floats


def bootstrap_calibration(
    x: Floats, outcomes: Floats, samples: Iterable[Rows], firth: bool = False
) -> CorrectedCalibration:
    """A logistic model's calibration curve, less the optimism that refitting it shows."""
    fit = fit_firth if firth else fit_logistic
    probabilities = fit(x, outcomes).probabilities(x)
    at = curve_range(probabilities)
    optimism, counts = np.zeros(len(at)), np.zeros(len(at))
    for rows in samples:
        refitted = fit(x[rows], outcomes[rows]).probabilities(x)
        gap = smooth(outcomes[rows], refitted[rows], at) - smooth(outcomes, refitted, at)
        optimism += np.nan_to_num(gap)
        counts += ~np.isnan(gap)
    apparent = smooth(outcomes, probabilities, at)
    return CorrectedCalibration(
        at, apparent, apparent - optimism / np.where(counts, counts, np.nan)
    )
