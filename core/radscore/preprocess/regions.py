"""Regions derived from a contour."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.preprocess.boxes import Box, bounding_box, grown
from radscore.preprocess.orient import moved
from radscore.preprocess.resample import resample
from radscore.volume import Grid, Volume

# Headers round directions and positions by less than these.
PARALLEL = 2e-6
ROUNDING_MM = 2e-3


def _box(mask: Volume, margin_mm: float) -> Box:
    box = bounding_box(mask.array)
    assert box is not None
    margins = [int(margin_mm / spacing) + 1 for spacing in mask.grid.spacing[::-1]]
    return grown(box, margins, mask.grid.shape)


def _part(grid: Grid, box: Box) -> Grid:
    size = tuple(int(along.stop - along.start) for along in box[::-1])
    origin = grid.to_patient([along.start for along in box[::-1]])
    return replace(grid, size=size, origin=tuple(origin.tolist()))


def cropped(mask: Volume) -> Volume:
    box = _box(mask, 0)
    return Volume(mask.array[box], _part(mask.grid, box))


def require_covered(mask: Volume, grid: Grid) -> NDArray[np.intp]:
    """Refuses a mask that leaves the field of view. Gives the z, y and x of the voxels under it."""
    if not mask.array.any():
        return np.empty((3, 0), np.intp)
    mask = cropped(mask)
    steps = np.linalg.inv(grid.steps) @ mask.grid.steps
    indices = np.einsum("ij,jn->in", steps, np.array(np.nonzero(mask.array)[::-1], float))
    indices += grid.to_index(mask.grid.origin)[:, None]
    last = np.array(grid.size)[:, None] - 1
    outside = ((indices < -0.5001) | (indices > last + 0.5001)).any(axis=0)
    if outside.any():
        raise Refusal(f"{100 * outside.mean():.2g}% of it lies outside the image's field of view.")
    return np.asarray(indices.round().clip(0, last), np.intp)[::-1]


def is_blank(plane: NDArray[Any]) -> bool:
    # The middle row settles it for nearly every plane.
    return not (np.ptp(plane[len(plane) // 2]) or np.ptp(plane))


def require_data_under(mask: Volume, image: Volume) -> None:
    """Refuses a mask that leaves the field of view, or lies on a blank plane of the image."""
    for axis, along in enumerate(require_covered(mask, image.grid)):
        for at in np.flatnonzero(np.bincount(along)):
            plane = image.array.swapaxes(0, axis)[at]
            if min(plane.shape) > 1 and is_blank(plane):
                raise Refusal("Part of it lies on a slice of the image that is blank.")


def relocated(mask: Volume, motion: Floats) -> Volume:
    """The mask in another image's frame.

    Series that were planned together put many a voxel's centre just between two of the other's.
    Those all go the same way, and not as the rounding in the headers falls.
    """
    motion = motion.copy()
    if np.allclose(motion[:3, :3], np.eye(3), rtol=0, atol=PARALLEL):
        motion[:3, :3] = np.eye(3)
    motion[:3, 3] -= ROUNDING_MM
    return moved(mask, motion)


def carry(mask: Volume, grid: Grid) -> Volume:
    """The mask on another grid, by nearest neighbour."""
    if mask.grid == grid:
        return mask
    result = np.zeros(grid.shape, bool)
    if mask.array.any():
        mask = cropped(mask)
        reach = grid.to_index(mask.grid.corners)
        low = np.floor(reach.min(axis=0)).clip(0, grid.size).astype(int)
        high = np.ceil(reach.max(axis=0) + 1).clip(0, grid.size).astype(int)
        if (high > low).all():
            box = tuple(map(slice, low[::-1], high[::-1]))
            result[box] = resample(mask, _part(grid, box), "nearest").array
    return Volume(result, grid)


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
