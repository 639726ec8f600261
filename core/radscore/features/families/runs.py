"""Features of the grey-level run-length matrix (glrlm), averaged over directions."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.features.families.directional import mean_over_directions, move_lengths
from radscore.features.families.emphasis import describe
from radscore.features.region import Indices, Levels, Region, Sample, directions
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
_BLOCK = 4096


def features(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels, region, norm = sample.levels(), sample.region, sample.settings.weighting_norm
    moves = directions((1,), sample.settings.flat_axis)
    offsets = region.offsets(moves)
    # A few voxels nearly always show that the region has depth in a direction.
    probes = region.at[:: len(region.at) // 50 + 1, None]
    kept = np.array(region.bordered.ravel()[probes + offsets].any(axis=0))
    kept[~kept] = [_has_depth(region, move) for move in moves[~kept]]
    weights = move_lengths(moves[kept], region.spacing, norm or "no_weighting")
    if not kept.any():
        # pyradiomics gives these two of an empty weighted matrix as empty sums.
        empty = {"RunEntropy": 0.0, "RunVariance": 0.0} if norm else {}
        return dict.fromkeys(NAMES, math.nan) | empty
    rows = np.empty((1 if norm else len(weights), len(NAMES)))
    reached = np.zeros((max(region.inside.shape) + 2, len(levels.counts)), np.uint32)
    so_far = np.zeros(len(levels.volume), np.uint16)
    _describe(levels.own, levels.volume, region.at, offsets[kept], weights, so_far, reached, rows)
    return mean_over_directions(NAMES, rows)


def _has_depth(region: Region, move: NDArray[np.int64]) -> bool:
    """Whether any line in this direction meets the region twice; if not, it does not count."""
    voxels = np.argwhere(region.inside)
    axis = np.flatnonzero(move)[0]
    starts = voxels - voxels[:, [axis]] * move
    span = 3 * max(region.inside.shape)
    return len(np.unique(starts @ [span * span, span, 1])) < len(voxels)


@kernel
def _describe(
    own: Levels,
    volume: Levels,
    at: Indices,
    offsets: Indices,
    weights: Floats,
    so_far: NDArray[np.uint16],
    reached: NDArray[np.uint32],
    rows: Floats,
) -> None:
    """Fills a row of features for each direction, or the only row for their weighted sum."""
    levels, merged = reached.shape[1], len(offsets) // len(rows)
    lengths = np.zeros(len(reached))
    for column in range(len(lengths)):
        lengths[column] = column + 1
    matrix = np.zeros((levels, len(reached)))
    for row in range(len(rows)):
        longest = 0
        for direction in range(row * merged, (row + 1) * merged):
            _count(own, volume, at, offsets[direction], so_far, reached)
            # The runs of a length are those that reach it and do not reach the next.
            column, more = 0, True
            while more:
                more = False
                for level in range(levels):
                    longer = reached[column + 2, level]
                    matrix[level, column] += weights[direction] * (
                        reached[column + 1, level] - longer
                    )
                    reached[column + 1, level] = 0
                    more |= longer > 0
                column += 1
            longest = max(longest, column)
        values = describe(matrix, lengths[:longest])
        for k in range(len(values)):
            rows[row, k] = values[k]
        for level in range(levels):
            for column in range(longest):
                matrix[level, column] = 0


@kernel
def _count(
    own: Levels,
    volume: Levels,
    at: Indices,
    offset: np.uint32,
    so_far: NDArray[np.uint16],
    reached: NDArray[np.uint32],
) -> None:
    """Counts the runs that reach each length, which needs no branch, unlike finding their ends."""
    k = 0
    while k < len(at):
        start = at[k]
        stop = min(start + _BLOCK, at[-1] + 1)
        here, behind = volume[start:stop], volume[start - offset :]
        lengths, before = so_far[start:stop], so_far[start - offset :]
        # Lengths outside the region are wrong, but the level there differs from any inside.
        for x in range(len(here)):
            lengths[x] = before[x] * (here[x] == behind[x]) + 1
        while k < len(at) and at[k] < stop:
            reached[so_far[at[k]], own[k]] += 1
            k += 1
