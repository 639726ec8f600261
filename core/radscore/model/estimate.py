"""Estimates with 95% confidence intervals."""

import math
from dataclasses import dataclass

from scipy.special import betaincinv, ndtr, ndtri

Z95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    """NaN stands for whatever the data cannot give."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """An estimate with the two-sided p value of its being zero."""

    estimate: Estimate
    p: float


UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def wald(value: float, error: float) -> Difference:
    p = float(2 * ndtr(-abs(value) / error)) if error else (math.nan if value else 1.0)
    return Difference(Estimate(value, value - Z95 * error, value + Z95 * error), p)


def proportion(count: int, total: int) -> Estimate:
    """With the exact interval of Clopper and Pearson."""
    if not total:
        return UNKNOWN
    low = betaincinv(count, total - count + 1, 0.025) if count else 0
    high = betaincinv(count + 1, total - count, 0.975) if count < total else 1
    return Estimate(count / total, float(low), float(high))
