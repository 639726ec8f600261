"""Local binary patterns on a sphere, by spherical harmonics (Banerjee et al., 2012)."""

import math
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.features.filters.common import (
    Array,
    Filtered,
    ImageTooThin,
    Source,
    convolve,
    convolve_at,
    element_strides,
    surroundings,
)
from radscore.features.region import Indices, Once
from radscore.features.settings import ImageSettings
from radscore.preprocess.resample import spline_weights
from radscore.runtime.jit import kernel

# Samples at a time, so that they stay in the processor's cache.
_BATCH = 80_000


def names(settings: ImageSettings) -> list[str]:
    return [*(f"lbp-3D-m{n + 1}" for n in range(settings.lbp_3d_levels)), "lbp-3D-k"]


def images(source: Source, settings: ImageSettings) -> list[Filtered]:
    radius, subdivision = settings.lbp_3d_radius, settings.lbp_3d_subdivision
    surveyed = Once(lambda: _survey(source, _sphere(subdivision, radius)))
    distinct = Once(lambda: _distinct(surveyed()[0]))

    def strength(degree: int) -> Array:
        patterns, which = distinct()
        values: Array = _strength(patterns, _harmonics(subdivision, radius, degree))[which]
        return values

    strengths: list[Filtered] = [partial(strength, n) for n in range(settings.lbp_3d_levels)]
    return [*strengths, lambda: surveyed()[1]]


@cache
def _sphere(subdivision: int, radius: float) -> Floats:
    from trimesh.creation import icosphere

    return np.array(icosphere(subdivision, radius).vertices)


@cache
def _harmonics(subdivision: int, radius: float, degree: int) -> NDArray[np.complex128]:
    """By vertex and order. The two angles change places, as they do in pyradiomics."""
    from scipy.special import sph_harm_y

    first, second, third = _sphere(subdivision, radius).T
    polar, azimuth = np.arccos(np.clip(third / radius, -1, 1)), np.arctan2(second, first)
    orders = range(-degree, degree + 1)
    return np.stack([sph_harm_y(degree, order, azimuth, polar) for order in orders], axis=1)


def _survey(source: Source, sphere: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """For each voxel: as packed bits, which samples reach its value; and their kurtosis."""
    from scipy import ndimage

    if source.planar:
        raise ImageTooThin("LBP3D needs a volume, and the image has two dimensions.")
    array, region = source.image.array, source.region
    coefficients = ndimage.spline_filter(array, 3, output=np.float64, mode="constant")
    margin = math.ceil(abs(sphere).max()) + 2
    window = surroundings(coefficients, region.box, [(margin, margin)] * 3, "mirror")
    flat, strides = window.ravel(), np.array(element_strides(window.shape))
    at = region.positions(window.shape)
    starts = (np.floor(sphere).astype(np.intp) + margin - 1) * strides
    taps = spline_weights(sphere - np.floor(sphere))[..., ::-1].copy()
    order = np.lexsort(sphere.T[::-1])

    centres = region.pick(array)
    interior = np.zeros(array.shape, bool)
    interior[(slice(margin - 1, 1 - margin),) * 3] = True
    doubtful = ~region.pick(interior)
    whole = array.dtype.kind != "f"
    limits = (np.iinfo if whole else np.finfo)(array.dtype)
    tolerance = 1e-12 * max(float(coefficients.max()), -float(coefficients.min()))
    signs = np.zeros((len(at), -(-len(sphere) // 64) * 8), np.uint8)
    kurtosis = np.empty(len(at))
    step = _BATCH // len(sphere)
    for start in range(0, len(at), step):
        part = slice(start, start + step)
        samples = np.empty((len(sphere), len(at[part])))
        _sample(flat, at[part], strides, starts, taps, order, samples)
        _settle(
            samples,
            centres[part].astype(float),
            whole,
            float(limits.min),
            float(limits.max),
            tolerance,
            doubtful[part],
        )
        samples = samples.T.astype(np.float64 if whole else array.dtype, order="C")
        # Near the image's edge, or where the last bit decides, SciPy's own sum is needed.
        if len(redo := np.flatnonzero(doubtful[part])):
            voxels = np.array(np.unravel_index(at[part][redo], window.shape))
            voxels += [[along.start] for along in region.box]
            points = voxels[:, :, None] + sphere.T[:, None, :]
            samples[redo] = ndimage.map_coordinates(
                coefficients, points, array.dtype, prefilter=False
            )
        packed = np.packbits(samples >= centres[part, None], axis=1)
        signs[part, : packed.shape[1]] = packed
        kurtosis[part] = _excess_kurtosis(samples)
    return signs, kurtosis


def _excess_kurtosis(samples: Array) -> Array:
    """Of each row, in its own precision; NaN where it is flat."""
    mean = samples.mean(axis=1)
    samples -= mean[:, None]
    second = np.square(samples, out=samples).mean(axis=1)
    fourth = np.square(samples, out=samples).mean(axis=1)
    with np.errstate(all="ignore"):
        flat = second <= np.square(np.finfo(samples.dtype).eps * mean)
        return np.where(flat, np.nan, fourth / np.square(second)) - 3


def _distinct(signs: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    width = signs.shape[1]
    keys = signs.view(np.uint64 if width == 8 else f"V{width}").ravel()
    patterns, which = np.unique(keys, return_inverse=True)
    return patterns.view(np.uint8).reshape(-1, width), which


def _strength(patterns: NDArray[np.uint8], harmonics: NDArray[np.complex128]) -> Floats:
    """The size of each pattern's part in one degree of harmonics.

    Mirrored patterns tie in exact arithmetic, and percentiles see how rounding parts them, so the
    sums run over the vertices in order instead of through a shorter quadratic form.
    """
    result = np.empty(len(patterns))
    step = _BATCH // len(harmonics)
    for start in range(0, len(patterns), step):
        bits = np.unpackbits(patterns[start : start + step], axis=1, count=len(harmonics))
        signs = bits.T.astype(float, order="C")
        rebuilt = np.zeros(signs.shape, complex)
        for harmonic in harmonics.T[:, :, None]:
            rebuilt += sum(signs * harmonic) * harmonic
        result[start : start + step] = np.sqrt(sum(np.square(rebuilt))).real
    return result


@kernel
def _sample(
    flat: Floats,
    at: Indices,
    strides: NDArray[np.intp],
    starts: NDArray[np.intp],
    taps: Floats,
    order: NDArray[np.intp],
    samples: Floats,
) -> None:
    """The spline at each vertex round each voxel. Vertices alike in z or y share passes."""
    local = np.zeros(len(at), np.uint32)
    for k in range(len(at)):
        local[k] = at[k] - at[0]
    last_y = last_x = 0
    for start in starts:
        last_y, last_x = max(last_y, start[1]), max(last_x, start[2])
    by_y = np.zeros(local[-1] + last_x + 4)
    by_z = np.zeros(len(by_y) + last_y + 3 * strides[1])
    scratch = np.zeros(1024)
    for rank in range(len(order)):
        vertex, before = order[rank], order[rank - 1]
        fresh = rank == 0
        for axis in range(2):
            fresh |= starts[vertex, axis] != starts[before, axis]
            fresh |= taps[vertex, axis, 0] != taps[before, axis, 0]
            if fresh and axis == 0:
                convolve(flat[at[0] + starts[vertex, 0] :], taps[vertex, 0], strides[0], by_z)
            elif fresh:
                convolve(by_z[starts[vertex, 1] :], taps[vertex, 1], strides[1], by_y)
        convolve_at(
            by_y[starts[vertex, 2] :], taps[vertex, 2], strides[2], local, scratch, samples[vertex]
        )


@kernel
def _settle(
    samples: Floats,
    centres: Floats,
    whole: bool,
    low: float,
    high: float,
    tolerance: float,
    doubtful: Mask,
) -> None:
    """Rounds the samples of an integer image, and marks voxels that rounding error could sway."""
    for vertex in range(len(samples)):
        row = samples[vertex]
        if whole:
            for k in range(len(row)):
                rounded = np.rint(row[k])
                doubtful[k] |= abs(row[k] - rounded) > 0.5 - tolerance
                row[k] = min(max(rounded, low), high)
        else:
            for k in range(len(row)):
                doubtful[k] |= abs(row[k] - centres[k]) <= tolerance
