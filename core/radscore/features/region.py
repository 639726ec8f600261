"""A region laid out for the kernels, and the intensities of one image within it."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.features.limits import MAX_GREY_LEVELS
from radscore.features.settings import ImageSettings
from radscore.preprocess.boxes import Box
from radscore.runtime.jit import kernel

# Unsigned, which spares the kernels a test for negative indices.
Indices = NDArray[np.uint32]
Levels = NDArray[np.uint16]

# Added inside logarithms and to some divisors, as the reference does.
EPSILON = float(np.finfo(float).eps)

T = TypeVar("T")


class Once(Generic[T]):
    """A value computed when first asked for, by just one of the threads that ask."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute = compute
        self._lock = threading.Lock()
        self._value: T | None = None

    def __call__(self) -> T:
        with self._lock:
            if self._value is None:
                self._value = self._compute()
            return self._value


@cache
def directions(distances: tuple[int, ...], flat_axis: int | None) -> NDArray[np.int64]:
    """The z, y, x moves to the neighbours at these distances that come later in the array."""
    reach = range(-max(distances), max(distances) + 1)
    return np.array(
        [
            move
            for move in itertools.product(reach, repeat=3)
            if move > (0, 0, 0)
            and max(map(abs, move)) in distances
            and (flat_axis is None or move[flat_axis] == 0)
        ]
    )


class Region:
    """The voxels of a mask, in array order, within their bounding box and an empty border.

    With the border, a neighbour is always a fixed offset away in the flattened array.
    """

    def __init__(self, inside: Mask, box: Box, spacing: tuple[float, ...], border: int) -> None:
        self.inside = inside
        self.box = box
        self.spacing = np.array(spacing[::-1])
        self.border = border
        self.bordered = np.zeros([size + 2 * border for size in inside.shape], bool)
        self.bordered[(slice(border, -border),) * 3] = inside
        self.at: Indices = np.flatnonzero(self.bordered).astype(np.uint32)

    def offsets(self, moves: NDArray[np.int64]) -> Indices:
        return np.array(moves @ self.bordered.strides, np.uint32)

    def positions(self, shape: tuple[int, ...]) -> Indices:
        """The voxels' flat indices in an array of this shape that starts at the box's corner."""
        canvas = np.zeros(shape, bool)
        canvas[tuple(map(slice, self.inside.shape))] = self.inside
        return np.flatnonzero(canvas).astype(np.uint32)

    def pick(self, array: NDArray[Any]) -> NDArray[Any]:
        """The region's voxels of an array on the mask's grid."""
        values: NDArray[Any] = array[self.box][self.inside]
        return values


@dataclass(frozen=True)
class Discretised:
    """Grey levels from 1: each voxel's, the same in the bordered box (0 outside), and counts."""

    own: Levels
    volume: Levels
    counts: NDArray[np.int64]
    present: NDArray[np.intp]


class Sample:
    """One original or filtered image within the region. NaN marks a voxel with no value."""

    def __init__(self, values: NDArray[Any], region: Region, settings: ImageSettings) -> None:
        self.region = region
        self.settings = settings
        self.values = floats = np.asarray(values, np.float64)
        dtype = values.dtype
        self.levels = Once(lambda: _discretise(floats, dtype, region, settings))


def _discretise(
    values: Floats, dtype: np.dtype[Any], region: Region, settings: ImageSettings
) -> Discretised:
    edges = _bin_edges(values, dtype, settings)
    own = np.empty(len(values), np.uint16)
    volume = np.zeros(region.bordered.size, np.uint16)
    counts = np.zeros(len(edges) + 1, np.int64)
    _bin(values, np.concatenate(([-np.inf], edges, [np.inf])), region.at, own, volume, counts)
    present = np.flatnonzero(counts)
    if (limits := settings.grey_level_range) and not min(limits) <= len(present) <= max(limits):
        raise Refusal(
            f"The number of grey levels in the region is {len(present):,}, outside the "
            f"greyLevelRange of {min(limits):,} to {max(limits):,}. The image's intensities are "
            "not on the scale that these settings are meant for."
        )
    return Discretised(own, volume, counts[: present[-1] + 1], present)


def _bin_edges(values: Floats, dtype: np.dtype[Any], settings: ImageSettings) -> Floats:
    # A float32 image's edges start from float32 arithmetic, as they do in pyradiomics.
    number = np.float32 if dtype == np.float32 else np.float64
    low, high = number(np.fmin.reduce(values)), number(np.fmax.reduce(values))
    if not np.isfinite(low) or not np.isfinite(high):
        raise Refusal("The filtered image has no finite values in this region, which is too flat.")
    if settings.bin_count:
        if low == high:
            low, high = low - 0.5, high + 0.5
        edges = np.linspace(low, high, settings.bin_count + 1, dtype=number)
        edges[-1] += max(1, abs(np.spacing(edges[-1])))
        return edges.astype(np.float64)
    width = settings.bin_width
    if settings.bin_start == "multiple":
        start = low - low % width
    else:
        start = low if settings.bin_start == "lowest" else number(settings.bin_start)
    if start > low:
        raise Refusal(f"The region has values down to {low:g}, below the binStart of {start:g}.")
    if (high - start) / width >= MAX_GREY_LEVELS:
        raise Refusal(
            f"Values from {start:g} to {high:g} make {(high - start) / width + 1:,.0f} grey levels "
            f"at binWidth {width:g}, over the limit of {MAX_GREY_LEVELS:,}. Widen the bins, give a "
            "binCount or normalise the image."
        )
    edges = np.arange(start, high + 2 * width, width).astype(np.float64)
    if len(edges) < 2 or edges[1] == edges[0]:
        raise Refusal(f"A binWidth of {width:g} is below the precision of values near {high:g}.")
    return edges


@kernel
def _bin(
    values: Floats,
    edges: Floats,
    at: Indices,
    own: Levels,
    volume: Levels,
    counts: NDArray[np.int64],
) -> None:
    """Level n lies from edge n up to edge n + 1; the first and last edges are infinite."""
    top = len(edges) - 2
    first, scale = edges[1], 1 / (edges[2] - edges[1])
    above = edges[1:]
    for k in range(len(values)):
        guess = (values[k] - first) * scale + 1
        # NaN fails every comparison and so stays at the top, where pyradiomics puts it.
        own[k] = np.uint16(guess if guess < top else top)
    for k in range(len(values)):
        level = own[k]
        while values[k] < edges[level]:
            level = np.uint16(level - 1)
        while values[k] >= above[level]:
            level = np.uint16(level + 1)
        own[k] = level
        volume[at[k]] = level
        counts[level] += 1
