"""Features of the grey-level run-length matrix (glrlm), averaged over directions."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from radscore.features.families import emphasis
from radscore.features.families.directional import mean_over_directions, move_lengths
from radscore.features.region import Floats, Indices, Levels, Region, Sample, directions
from radscore.runtime.jit import kernel

# In the order of emphasis.describe.
NAMES = (
    "ShortRunEmphasis",
    "LongRunEmphasis",
    "LowGrayLevelRunEmphasis",
    "HighGrayLevelRunEmphasis",
    "ShortRunLowGrayLevelEmphasis",
    "ShortRunHighGrayLevelEmphasis",
    "LongRunLowGrayLevelEmphasis",
    "LongRunHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "GrayLevelNonUniformityNormalized",
    "RunLengthNonUniformity",
    "RunLengthNonUniformityNormalized",
    "GrayLevelVariance",
    "RunVariance",
    "RunEntropy",
    "RunPercentage",
)


def features(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels, region, settings = sample.levels(), sample.region, sample.settings
    moves = directions((1,), settings.flat_axis)
    longest = max(region.inside.shape)
    reached = np.zeros((longest + 2, len(levels.counts)), np.uint32)
    so_far = np.zeros(len(levels.volume), np.uint16)
    norm = settings.weighting_norm
    weights = move_lengths(moves, region.spacing, norm or "no_weighting")
    merged = np.zeros((len(levels.counts), longest if norm else 0))
    lengths = np.arange(1.0, longest + 1)
    rows = []
    for move, offset, weight in zip(moves, region.offsets(moves), weights, strict=True):
        matrix = _count(levels.own, levels.volume, region.at, offset, so_far, reached)
        found = matrix.shape[1]
        if found == 1 and not _has_depth(region, move):
            continue
        if norm:
            merged[:, :found] += weight * matrix
        else:
            rows.append(emphasis.describe(matrix, lengths[:found]))
    if merged.any():
        rows.append(emphasis.describe(merged, lengths))
    result = mean_over_directions(NAMES, rows)
    if norm and not rows:
        # With no direction left, pyradiomics gives these two as empty sums.
        result["RunEntropy"] = result["RunVariance"] = 0.0
    return result


def _has_depth(region: Region, move: NDArray[np.int64]) -> bool:
    """Whether any line in this direction meets the region twice; if not, it does not count."""
    voxels = np.argwhere(region.inside)
    axis = np.flatnonzero(move)[0]
    starts = voxels - voxels[:, [axis]] * move
    span = 3 * max(region.inside.shape)
    return len(np.unique(starts @ [span * span, span, 1])) < len(voxels)


@kernel
def _count(
    own: Levels,
    volume: Levels,
    at: Indices,
    offset: np.uint32,
    so_far: NDArray[np.uint16],
    reached: NDArray[np.uint32],
) -> Floats:
    """Runs by level and length.

    Counts the runs that reach each length, which needs no branch; those that end there are the
    ones that do not reach the next.
    """
    for k in range(len(at)):
        behind = at[k] - offset
        length = np.uint16(so_far[behind] * (volume[behind] == own[k]) + 1)
        so_far[at[k]] = length
        reached[length, own[k]] += 1
    levels = reached.shape[1]
    longest, more = 0, True
    while more:
        longest += 1
        more = False
        for level in range(levels):
            more |= reached[longest + 1, level] > 0
    matrix = np.zeros((levels, longest))
    for column in range(longest):
        for level in range(levels):
            matrix[level, column] = reached[column + 1, level] - reached[column + 2, level]
            reached[column + 1, level] = 0
    return matrix
