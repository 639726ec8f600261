"""Regions derived from a contour."""

import numpy as np

from radscore.errors import Refusal
from radscore.preprocess.resample import resample
from radscore.volume import Grid, Volume


def _box(mask: Volume, margin_mm: float) -> tuple[slice, ...]:
    box = []
    for axis, spacing in enumerate(reversed(mask.grid.spacing)):
        filled = np.flatnonzero(mask.array.any(axis=tuple({0, 1, 2} - {axis})))
        margin = int(margin_mm / spacing) + 1
        box.append(slice(max(filled[0] - margin, 0), filled[-1] + margin + 1))
    return tuple(box)


def require_covered(mask: Volume, grid: Grid) -> None:
    """Refuses a mask with a voxel whose centre is outside the field of view."""
    indices = grid.to_index(mask.grid.to_patient(np.argwhere(mask.array)[:, ::-1]))
    outside = ((indices < -0.5001) | (indices > np.array(grid.size) - 0.4999)).any(axis=1)
    if outside.any():
        raise Refusal(f"{outside.mean():.1%} of it lies outside the image's field of view.")


def carry(mask: Volume, grid: Grid) -> Volume:
    """The mask on another grid, by nearest neighbour."""
    if mask.grid == grid:
        return mask
    return resample(mask, grid, "nearest")


def ring(mask: Volume, width_mm: float) -> Volume:
    """The voxels within a distance of the region, outside it.

    What the contour encloses but leaves out, such as necrosis, is not around it.
    """
    from scipy import ndimage

    result = np.zeros_like(mask.array)
    if mask.array.any():
        box = _box(mask, width_mm)
        within_slices = ndimage.generate_binary_structure(3, 1)
        within_slices[0] = within_slices[2] = False
        solid = ndimage.binary_fill_holes(mask.array[box], within_slices)
        distance = ndimage.distance_transform_edt(~solid, sampling=mask.grid.spacing[::-1])
        result[box] = ~solid & (distance <= width_mm + 1e-6)
    return Volume(result, mask.grid)
