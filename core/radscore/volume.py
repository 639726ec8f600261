"""Voxels placed in patient space (LPS, millimetres)."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radscore.arrays import Floats

if TYPE_CHECKING:
    import SimpleITK as sitk


@dataclass(frozen=True)
class Grid:
    """A voxel lattice in ITK's convention: every tuple runs x, y, z (column, row, slice)."""

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    # Row-major 3 x 3 matrix whose columns are the axes' unit vectors.
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an array on this grid: z, y, x."""
        return self.size[::-1]

    @property
    def steps(self) -> Floats:
        """The matrix whose columns are the moves in patient space of one voxel along x, y, z."""
        return np.asarray(np.reshape(self.direction, (3, 3)) * self.spacing)

    @property
    def voxel_ml(self) -> float:
        return math.prod(self.spacing) / 1000

    @property
    def corners(self) -> Floats:
        """The eight outer corners of its field of view, in patient space."""
        return self.to_patient(list(product(*((-0.5, size - 0.5) for size in self.size))))

    def to_patient(self, indices: ArrayLike) -> Floats:
        return np.asarray(np.asarray(indices, dtype=float) @ self.steps.T + self.origin)

    def to_index(self, points: ArrayLike) -> Floats:
        offsets = np.asarray(points, dtype=float) - np.array(self.origin)
        return np.asarray(offsets @ np.linalg.inv(self.steps).T)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image, or with a boolean array a mask. The array is indexed z, y, x and never changed."""

    array: NDArray[Any]
    grid: Grid

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"array has shape {self.array.shape}, grid {self.grid.shape}")

    @cached_property
    def digest(self) -> str:
        """Names the content: equal for equal voxels on an equal grid."""
        # Adding zero turns -0.0 into 0.0.
        geometry = np.array([*self.grid.spacing, *self.grid.origin, *self.grid.direction]) + 0.0
        digest = hashlib.sha256(f"{self.array.shape}{self.array.dtype}".encode())
        digest.update(geometry.data)
        digest.update(np.ascontiguousarray(self.array).data)
        return digest.hexdigest()

    def to_sitk(self) -> sitk.Image:
        import SimpleITK as sitk

        array = self.array.view(np.uint8) if self.array.dtype == bool else self.array
        image: sitk.Image = sitk.GetImageFromArray(array, isVector=False)
        image.SetSpacing(self.grid.spacing)
        image.SetOrigin(self.grid.origin)
        image.SetDirection(self.grid.direction)
        return image
