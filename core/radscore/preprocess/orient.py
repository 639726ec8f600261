"""One axis order and direction, so that how an image was stored never moves a score."""

from itertools import permutations

import numpy as np

from radscore.arrays import Floats
from radscore.volume import Grid, Volume

# Spacing derived from positions differs in its last digits between encodings of one image.
SPACING_DECIMALS = 6


def to_own_frame(volume: Volume) -> tuple[Volume, Floats]:
    """Flips and transposes, without interpolating, until x, y and z run nearest to L, P and S.

    The result lies at the origin, along the axes: rounding in its place on the scanner's table can
    then never tip a voxel that is half in a region. The 4 x 4 matrix takes it to patient space.
    """
    grid = volume.grid
    direction = np.reshape(grid.direction, (3, 3))
    order = list(max(permutations(range(3)), key=lambda p: np.abs(direction[range(3), p]).sum()))
    signs = np.where(direction[range(3), order] < 0, -1, 1)

    first_voxel = np.zeros(3)
    first_voxel[order] = np.where(signs < 0, np.array(grid.size)[order] - 1, 0)
    placement = np.eye(4)
    placement[:3, :3] = direction[:, order] * signs
    placement[:3, 3] = grid.to_patient(first_voxel)

    xyz = volume.array.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
    spacing = tuple(round(float(grid.spacing[axis]), SPACING_DECIMALS) for axis in order)
    return Volume(np.ascontiguousarray(xyz.T), Grid(xyz.shape, spacing)), placement


def moved(volume: Volume, motion: Floats) -> Volume:
    """The same voxels after a rigid motion, given as a 4 x 4 matrix."""
    grid = volume.grid
    origin = motion[:3, :3] @ grid.origin + motion[:3, 3]
    direction = motion[:3, :3] @ np.reshape(grid.direction, (3, 3))
    placed = Grid(
        grid.size, grid.spacing, tuple(origin.tolist()), tuple(direction.ravel().tolist())
    )
    return Volume(volume.array, placed)
