"""Filters that map each intensity alone, scaled by the largest magnitude in the whole image."""

from collections.abc import Callable
from typing import Any

import numpy as np

from radscore.arrays import Floats
from radscore.features.filters.common import Filtered, Source
from radscore.features.settings import ImageSettings

Mapping = Callable[[Floats, np.float64], Floats]


def square(values: Floats, peak: np.float64) -> Any:
    return np.square(values * (1 / np.sqrt(peak)))


def square_root(values: Floats, peak: np.float64) -> Any:
    return np.copysign(np.sqrt(abs(values) * peak), values)


def logarithm(values: Floats, peak: np.float64) -> Any:
    scale = peak / np.log(peak + 1)
    return np.copysign(np.log(abs(values) + 1) * scale, values)


def exponential(values: Floats, peak: np.float64) -> Any:
    return np.exp(values * (np.log(peak) / peak))


def images(mapping: Mapping, source: Source, settings: ImageSettings) -> list[Filtered]:
    def mapped() -> Floats:
        array = source.image.array
        peak = np.float64(max(float(array.max()), -float(array.min())))
        with np.errstate(all="ignore"):
            return mapping(source.region.pick(array).astype(np.float64), peak)

    return [mapped]


def original(source: Source, settings: ImageSettings) -> list[Filtered]:
    return [lambda: source.region.pick(source.image.array)]
