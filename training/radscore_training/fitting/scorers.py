"""Fitted classifiers. Each gives a score on roughly the scale of log-odds, and its own graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from radscore.arrays import Floats, Mask
from radscore_training.graph import Tensor, Values, squared_distances
from radscore_training.statistics.logistic import LogisticFit

# Keeps the log-odds of a unanimous vote finite.
DOUBT = 0.05


class Scorer(Protocol):
    def scores(self, x: Floats) -> Floats: ...

    def graph(self, x: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Pair:
    """A library's own prediction, and the graph that must equal it."""

    scores: Callable[[Floats], Floats]
    graph: Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Linear:
    coefficients: Floats
    intercept: float
    # If it is a logistic regression with standard errors.
    fit: LogisticFit | None = None

    def scores(self, x: Values) -> Values:
        return x @ self.coefficients + self.intercept

    def graph(self, x: Tensor) -> Values:
        return self.scores(x)


@dataclass(frozen=True)
class Scaler:
    means: Floats
    deviations: Floats

    @classmethod
    def fit(cls, x: Floats) -> "Scaler":
        return cls(x.mean(axis=0), np.where(varies(x), x.std(axis=0), np.inf))

    def apply(self, x: Values) -> Values:
        return (x - self.means) / self.deviations


@dataclass(frozen=True)
class Neighbours:
    """All that tie with the k-th nearest vote too, so the order of rows never decides."""

    points: Floats
    outcomes: Floats
    count: int

    def scores(self, x: Floats) -> Floats:
        distances = squared_distances(x, self.points)
        reach = np.partition(distances, self.count - 1, axis=1)[:, [self.count - 1]]
        return np.asarray(self._vote(distances, reach))

    def graph(self, x: Tensor) -> Values:
        distances = squared_distances(x, self.points)
        nearest = x.graph.node(
            "TopK", distances, np.array([self.count], np.int64), largest=0, outputs=2
        )
        return self._vote(distances, nearest.take([self.count - 1], axis=1))

    def _vote(self, distances: Values, reach: Values) -> Values:
        near = (distances <= reach * (1 + 1e-9) + 1e-9).astype(np.float64)
        return vote_log_odds(near @ self.outcomes / near.sum(axis=1))


def vote_log_odds(share: Values) -> Values:
    return np.log((share + DOUBT) / (1 + DOUBT - share))


def tamed(x: Values) -> Values:
    """The inverse hyperbolic sine: unchanged near zero, logarithmic far from it."""
    return np.sign(x) * np.log(np.abs(x) + np.sqrt(x * x + 1))


def varies(x: Floats) -> Mask:
    """Which columns differ by more than rounding."""
    return np.asarray(np.ptp(x, axis=0) > 1e-10 * np.abs(x).max(axis=0) + 1e-100)
