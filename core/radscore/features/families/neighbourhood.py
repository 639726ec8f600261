"""The two families that compare each voxel with all its neighbours: gldm and ngtdm.

Both sweep blocks of the bordered box, one neighbour at a time, which suits vector instructions.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.features.families import emphasis
from radscore.features.region import Indices, Levels, Sample, directions
from radscore.runtime.jit import kernel

# In the order of emphasis.describe; the two without a name repeat other features.
_DEPENDENCE = (
    "SmallDependenceEmphasis",
    "LargeDependenceEmphasis",
    "LowGrayLevelEmphasis",
    "HighGrayLevelEmphasis",
    "SmallDependenceLowGrayLevelEmphasis",
    "SmallDependenceHighGrayLevelEmphasis",
    "LargeDependenceLowGrayLevelEmphasis",
    "LargeDependenceHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "",
    "DependenceNonUniformity",
    "DependenceNonUniformityNormalized",
    "GrayLevelVariance",
    "DependenceVariance",
    "DependenceEntropy",
    "",
)
DEPENDENCE = tuple(filter(None, _DEPENDENCE))
TONE = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")
_BLOCK = 2048


def _offsets(sample: Sample) -> Indices:
    return sample.region.offsets(directions(sample.settings.distances, sample.settings.flat_axis))


def dependence(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels, offsets = sample.levels(), _offsets(sample)
    counts = np.zeros((len(levels.counts), 2 * len(offsets) + 1), np.uint32)
    _count_dependent(levels.volume, sample.region.at, offsets, sample.settings.gldm_a, counts)
    values = emphasis.describe(counts.astype(float), np.arange(1.0, counts.shape[1] + 1))
    return dict(zip(_DEPENDENCE, values, strict=True))


def tone(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels = sample.levels()
    differences, isolated = np.zeros((2, len(levels.counts)))
    _sum_differences(levels.volume, sample.region.at, _offsets(sample), differences, isolated)
    counts = levels.counts.astype(float)
    if not sample.settings.count_isolated_voxels:
        counts -= isolated
    present = np.flatnonzero(counts)
    values = _describe_tone(present.astype(float), counts[present], differences[present])
    return dict(zip(TONE, values, strict=True))


@kernel
def _count_dependent(
    volume: Levels, at: Indices, offsets: Indices, tolerance: int, counts: NDArray[np.uint32]
) -> None:
    dependent, lowest = np.zeros(_BLOCK, np.uint16), np.zeros(_BLOCK, np.uint16)
    width = np.zeros(_BLOCK, np.uint16)
    k = 0
    while k < len(at):
        start = at[k]
        block = volume[start : min(start + _BLOCK, at[-1] + 1)]
        for x in range(len(block)):
            dependent[x] = 0
            lowest[x] = max(block[x] - tolerance, 1)
            width[x] = block[x] + tolerance - lowest[x]
        for offset in offsets:
            behind, ahead = volume[start - offset :], volume[start + offset :]
            for x in range(len(block)):
                # A level below the lowest wraps round to a large number.
                dependent[x] += (np.uint16(behind[x] - lowest[x]) <= width[x]) + (
                    np.uint16(ahead[x] - lowest[x]) <= width[x]
                )
        while k < len(at) and at[k] < start + len(block):
            counts[volume[at[k]], dependent[at[k] - start]] += 1
            k += 1


@kernel
def _sum_differences(
    volume: Levels, at: Indices, offsets: Indices, differences: Floats, isolated: Floats
) -> None:
    """By level: the distances from the neighbours' mean, and the voxels with no neighbour."""
    total, number = np.zeros(_BLOCK, np.uint32), np.zeros(_BLOCK, np.uint16)
    k = 0
    while k < len(at):
        start = at[k]
        block = volume[start : min(start + _BLOCK, at[-1] + 1)]
        for x in range(len(block)):
            total[x] = number[x] = 0
        for offset in offsets:
            behind, ahead = volume[start - offset :], volume[start + offset :]
            for x in range(len(block)):
                total[x] += behind[x] + ahead[x]
                number[x] += (behind[x] != 0) + (ahead[x] != 0)
        while k < len(at) and at[k] < start + len(block):
            level, place = volume[at[k]], at[k] - start
            if number[place]:
                differences[level] += abs(level - total[place] / number[place])
            else:
                isolated[level] += 1
            k += 1


@kernel
def _describe_tone(
    levels: Floats, counts: Floats, differences: Floats
) -> tuple[float, float, float, float, float]:
    number = len(levels)
    voxels = all_differences = weighted = 0.0
    for i in range(number):
        voxels += counts[i]
        all_differences += differences[i]
    contrast = change = complexity = strength = 0.0
    for i in range(number):
        p = counts[i] / voxels
        weighted += p * differences[i]
        for j in range(i):
            q, gap = counts[j] / voxels, levels[i] - levels[j]
            contrast += 2 * p * q * gap * gap
            change += 2 * abs(levels[i] * p - levels[j] * q)
            complexity += 2 * gap * (p * differences[i] + q * differences[j]) / (p + q)
            strength += 2 * (p + q) * gap * gap
    return (
        weighted / change if change else 0.0,
        1 / weighted if weighted else 1e6,
        complexity / voxels,
        contrast * all_differences / voxels / (number * (number - 1)) if number > 1 else 0.0,
        strength / all_differences if all_differences else 0.0,
    )
