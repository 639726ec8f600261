"""The magnitude of complex Gabor filters in each slice, with scikit-image's kernels."""

import itertools
import math
from functools import partial

import numpy as np

from radscore.arrays import Floats
from radscore.features.filters.common import (
    Filtered,
    Source,
    convolved,
    element_strides,
    surroundings,
)
from radscore.features.settings import ImageSettings


def _bank(settings: ImageSettings) -> list[tuple[float, float]]:
    degrees = [180 * step / settings.gabor_angles for step in range(settings.gabor_angles)]
    return list(itertools.product(map(float, settings.gabor_wavelengths), degrees))


def names(settings: ImageSettings) -> list[str]:
    return [f"gabor-{mm}-mm-{angle:.4g}-deg".replace(".", "-") for mm, angle in _bank(settings)]


def images(source: Source, settings: ImageSettings) -> list[Filtered]:
    return [partial(_magnitude, source, settings, mm, angle) for mm, angle in _bank(settings)]


def _magnitude(
    source: Source, settings: ImageSettings, wavelength: float, degrees: float
) -> Floats:
    region = source.region
    octaves = 2**settings.gabor_bandwidth
    sigma = wavelength / math.pi * math.sqrt(math.log(2) / 2) * (octaves + 1) / (octaves - 1)
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    reach_mm = 3 * sigma * max(abs(cosine), abs(sine))
    rows, columns = (axis for axis in range(3) if axis != settings.force_2d_dimension)
    margins = [(0, 0)] * 3
    for axis in (rows, columns):
        margins[axis] = (math.ceil(reach_mm / region.spacing[axis]),) * 2
    window = surroundings(source.image.array, region.box, margins, "mirror")

    # With a round envelope the kernel is the product of one along each axis.
    taps = {}
    for axis, share in ((columns, cosine), (rows, sine)):
        mm = np.arange(-margins[axis][0], margins[axis][0] + 1) * region.spacing[axis]
        wave = np.exp(-0.5 * (mm / sigma) ** 2 + 2j * np.pi * share * mm / wavelength)
        wave *= region.spacing[axis] / (math.sqrt(2 * math.pi) * sigma)
        taps[axis] = wave.real.copy(), wave.imag.copy()
    flat, strides = window.astype(np.float64, order="C").ravel(), element_strides(window.shape)
    at = region.positions(window.shape)
    halves = (convolved(flat, part, strides[columns]) for part in taps[columns])
    a, b, c, d = (
        convolved(half, part, strides[rows], at) for half in halves for part in taps[rows]
    )
    magnitude: Floats = np.sqrt(np.square(a - d) + np.square(b + c))
    return magnitude
