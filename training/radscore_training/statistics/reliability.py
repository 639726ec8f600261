"""Agreement between repeated readings."""

import numpy as np

from radscore.arrays import Floats


def icc(*readings: Floats) -> Floats:
    """ICC(2,1), absolute agreement, of each feature. Each reading is cases by features.

    A feature uses the cases that have it in every reading. It gets NaN if it is constant, or if
    fewer than two cases remain.
    """
    repeated = np.all([~np.isnan(reading).all(axis=1) for reading in readings], axis=0)
    values = np.stack([reading[repeated] for reading in readings])
    whole = ~np.isnan(values).any(axis=0)
    readers, cases = len(readings), whole.sum(axis=0)
    # Taking off one of its own values leaves a constant feature exactly zero.
    origin = np.max(values[0], axis=0, where=whole, initial=-np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(whole, values - origin, 0)
        values = np.where(whole, values - values.sum(axis=(0, 1)) / (readers * cases), 0)
        of_cases = readers * (values.mean(axis=0) ** 2).sum(axis=0)
        of_readers = (values.sum(axis=1) ** 2).sum(axis=0) / cases
        residual = np.maximum((values**2).sum(axis=(0, 1)) - of_cases - of_readers, 0)
        between, bias = of_cases / (cases - 1), of_readers / (readers - 1)
        error = residual / ((cases - 1) * (readers - 1))
        total = between + (readers - 1) * error + readers * (bias - error) / cases
        return np.where((cases > 1) & (total > 0), (between - error) / total, np.nan)
