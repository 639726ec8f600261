"""Coarse copies of an image, on which bias correction and registration are fitted."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.runtime.jit import kernel
from radscore.volume import Grid, Volume

MIN_BLOCKS = 8


def coarse_grid(grid: Grid, spacing_mm: float) -> Grid:
    """Blocks of whole voxels that come nearest to a spacing."""
    blocks = np.clip(
        np.round(spacing_mm / np.array(grid.spacing)),
        1,
        np.maximum(np.array(grid.size) // MIN_BLOCKS, 1),
    ).astype(int)
    return Grid(
        tuple((grid.size // blocks).tolist()),
        tuple((grid.spacing * blocks).tolist()),
        tuple(grid.to_patient((blocks - 1) / 2).tolist()),
        grid.direction,
    )


def block_shape(fine: Grid, coarse: Grid) -> list[int]:
    return [round(c / f) for f, c in zip(fine.spacing, coarse.spacing, strict=True)][::-1]


def coarse_copy(image: Volume, spacing_mm: float) -> Volume:
    """The mean of each block."""
    grid = coarse_grid(image.grid, spacing_mm)
    depth, height, width = blocks = block_shape(image.grid, grid)
    sums = np.zeros(grid.shape)
    _sum_blocks(
        np.ascontiguousarray(image.array), depth, height, width, np.empty(image.grid.size[0]), sums
    )
    sums /= math.prod(blocks)
    return Volume(sums, grid)


@kernel
def _sum_blocks(
    array: NDArray[Any], depth: int, height: int, width: int, row: Floats, sums: Floats
) -> None:
    for z in range(sums.shape[0]):
        for y in range(sums.shape[1]):
            for x in range(len(row)):
                row[x] = 0.0
            for k in range(z * depth, (z + 1) * depth):
                for j in range(y * height, (y + 1) * height):
                    source = array[k, j]
                    for x in range(len(row)):
                        row[x] += source[x]
            target = sums[z, y]
            for i in range(width):
                for x in range(len(target)):
                    target[x] += row[x * width + i]


def foreground(image: Volume) -> Mask:
    """Tissue rather than air: above a tenth of the range. Otsu's method keeps only fat on a T1."""
    low, high = np.percentile(image.array, [1, 99])
    return np.asarray(image.array > low + 0.1 * (high - low))
