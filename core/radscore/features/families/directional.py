"""What the families with a matrix for each direction share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats


def move_lengths(moves: NDArray[np.int64], spacing: Floats, norm: str) -> Floats:
    """Each move's length in millimetres by a weightingNorm, or 1 for no_weighting."""
    if norm == "no_weighting":
        return np.ones(len(moves))
    order = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}[norm]
    lengths: Floats = np.linalg.norm(moves * spacing, order, axis=1)
    return lengths


def mean_over_directions(names: Sequence[str], rows: Floats) -> dict[str, float]:
    """Averages each feature over the directions in which it is not NaN."""
    defined = ~np.isnan(rows)
    with np.errstate(invalid="ignore"):
        means = np.where(defined, rows, 0).sum(axis=0) / defined.sum(axis=0)
    return dict(zip(names, means.tolist(), strict=True))
