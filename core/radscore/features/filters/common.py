"""What filters are given, what they return, and convolution along one axis of a flat array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from radscore.errors import Refusal
from radscore.features.limits import check_box
from radscore.features.region import Indices, Region
from radscore.preprocess.boxes import Box
from radscore.runtime.jit import kernel
from radscore.volume import Volume

Array = NDArray[Any]
# Computes a filtered image's values at the region's voxels. Work is done only when it is called.
Filtered = Callable[[], Array]

_BLOCK = 1024


class ImageTooThin(Refusal):
    """A filter cannot run on so small an image. pyradiomics leaves its features out."""


@dataclass(frozen=True)
class Source:
    image: Volume
    region: Region
    # The image came as a 2D file, and is held as one slice.
    planar: bool


def surroundings(
    array: Array, box: Box, margins: Sequence[tuple[int, int]], beyond: Literal["wrap", "mirror"]
) -> Array:
    """The box with margins before and after, continued past the array's ends.

    An odd length wraps as if its first sample were appended, which is how pyradiomics pads it.
    """
    check_box([part.stop - part.start + sum(both) for part, both in zip(box, margins, strict=True)])
    indices = []
    for part, (before, after), size in zip(box, margins, array.shape, strict=True):
        along = np.arange(part.start - before, part.stop + after)
        if beyond == "wrap":
            along = along % (size + size % 2) % size
        else:
            along = np.minimum(along % (2 * size), (-1 - along) % (2 * size))
        indices.append(along)
    result = array[tuple(slice(along.min(), along.max() + 1) for along in indices)]
    for axis, along in enumerate(indices):
        if (np.diff(along) != 1).any():
            result = result.take(along - along.min(), axis)
    return result


def element_strides(shape: tuple[int, ...]) -> tuple[int, int, int]:
    return shape[1] * shape[2], shape[2], 1


def convolved(flat: Array, taps: Array, stride: int, at: Indices | None = None) -> Array:
    """Convolves along the axis of that stride, everywhere or at some ascending positions.

    A result lies where the first sample that it reads does, so each pass uses up the margin
    before a box. Terms are added in the order of the taps, which matches PyWavelets to the bit.
    """
    flat = np.ascontiguousarray(flat)
    if at is None:
        result = np.empty(len(flat) - (len(taps) - 1) * stride, flat.dtype)
        convolve(flat, taps, stride, result)
    else:
        result = np.empty(len(at), flat.dtype)
        convolve_at(flat, taps, stride, at, np.empty(_BLOCK, flat.dtype), result)
    return result


@kernel
def convolve(flat: Array, taps: Array, stride: int, result: Array) -> None:
    for start in range(0, len(result), _BLOCK):
        block = result[start : start + _BLOCK]
        for x in range(len(block)):
            block[x] = 0
        for j in range(0, len(taps) - 1, 2):
            a = flat[start + (len(taps) - 1 - j) * stride :]
            b = flat[start + (len(taps) - 2 - j) * stride :]
            first, second = taps[j], taps[j + 1]
            for x in range(len(block)):
                block[x] = block[x] + first * a[x] + second * b[x]
        if len(taps) % 2:
            a, first = flat[start:], taps[-1]
            for x in range(len(block)):
                block[x] += first * a[x]


@kernel
def convolve_at(
    flat: Array, taps: Array, stride: int, at: Indices, scratch: Array, result: Array
) -> None:
    k = 0
    while k < len(at):
        start = at[k]
        length = min(len(scratch), at[-1] + 1 - start)
        convolve(flat[start:], taps, stride, scratch[:length])
        while k < len(at) and at[k] < start + length:
            result[k] = scratch[at[k] - start]
            k += 1
