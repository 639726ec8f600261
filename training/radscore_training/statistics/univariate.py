"""Tests of many features at once. x is cases by features, and a constant feature gets p = 1."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import fdtrc, ndtr

from radscore.arrays import Floats


def anova_p(x: Floats, y: ArrayLike) -> Floats:
    event = np.asarray(y) == 1
    positives, negatives = x[event], x[~event]
    within = len(positives) * positives.var(axis=0) + len(negatives) * negatives.var(axis=0)
    gap = positives.mean(axis=0) - negatives.mean(axis=0)
    between = gap**2 * len(positives) * len(negatives) / len(x)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = fdtrc(1, len(x) - 2, between * (len(x) - 2) / within)
    return np.where(np.ptp(x, axis=0) == 0, 1.0, p)


def mann_whitney_p(x: Floats, y: ArrayLike) -> Floats:
    """Exact for groups under 50 without ties; otherwise normal, with continuity correction."""
    event = np.asarray(y) == 1
    total, positives = len(event), int(event.sum())
    pairs = positives * (total - positives)
    ranks = _centred_ranks(x)
    squares = (ranks**2).sum(axis=0)
    excess = np.maximum(abs(ranks[event].sum(axis=0)) - 0.5, 0)
    deviation = np.sqrt(pairs * squares / (total * (total - 1)))
    p = np.asarray(2 * ndtr(-excess / np.where(deviation > 0, deviation, 1)))
    untied = squares == (total**3 - total) / 12
    if max(positives, total - positives) < 50 and untied.any():
        groups = ranks[event][:, untied], ranks[~event][:, untied]
        p[untied] = stats.mannwhitneyu(*groups, method="exact").pvalue
    return p


def spearman(x: Floats) -> Floats:
    """The matrix of rank correlations, in which a constant feature correlates with nothing."""
    ranks = _centred_ranks(x)
    lengths = np.linalg.norm(ranks, axis=0)
    ranks /= np.where(lengths > 0, lengths, 1)
    return np.clip(ranks.T @ ranks, -1, 1)


def _centred_ranks(x: Floats) -> Floats:
    return np.asarray(stats.rankdata(x, axis=0) - (len(x) + 1) / 2)
