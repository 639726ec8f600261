"""CoLlAGe (Prasanna et al., 2016): Haralick's statistics of the dominant gradient orientations
that occur side by side in a window round each voxel.
"""

import itertools
import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.features.filters.common import (
    Filtered,
    Source,
    convolved,
    element_strides,
    surroundings,
)
from radscore.features.region import Indices, Once, directions
from radscore.features.settings import ImageSettings
from radscore.runtime.jit import kernel

# In Haralick's order.
STATISTICS = (
    "AngularSecondMoment",
    "Contrast",
    "Correlation",
    "Variance",
    "InverseDifferenceMoment",
    "SumAverage",
    "SumVariance",
    "SumEntropy",
    "Entropy",
    "DifferenceVariance",
    "DifferenceEntropy",
    "Imc1",
    "Imc2",
)
Integers = NDArray[np.int64]
Bins = NDArray[np.uint8]
# Sums of n log n are kept in fixed point, so that sliding the window leaves no error behind.
_UNIT = 2.0**40


def _angles(settings: ImageSettings) -> tuple[str, ...]:
    return ("theta",) if settings.force_2d else ("theta", "phi")


def names(settings: ImageSettings) -> list[str]:
    return [f"collage-{angle}-{name}" for angle in _angles(settings) for name in STATISTICS]


def images(source: Source, settings: ImageSettings) -> list[Filtered]:
    oriented = Once(partial(orientations, source, settings))

    def statistics(angle: int) -> Floats:
        bins = oriented()[angle]
        at = source.region.positions(bins.shape)
        return _haralick_maps(bins, at, settings)

    maps = [Once(partial(statistics, angle)) for angle in range(len(_angles(settings)))]
    return [partial(_row, rows, row) for rows in maps for row in range(len(STATISTICS))]


def _row(rows: Once[Floats], row: int) -> Floats:
    values: Floats = rows()[row]
    return values


def orientations(source: Source, settings: ImageSettings) -> Bins:
    """The bins of theta and phi, over the region's box and a margin of the window's radius."""
    region, radius = source.region, settings.collage_gradient_radius
    axes = [axis for axis in (2, 1, 0) if axis != settings.flat_axis]
    margin = settings.collage_window_radius + radius + 1
    margins = [(margin, margin) if axis in axes else (0, 0) for axis in range(3)]
    window = surroundings(source.image.array, region.box, margins, "mirror").astype(np.float64)

    def inner(width: int) -> tuple[slice, ...]:
        return tuple(slice(width, -width) if axis in axes else slice(None) for axis in range(3))

    gradients = [np.gradient(window, region.spacing[axis], axis=axis)[inner(1)] for axis in axes]
    shape = gradients[0].shape
    kept = gradients[0][inner(radius)].shape
    # The first right singular vector of a window's gradients is the first eigenvector of this.
    tensor = np.zeros((3, 3), object)
    for i, j in itertools.combinations_with_replacement(range(len(axes)), 2):
        flat = (gradients[i] * gradients[j]).ravel()
        for axis in axes:
            flat = convolved(flat, np.ones(2 * radius + 1), element_strides(shape)[axis])
        tensor[i, j] = np.lib.stride_tricks.as_strided(
            flat, kept, 8 * np.array(element_strides(shape))
        )
    entries = np.empty((6, *kept))
    for entry, value in zip(entries, tensor[np.triu_indices(3)], strict=True):
        entry[:] = value
    bins = np.empty((2, *kept), np.uint8)
    _orient(entries.reshape(6, -1), settings.collage_bins, bins.reshape(2, -1))
    return bins


@kernel
def _orient(tensors: Floats, bins: int, result: Bins) -> None:
    """Bins are centred on multiples of 180 / bins degrees, from -90. A flat patch has angles 0."""
    for k in range(tensors.shape[1]):
        xx, xy, xz = tensors[0, k], tensors[1, k], tensors[2, k]
        yy, yz, zz = tensors[3, k], tensors[4, k], tensors[5, k]
        # The largest eigenvalue, by the trigonometric solution of the cubic, is taken off.
        mean = (xx + yy + zz) / 3
        xx, yy, zz = xx - mean, yy - mean, zz - mean
        spread = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
        theta = phi = 0.0
        if spread > 0:
            det = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
            cosine = min(max(det / (2 * spread * spread * spread), -1.0), 1.0)
            top = 2 * spread * math.cos(math.acos(cosine) / 3)
            xx, yy, zz = xx - top, yy - top, zz - top
            # Each column of the adjugate of what is left is the eigenvector, scaled.
            a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
            ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
            x, y, z = (a, ab, ac) if a >= max(b, c) else (ab, b, bc) if b >= c else (ac, bc, c)
            if x < 0:
                x, y, z = -x, -y, -z
            theta, phi = math.atan2(y, abs(x)), math.atan2(z, math.sqrt(x * x + y * y))
        result[0, k] = int((theta / math.pi + 0.5) * bins + 0.5) % bins
        result[1, k] = int((phi / math.pi + 0.5) * bins + 0.5) % bins


def _haralick_maps(bins: Bins, at: Indices, settings: ImageSettings) -> Floats:
    side = 2 * settings.collage_window_radius + 1
    extent = np.array([1 if axis == settings.flat_axis else side for axis in range(3)])
    cells = np.argwhere(np.ones(extent))
    others = cells[:, None] + directions((1,), settings.flat_axis)
    cell, move = np.nonzero(((others >= 0) & (others < extent)).all(axis=2))
    pairs = np.stack((cells[cell], others[cell, move]))
    flat = (pairs @ element_strides(bins.shape)).astype(np.uint32)
    # One step along x drops the pairs that touch the first column and gains those of the last.
    leaving = flat[:, pairs[..., 2].min(axis=0) == 0].copy()
    entering = flat[:, pairs[..., 2].max(axis=0) == extent[2] - 1].copy()
    counts = np.arange(2 * flat.shape[1] + 3)
    n_log_n = np.rint(counts * np.log2(np.maximum(counts, 1)) * _UNIT).astype(np.int64)
    result = np.empty((len(STATISTICS), len(at)))
    _slide(bins.ravel(), at, flat, leaving, entering, settings.collage_bins, n_log_n, result)
    return result


@kernel
def _slide(
    bins: Bins,
    at: Indices,
    pairs: Indices,
    leaving: Indices,
    entering: Indices,
    number: int,
    n_log_n: Integers,
    result: Floats,
) -> None:
    matrix = np.zeros((number, number), np.uint32)
    margins = np.zeros((3, 2 * number), np.uint32)
    totals = np.zeros(2, np.int64)
    for k in range(len(at)):
        adjacent = k > 0 and at[k] == at[k - 1] + 1
        for sign in range(-1 if k else 1, 2, 2):
            changed = (entering if sign > 0 else leaving) if adjacent else pairs
            _update(
                bins[at[k if sign > 0 else k - 1] :],
                changed,
                sign,
                n_log_n,
                matrix,
                margins,
                totals,
            )
        values = _haralick(margins, totals, pairs.shape[1], n_log_n)
        for row in range(len(values)):
            result[row, k] = values[row]


@kernel
def _update(
    bins: Bins,
    pairs: Indices,
    sign: int,
    n_log_n: Integers,
    matrix: Indices,
    margins: Indices,
    totals: Integers,
) -> None:
    """Adds or removes pairs: in half of the symmetric matrix; in its counts by bin, sum and
    difference; and in its totals of n squared and n log n."""
    squares = logs = 0
    for pair in range(pairs.shape[1]):
        a, b = bins[pairs[0, pair]], bins[pairs[1, pair]]
        low, high = min(a, b), max(a, b)
        step, cells = (2, 1) if a == b else (1, 2)
        old = matrix[low, high]
        new = np.uint32(old + sign * step)
        matrix[low, high] = new
        squares += cells * (np.int64(new) * new - np.int64(old) * old)
        logs += cells * (n_log_n[new] - n_log_n[old])
        margins[0, a] += sign
        margins[0, b] += sign
        margins[1, a + b] += sign
        margins[2, high - low] += sign
    totals[0] += squares
    totals[1] += logs


@kernel
def _haralick(
    margins: Indices, totals: Integers, pairs: int, n_log_n: Integers
) -> tuple[float, ...]:
    by_bin = by_sum = by_difference = sums = sum_squares = gaps = gap_squares = 0
    closeness = 0.0
    for k in range(margins.shape[1]):
        by_sum += n_log_n[margins[1, k]]
        sums += k * margins[1, k]
        sum_squares += k * k * margins[1, k]
    for k in range(margins.shape[1] // 2):
        by_bin += n_log_n[margins[0, k]]
        by_difference += n_log_n[margins[2, k]]
        gaps += k * margins[2, k]
        gap_squares += k * k * margins[2, k]
        closeness += margins[2, k] / (1 + k * k)
    entropy = (n_log_n[2 * pairs] - totals[1]) / (2 * pairs * _UNIT)
    single = (n_log_n[2 * pairs] - by_bin) / (2 * pairs * _UNIT)
    information = max(2 * single - entropy, 0.0)
    contrast = gap_squares / pairs
    sum_variance = (sum_squares * pairs - sums * sums) / (pairs * pairs)
    spread = sum_variance + contrast
    return (
        totals[0] / (4 * pairs * pairs),
        contrast,
        (sum_variance - contrast) / spread if spread else 1.0,
        spread / 4,
        closeness / pairs,
        sums / pairs,
        sum_variance,
        (n_log_n[pairs] - by_sum) / (pairs * _UNIT),
        entropy,
        (gap_squares * pairs - gaps * gaps) / (pairs * pairs),
        (n_log_n[pairs] - by_difference) / (pairs * _UNIT),
        -information / single if single else 0.0,
        math.sqrt(1 - math.exp(-2 * information)),
    )
