"""The signature of `auto`: two kernel ridge models that weigh features by their relevance.

Radiomics tables have many weak, correlated, heavy-tailed features and few cases. Picking a few
features, or tuning on so few cases, mostly fits noise; so every feature stays, weighted by its
correlation with the outcome, and the settings are fixed.
"""

import numpy as np

from radscore.arrays import Floats
from radscore_training.fitting.scorers import Pair, Scaler, Scorer, tamed, varies
from radscore_training.graph import Values, squared_distances

# A feature's share in each kernel goes with this power of its t statistic.
LINEAR_POWER, RADIAL_POWER = 4, 2
LINEAR_RIDGE, RADIAL_RIDGE = 1 / 8, 1 / 15
# Shares add up to 1, so that two cases are a squared distance of 2 apart on average.
GAMMA = 0.15
# One feature that all but separates the classes must not get an infinite share.
STRONGEST_CORRELATION = 0.95


def fit_blend(x: Floats, y: Floats, seed: int) -> Scorer:
    median = np.median(x, axis=0)
    spread = np.where(varies(x), np.abs(x - median).mean(axis=0), np.inf)
    scaler = Scaler.fit(tamed((x - median) / spread))

    def evened(x: Values) -> Values:
        return scaler.apply(tamed((x - median) / spread))

    z = evened(x)
    # Least squares on this target gives roughly log-odds.
    target = (y - y.mean()) / y.var()
    correlation = np.minimum(np.abs(target @ z) * y.std() / len(y), STRONGEST_CORRELATION)
    t = correlation / np.sqrt(1 - correlation**2) + 1e-12

    shares = t**LINEAR_POWER / (t**LINEAR_POWER).sum()
    coefficients = shares * (_dual((z * shares) @ z.T, target, LINEAR_RIDGE)[0] @ z)

    lengths = np.sqrt(t**RADIAL_POWER / (t**RADIAL_POWER).sum())
    points = z * lengths
    weights, offset = _dual(
        np.exp(-GAMMA * squared_distances(points, points)), target, RADIAL_RIDGE
    )
    prior = np.log(y.mean() / (1 - y.mean()))

    def scores(x: Values) -> Values:
        z = evened(x)
        radial = np.exp(squared_distances(z * lengths, points) * -GAMMA) @ weights + offset
        return (z @ coefficients + radial) / 2 + prior

    return Pair(scores, scores)


def _dual(kernel: Floats, target: Floats, ridge: float) -> tuple[Floats, float]:
    """Each case's weight in a kernel ridge regression, and its unpenalised intercept."""
    means = kernel.mean(axis=0)
    centred = kernel - means - means[:, None] + means.mean()
    weights = np.linalg.solve(centred + ridge * np.eye(len(target)), target)
    return weights, float(-means @ weights)
