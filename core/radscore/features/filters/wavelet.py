"""The stationary wavelet transform as pyradiomics applies it: periodic, and never dilated."""

import itertools
from functools import cache, partial
from typing import Any

import numpy as np

from radscore.features.filters.common import (
    Array,
    Filtered,
    Source,
    convolved,
    element_strides,
    surroundings,
)
from radscore.features.region import Indices, Once
from radscore.features.settings import ImageSettings
from radscore.preprocess.boxes import Box


def _axes(settings: ImageSettings) -> list[int]:
    """In the order of a band's letters: x first."""
    return [axis for axis in (2, 1, 0) if axis != settings.flat_axis]


def _bands(settings: ImageSettings) -> list[tuple[int, str]]:
    smooth, *details = map("".join, itertools.product("LH", repeat=len(_axes(settings))))
    levels = range(1, settings.level + 1)
    return [*itertools.product(levels, details), (settings.level, smooth)]


def names(settings: ImageSettings) -> list[str]:
    return [f"wavelet{level if level > 1 else ''}-{band}" for level, band in _bands(settings)]


def images(source: Source, settings: ImageSettings) -> list[Filtered]:
    array, region, axes = source.image.array, source.region, _axes(settings)
    dtype = np.dtype(np.float32 if array.dtype == np.float32 else np.float64)
    taps = _taps(settings.wavelet, dtype)
    half = len(taps["L"]) // 2
    margins = [(half - 1, half) if axis in axes else (0, 0) for axis in range(3)]
    even = [size + size % 2 if axis in axes else size for axis, size in enumerate(array.shape)]

    def around(data: Array, box: Box) -> Array:
        return surroundings(data, box, margins, "wrap").astype(dtype, order="C", copy=False)

    def one_pass(flat: Array, letter: str, axis: int, box: Box, at: Indices | None = None) -> Array:
        shape = _with_margins(box, margins)
        stride = element_strides(shape)[axis]
        result = convolved(flat, taps[letter], stride, at)
        # Where taps wrap past the end, PyWavelets adds those first and backwards. In float32, or on
        # a flat patch, the rounding shows in the features.
        for index in range(max(box[axis].start, even[axis] - half + 2), box[axis].stop):
            starts = np.arange(len(result)) if at is None else at
            plane = np.flatnonzero(starts // stride % shape[axis] == index - box[axis].start)
            wrapped = index + half - even[axis] + 1
            result[plane] = sum(
                taps[letter][j] * flat[starts[plane] + (2 * half - 1 - j) * stride]
                for j in (*reversed(range(wrapped)), *range(wrapped, 2 * half))
            )
        return result

    def smoothed(data: Filtered) -> Array:
        whole = tuple(slice(0, size) for size in even)
        window = around(data(), whole)
        flat = window.ravel()
        for axis in axes:
            flat = one_pass(flat, "L", axis, whole)
        return np.lib.stride_tricks.as_strided(flat, even, window.strides)

    positions = Once(partial(region.positions, _with_margins(region.box, margins)))

    def filtered(before: Filtered, band: str) -> Array:
        at = positions() if len(band) == len(axes) else None
        return one_pass(before().ravel(), band[-1], axes[len(band) - 1], region.box, at)

    approximation: Filtered = partial(np.asarray, array)
    passes: dict[tuple[int, str], Filtered] = {}
    for level in range(1 - settings.start_level, settings.level + 1):
        passes[level, ""] = Once(partial(lambda data: around(data(), region.box), approximation))
        # Bands that start with the same letters share those passes.
        for length in range(1, len(axes) + 1):
            for band in map("".join, itertools.product("LH", repeat=length)):
                step = partial(filtered, passes[level, band[:-1]], band)
                passes[level, band] = Once(step) if length < len(axes) else step
        approximation = Once(partial(smoothed, approximation))
    return [passes[band] for band in _bands(settings)]


def _with_margins(box: Box, margins: list[tuple[int, int]]) -> tuple[int, ...]:
    return tuple(
        part.stop - part.start + sum(both) for part, both in zip(box, margins, strict=True)
    )


@cache
def _taps(name: str, dtype: np.dtype[Any]) -> dict[str, Array]:
    """Read from an impulse, since PyWavelets' float32 taps are not its float64 ones rounded."""
    import pywt

    impulse = np.zeros(pywt.Wavelet(name).dec_len, dtype)
    impulse[len(impulse) // 2] = 1
    [(low, high)] = pywt.swt(impulse, name, level=1)
    return {"L": low, "H": high}
