"""Coarse copies of an image, on which bias correction and registration are fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from radscore.volume import Grid, Volume

MIN_BLOCKS = 8


def along_axes(matrices: Sequence[sparse.sparray], array: NDArray[Any]) -> NDArray[np.float64]:
    """Multiplies each axis by its matrix. Unlike BLAS, sparse products add up in a fixed order."""
    for matrix in matrices:
        product = matrix @ array.reshape(len(array), -1)
        array = np.moveaxis(product.reshape(-1, *array.shape[1:]), 0, -1)
    return np.ascontiguousarray(array, np.float64)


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
    means = []
    for block, count, size in zip(
        block_shape(image.grid, grid), grid.shape, image.grid.shape, strict=True
    ):
        voxels = np.arange(count * block)
        weights = np.full(len(voxels), 1 / block)
        means.append(sparse.csr_array((weights, (voxels // block, voxels)), shape=(count, size)))
    return Volume(along_axes(means, image.array), grid)


def foreground(image: Volume) -> NDArray[np.bool_]:
    """Tissue rather than air: above a tenth of the range. Otsu's method keeps only fat on a T1."""
    low, high = np.percentile(image.array, [1, 99])
    return np.asarray(image.array > low + 0.1 * (high - low))
