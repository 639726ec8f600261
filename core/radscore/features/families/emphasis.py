"""The features of a matrix of counts by grey level and size: of runs, zones or dependences."""

import math

import numpy as np

from radscore.arrays import Floats
from radscore.features.region import EPSILON
from radscore.runtime.jit import kernel


@kernel
def describe(matrix: Floats, sizes: Floats) -> tuple[float, ...]:
    """Row n counts grey level n, and each column one of `sizes`.

    Gives four emphases (small, large, low, high), their four combinations, the non-uniformity of
    level and of size (each plain and normalised), the variance of level and of size, the entropy,
    and the count per voxel.
    """
    by_level, by_size = np.zeros(len(matrix)), np.zeros(len(sizes))
    small_low = small_high = large_low = large_high = total = 0.0
    for level in range(1, len(matrix)):
        small = large = 0.0
        for column in range(len(sizes)):
            count = matrix[level, column]
            if count > 0:
                by_level[level] += count
                by_size[column] += count
                small += count / (sizes[column] * sizes[column])
                large += count * (sizes[column] * sizes[column])
        total += by_level[level]
        small_low += small / (level * level)
        small_high += small * (level * level)
        large_low += large / (level * level)
        large_high += large * (level * level)
    entropy = 0.0
    for level in range(1, len(matrix)):
        for column in range(len(sizes)):
            if matrix[level, column] > 0:
                share = matrix[level, column] / total
                entropy -= share * math.log2(share + EPSILON)
    levels = np.zeros(len(matrix))
    for level in range(len(matrix)):
        levels[level] = level
    low, high, level_uniformity, _, level_variance = _margin(by_level, levels, total)
    small, large, size_uniformity, mean_size, size_variance = _margin(by_size, sizes, total)
    return (
        small, large, low, high,
        small_low / total, small_high / total, large_low / total, large_high / total,
        level_uniformity * total, level_uniformity, size_uniformity * total, size_uniformity,
        level_variance, size_variance, entropy, 1 / mean_size,
    )  # fmt: skip


@kernel
def _margin(
    counts: Floats, values: Floats, total: float
) -> tuple[float, float, float, float, float]:
    inverse_square = square = uniformity = mean = variance = 0.0
    for k in range(len(counts)):
        if counts[k] > 0:
            share = counts[k] / total
            inverse_square += share / (values[k] * values[k])
            square += share * values[k] * values[k]
            uniformity += share * share
            mean += share * values[k]
    for k in range(len(counts)):
        variance += counts[k] / total * (values[k] - mean) * (values[k] - mean)
    return inverse_square, square, uniformity, mean, variance
