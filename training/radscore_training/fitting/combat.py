"""ComBat (Johnson, Li and Rabinovic, 2007): a shift and a scale for each scanner and feature."""

from dataclasses import dataclass

import numpy as np

from radscore.arrays import Floats
from radscore_training.cases import Labels, Rows


@dataclass(frozen=True)
class Combat:
    scanners: tuple[str, ...]
    # Scanners by features.
    scales: Floats
    shifts: Floats

    def places(self, scanners: Labels) -> Rows:
        return np.array([self.scanners.index(scanner) for scanner in scanners], np.intp)

    def apply(self, values: Floats, scanners: Labels) -> Floats:
        places = self.places(scanners)
        return np.asarray(values * self.scales[places] + self.shifts[places])

    def of_columns(self, kept: Rows) -> "Combat":
        return Combat(self.scanners, self.scales[:, kept], self.shifts[:, kept])


def fit_combat(values: Floats, scanners: Labels, known: tuple[str, ...]) -> Combat:
    """Parametric empirical Bayes, with no covariates: the outcome is unknown when scoring.

    A known scanner that has under two rows here, as may happen in a fold, is left as it is. So is
    a feature that is constant on some scanner.
    """
    scales, shifts = np.ones((len(known), values.shape[1])), np.zeros((len(known), values.shape[1]))
    batches = {place: values[scanners == name] for place, name in enumerate(known)}
    batches = {place: batch for place, batch in batches.items() if len(batch) > 1}
    if len(batches) > 1:
        varies = np.all([np.ptp(batch, axis=0) > 0 for batch in batches.values()], axis=0)
        batches = {place: batch[:, varies] for place, batch in batches.items()}
        mean = np.vstack(list(batches.values())).mean(axis=0)
        pooled = np.vstack([batch - batch.mean(axis=0) for batch in batches.values()]).std(axis=0)
        for place, batch in batches.items():
            location, variance = _posterior((batch - mean) / pooled)
            scales[place, varies] = 1 / np.sqrt(variance)
            shifts[place, varies] = mean - (mean + location * pooled) / np.sqrt(variance)
    return Combat(known, scales, shifts)


def _posterior(batch: Floats) -> tuple[Floats, Floats]:
    """One scanner's location and variance, shrunk towards those of its other features."""
    count = len(batch)
    seen_location, seen_variance = batch.mean(axis=0), batch.var(axis=0, ddof=1)
    if batch.shape[1] < 2 or np.ptp(seen_variance) < 1e-12:
        return seen_location, seen_variance
    centre, spread = seen_location.mean(), seen_location.var(ddof=1)
    shape = 2 + seen_variance.mean() ** 2 / seen_variance.var(ddof=1)
    rate = seen_variance.mean() * (shape - 1)
    variance = seen_variance
    for _ in range(200):
        location = (count * spread * seen_location + variance * centre) / (
            count * spread + variance
        )
        squares = (count - 1) * seen_variance + count * (seen_location - location) ** 2
        before, variance = variance, (squares / 2 + rate) / (count / 2 + shape - 1)
        if np.allclose(before, variance, rtol=1e-10, atol=0):
            break
    return location, variance
