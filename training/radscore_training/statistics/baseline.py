"""The two-group tests of a baseline table."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import gammaln

from radscore.arrays import Floats
from radscore_training.statistics.univariate import mann_whitney_p

_MAX_TABLES = 2_000_000
_SIMULATED_TABLES = 100_000


@dataclass(frozen=True)
class Comparison:
    method: str
    p: float


UNTESTED = Comparison("", math.nan)


def looks_normal(values: Floats) -> bool:
    """Whether Shapiro and Wilk's test, which holds for 3 to 5,000 values, accepts them."""
    testable = 3 <= len(values) <= 5000 and np.ptp(values) > 0
    return bool(testable and stats.shapiro(values).pvalue > 0.05)


def compare_numbers(first: Floats, second: Floats, normal: bool) -> Comparison:
    if not (len(first) and len(second)):
        return UNTESTED
    if normal:
        return Comparison("Welch", float(stats.ttest_ind(first, second, equal_var=False).pvalue))
    values = np.concatenate([first, second])[:, None]
    p = mann_whitney_p(values, np.arange(len(values)) < len(first))
    return Comparison("Mann-Whitney", float(p[0]))


def compare_counts(first: ArrayLike, second: ArrayLike) -> Comparison:
    """Counts by level in two groups: chi-squared, or Fisher's test if under 5 are expected."""
    table = np.array([first, second], np.int64)
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2 or not table.any(axis=1).all():
        return UNTESTED
    test = stats.chi2_contingency(table)
    if test.expected_freq.min() < 5:
        return _fisher(table)
    return Comparison("Yates" if table.shape[1] == 2 else "Chi-squared", float(test.pvalue))


def _fisher(table: NDArray[np.int64]) -> Comparison:
    """The chance of a table with these margins that is no likelier than this one."""
    totals, drawn = table.sum(axis=0), int(table[0].sum())
    # The slack keeps equally likely tables from being told apart by rounding.
    observed = _log_choose(totals, table[0]).sum() + 1e-7
    *smaller, largest = sorted(totals.tolist())
    if math.prod(total + 1 for total in smaller) > _MAX_TABLES:
        tables = np.random.default_rng(0).multivariate_hypergeometric(
            totals, drawn, _SIMULATED_TABLES
        )
        rarer = int((_log_choose(totals, tables).sum(axis=1) <= observed).sum())
        return Comparison("Fisher, simulated", (rarer + 1) / (_SIMULATED_TABLES + 1))
    left, ways = np.array([drawn]), np.zeros(1)
    for total in smaller:
        counts = np.arange(total + 1)
        left = (left[:, None] - counts).ravel()
        ways = (ways[:, None] + _log_choose(total, counts)).ravel()
    possible = (left >= 0) & (left <= largest)
    ways = ways[possible] + _log_choose(largest, left[possible])
    p = np.exp(ways[ways <= observed] - _log_choose(totals.sum(), drawn)).sum()
    return Comparison("Fisher", min(float(p), 1.0))


def _log_choose(total: ArrayLike, count: ArrayLike) -> Floats:
    n, k = np.asarray(total), np.asarray(count)
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
