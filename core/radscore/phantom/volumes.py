"""A synthetic body with a lesion, as plain volumes. The same seed gives the same patient."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from radscore.arrays import Floats
from radscore.volume import Grid, Volume

# Unequal in every axis, so that a swapped axis shows.
GRID = Grid((72, 64, 24), (1.25, 1.5, 3.0), (-44.375, -47.25, -34.5))

# Air, fat, muscle, fluid, bone, oedema and lesion.
_T1 = (0, 820, 420, 180, 640, 340, 380)
_T1C = (0, 820, 460, 180, 660, 420, 700)
_T2 = (0, 640, 240, 980, 420, 720, 560)
_CT = (-1000, -100, 50, 10, 600, 25)
_ADC = (0, 500, 1400, 3000, 400, 1800, 950)
_TISSUES: dict[str, Sequence[float]] = {
    "T1": _T1,
    "T1C": _T1C,
    "T1CFS": (0, 140, *_T1C[2:]),
    "T2": _T2,
    "T2FS": (0, 120, *_T2[2:]),
    "FLAIR": (0, 520, 340, 90, 300, 760, 600),
    "ADC": _ADC,
    "CT-PLAIN": (*_CT, 40),
    "CT-ARTERIAL": (*_CT, 110),
    "CT-VENOUS": (*_CT, 90),
    "CT-DELAYED": (*_CT, 70),
}


@dataclass(frozen=True)
class Phantom:
    images: dict[str, Volume]
    lesion: Volume
    oedema: Volume


def phantom_volumes(
    seed: int,
    *,
    positive: bool = False,
    sequences: Sequence[str] = ("T1",),
    reading: int = 0,
    grid: Grid = GRID,
) -> Phantom:
    """A positive lesion has a coarser, stronger texture. A reading above 0 redraws its outline.

    A diffusion-weighted sequence is named with its b-value, as in "DWI-1000".
    """
    random = np.random.default_rng([seed, 0])
    # Millimetres from the middle, along the grid's own axes.
    z, y, x = (
        (index - (size - 1) / 2) * step
        for index, size, step in zip(
            np.indices(grid.shape, sparse=True), grid.shape, grid.spacing[::-1], strict=True
        )
    )

    def radius(centre: Any, radii: Any) -> Floats:
        squares = (((at - c) / r) ** 2 for at, c, r in zip((x, y, z), centre, radii, strict=True))
        return np.asarray(np.sqrt(sum(squares)))

    def waves(source: np.random.Generator, length_mm: float, count: int) -> Floats:
        """A smooth random field of unit variance."""
        field = np.zeros(grid.shape)
        for kx, ky, kz, phase in source.normal(size=(count, 4)) * (*[4 / length_mm] * 3, 10):
            field += (np.exp(1j * kx * x) * np.exp(1j * (ky * y + kz * z + phase))).real
        return np.asarray(field * np.sqrt(2 / count))

    body = radius((0, 0, 0), np.array([40, 42, 60]) * random.uniform(0.95, 1.02, 3))
    lesion = radius(np.array([8, -6, 0]) + random.uniform(-2, 2, 3), random.uniform(9, 13, 3))
    lesion += 0.05 * waves(random, 20, 6)
    tissue = np.zeros(grid.shape, int)
    tissue[body < 1] = 1
    tissue[body < 0.86] = 2
    tissue[radius((-18, -8, 8), (7, 12, 16)) < 1] = 3
    tissue[radius((14, 22, -14), (8, 6, 9)) < 1] = 3
    tissue[radius((-12, 19, -4), (9, 7, 26)) < 1] = 4
    tissue[lesion < 1.45] = 5
    tissue[lesion < 1] = 6
    strength = random.normal(0.16 if positive else 0.08, 0.02)
    texture = strength * waves(random, 9 if positive else 6, 24)
    grain = np.where(tissue == 6, texture, 0.02 * waves(random, 14, 8))
    bias = np.exp(0.08 * waves(random, 150, 3))

    images = {}
    for name in sequences:
        own = np.random.default_rng([seed, 1, zlib.crc32(name.encode())])
        values, noise = _values(name)[tissue], own.normal(size=grid.shape)
        if name.startswith("CT"):
            values = np.maximum(values + 200 * grain * (tissue > 0) + 6 * noise, -1024)
        else:
            gain = 1 if name == "ADC" else bias * own.uniform(0.8, 1.25)
            values = np.abs(values * (1 + grain) * gain + 8 * noise)
        images[name] = Volume(values.round().astype(np.int16), grid)
    if reading:
        lesion += 0.04 * waves(np.random.default_rng([seed, 2, reading]), 15, 6)
    return Phantom(images, Volume(lesion < 1, grid), Volume((lesion >= 1) & (lesion < 1.45), grid))


def b_value_of(sequence: str) -> float | None:
    name, _, b_value = sequence.partition("-")
    return float(b_value or 1000) if name == "DWI" else None


def _values(sequence: str) -> Floats:
    if (b_value := b_value_of(sequence)) is not None:
        return np.asarray(np.array(_TISSUES["T2FS"]) * np.exp(-b_value * 1e-6 * np.array(_ADC)))
    if sequence.startswith("CT"):
        return np.array(_TISSUES.get(sequence, _TISSUES["CT-PLAIN"]), float)
    return np.array(_TISSUES.get(sequence, _T1), float)
