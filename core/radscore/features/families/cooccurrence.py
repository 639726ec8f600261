"""Features of the grey-level co-occurrence matrix (glcm), averaged over directions."""

import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.features.families.directional import mean_over_directions, move_lengths
from radscore.features.families.spectrum import (
    maximal_correlation,
    mean_correlation_as_rounded,
)
from radscore.features.region import EPSILON, Indices, Levels, Sample, directions
from radscore.runtime.jit import kernel

NAMES = (
    "Autocorrelation",
    "ClusterProminence",
    "ClusterShade",
    "ClusterTendency",
    "Contrast",
    "Correlation",
    "DifferenceAverage",
    "DifferenceEntropy",
    "DifferenceVariance",
    "Id",
    "Idm",
    "Idmn",
    "Idn",
    "Imc1",
    "Imc2",
    "InverseVariance",
    "JointAverage",
    "JointEnergy",
    "JointEntropy",
    "MCC",
    "MaximumProbability",
    "SumAverage",
    "SumEntropy",
    "SumSquares",
)
_MCC = NAMES.index("MCC")
# Beyond this, levels are never exactly independent, and a full decomposition would be slow.
_FEW_LEVELS = 100
# An entropy, in bits.
_NEARLY_ONE_LEVEL = 0.01


def features(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels, region, settings = sample.levels(), sample.region, sample.settings
    moves, norm = directions(settings.distances, settings.flat_axis), settings.weighting_norm
    weights = np.ones(len(moves))
    if norm and norm != "no_weighting":
        weights = np.exp(-(move_lengths(moves, region.spacing, norm) ** 2))
    # A row for each matrix: one direction, or all of them to be weighted.
    offsets = region.offsets(moves).reshape((1, -1) if norm else (-1, 1))
    size, present = len(levels.counts), levels.present
    keep = "MCC" in wanted and len(present) <= _FEW_LEVELS
    matrices = np.empty((len(offsets) if keep else 0, len(present), len(present)))
    rows = np.empty((len(offsets), len(NAMES)))
    filled = _describe_each(
        levels.own, levels.volume, region.at, offsets, weights.reshape(offsets.shape),
        settings.symmetrical_glcm, "MCC" in wanted, present,
        np.zeros((size, size), np.uint32), matrices, rows,
    )  # fmt: skip
    rows = rows[:filled]
    result = mean_over_directions(NAMES, rows)
    if len(present) == 1:
        result["MCC"] = 1.0
    elif keep and (rows[:, _MCC] < 1e-7).any():
        result["MCC"] = mean_correlation_as_rounded(matrices[:filled])
    return result


@kernel
def _describe_each(
    own: Levels,
    volume: Levels,
    at: Indices,
    offsets: Indices,
    weights: Floats,
    symmetrical: bool,
    with_mcc: bool,
    present: NDArray[np.intp],
    counts: NDArray[np.uint32],
    matrices: Floats,
    rows: Floats,
) -> int:
    """Fills a row for each matrix that is not empty, and keeps it if `matrices` has room."""
    matrix = np.zeros((len(present), len(present)))
    filled = 0
    for group in range(len(offsets)):
        total = _fill(
            own, volume, at, offsets[group], weights[group], symmetrical, present, counts, matrix
        )
        if total > 0:
            for i in range(len(present) if len(matrices) else 0):
                for j in range(len(present)):
                    matrices[filled, i, j] = matrix[i, j] / total
            values = _describe(matrix, total, present, with_mcc)
            for k in range(len(values)):
                rows[filled, k] = values[k]
            filled += 1
    return filled


@kernel
def _fill(
    own: Levels,
    volume: Levels,
    at: Indices,
    offsets: Indices,
    weights: Floats,
    symmetrical: bool,
    present: NDArray[np.intp],
    counts: NDArray[np.uint32],
    matrix: Floats,
) -> float:
    """Makes the weighted matrix of these offsets over the levels present, and returns its sum."""
    size = len(present)
    for i in range(size):
        for j in range(size):
            matrix[i, j] = 0.0
    total = 0.0
    for direction in range(len(offsets)):
        ahead = volume[offsets[direction] :]
        # A neighbour outside the region lands in column 0, which is never read.
        for k in range(len(at)):
            counts[own[k], ahead[at[k]]] += 1
        weight = weights[direction]
        pairs = 0
        for i in range(size):
            row = counts[present[i]]
            for j in range(size):
                column = np.uint32(present[j])
                matrix[i, j] += weight * row[column]
                pairs += row[column]
                row[column] = 0
        total += weight * pairs
    if not symmetrical:
        return total
    for i in range(size):
        for j in range(i + 1):
            matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]
    return 2 * total


@kernel
def entropy(shares: Floats) -> float:
    result = 0.0
    for share in shares:
        if share > 0:
            result -= share * math.log2(share + EPSILON)
    return result


@kernel
def _describe(
    matrix: Floats, total: float, present: NDArray[np.intp], with_mcc: bool
) -> tuple[float, ...]:
    """The features of one matrix, in the order of NAMES. The matrix is used up."""
    size, top = len(present), present[-1]
    px, py, level = np.zeros(size), np.zeros(size), np.zeros(size)
    sums, differences = np.zeros(2 * top + 1), np.zeros(top)
    mean_x = mean_y = autocorrelation = energy = largest = joint_entropy = 0.0
    for i in range(size):
        level[i] = present[i]
        for j in range(size):
            if matrix[i, j] > 0:
                p = matrix[i, j] = matrix[i, j] / total
                px[i] += p
                py[j] += p
                sums[present[i] + present[j]] += p
                differences[abs(present[i] - present[j])] += p
                mean_x += p * present[i]
                mean_y += p * present[j]
                autocorrelation += p * (present[i] * present[j])
                energy += p * p
                largest = max(largest, p)
                joint_entropy -= p * math.log2(p + EPSILON)

    variance_x = variance_y = covariance = 0.0
    for i in range(size):
        variance_x += px[i] * (level[i] - mean_x) * (level[i] - mean_x)
        variance_y += py[i] * (level[i] - mean_y) * (level[i] - mean_y)
        for j in range(size):
            covariance += matrix[i, j] * (level[i] - mean_x) * (level[j] - mean_y)
    spread = math.sqrt(variance_x) * math.sqrt(variance_y)
    correlation = covariance / (spread + EPSILON) if spread != 0 else 1.0

    tendency = shade = prominence = 0.0
    for k in range(len(sums)):
        deviation = k - mean_x - mean_y
        term = sums[k] * deviation * deviation
        tendency += term
        shade += term * deviation
        prominence += term * deviation * deviation

    average = contrast = inverse = moment = inverse_norm = moment_norm = inverse_variance = 0.0
    for k in range(top):
        p = differences[k]
        average += p * k
        contrast += p * k * k
        inverse += p / (1 + k)
        moment += p / (1 + k * k)
        inverse_norm += p / (1 + k / top)
        moment_norm += p / (1 + k * k / (top * top))
        inverse_variance += p / (k * k) if k else 0.0
    difference_variance = 0.0
    for k in range(top):
        difference_variance += differences[k] * (k - average) * (k - average)

    entropy_x, entropy_y = entropy(px), entropy(py)
    information = entropy_x + entropy_y - joint_entropy
    if max(entropy_x, entropy_y) < _NEARLY_ONE_LEVEL:
        information = _cross_entropy(matrix, px, py) - joint_entropy
    imc1 = -information / max(entropy_x, entropy_y) if max(entropy_x, entropy_y) > 1e-14 else 0.0
    if information > 1e-12:
        imc2 = math.sqrt(1 - math.exp(-2 * information))
    else:
        imc2 = _imc2_when_independent(px, py, joint_entropy)
    mcc = maximal_correlation(matrix, px, py) if with_mcc else math.nan
    return (
        autocorrelation, prominence, shade, tendency, contrast, correlation,
        average, entropy(differences), difference_variance,
        inverse, moment, moment_norm, inverse_norm, imc1, imc2, inverse_variance,
        mean_x, energy, joint_entropy, mcc, largest, mean_x + mean_y, entropy(sums), variance_x,
    )  # fmt: skip


@kernel
def _cross_entropy(matrix: Floats, px: Floats, py: Floats) -> float:
    """The sum of the margins' entropies, but for the EPSILON that tiny weights come close to."""
    result = 0.0
    for i in range(len(px)):
        for j in range(len(py)):
            result -= matrix[i, j] * math.log2(px[i] * py[j] + EPSILON)
    return result


@kernel
def _imc2_when_independent(px: Floats, py: Floats, joint_entropy: float) -> float:
    """Zero in exact arithmetic. Where rounding makes it NaN, pyradiomics drops the direction."""
    independent = 0.0
    for x in px:
        for y in py:
            independent -= x * y * math.log2(x * y + EPSILON)
    return math.nan if math.exp(-2 * (independent - joint_entropy)) > 1 else 0.0
