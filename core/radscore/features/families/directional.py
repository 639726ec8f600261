"""What the families with a matrix for each direction share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radscore.features.region import Floats


def move_lengths(moves: NDArray[np.int64], spacing: Floats, norm: str) -> Floats:
    """Each move's length in millimetres by a weightingNorm, or 1 for no_weighting."""
    if norm == "no_weighting":
        return np.ones(len(moves))
    order = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}[norm]
    lengths: Floats = np.linalg.norm(moves * spacing, order, axis=1)
    return lengths


def mean_over_directions(
    names: Sequence[str], rows: Sequence[tuple[float, ...]]
) -> dict[str, float]:
    """Averages each feature over the directions in which it is defined."""
    result = dict.fromkeys(names, math.nan)
    for name, column in zip(names, zip(*rows, strict=True), strict=False):
        defined = [value for value in column if value == value]
        if defined:
            result[name] = sum(defined) / len(defined)
    return result
