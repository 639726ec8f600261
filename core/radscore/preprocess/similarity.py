"""Mutual information after Mattes et al. (2003), and the way in which a rigid motion raises it.

Points are spread evenly, not drawn at random, and sums run in one order: every run gives the same.
"""

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.runtime.jit import kernel
from radscore.volume import Grid, Volume

HISTOGRAM_BINS = 32
# A value spreads over four bins, so two at each end hold only what spills.
_PADDING = 2
# Its powers give the most even sequence of points in a square.
_PLASTIC_NUMBER = 1.324717957244746


def probe(image: Volume, points: Floats, motion: Floats) -> Floats:
    """At each moved point, the value and its slope along x, y and z per voxel; NaN outside."""
    to_index = np.linalg.inv(image.grid.steps)
    offset = to_index @ (motion[:3, 3] - image.grid.origin)
    found = np.empty((len(points), 4))
    _trilinear(image.array, np.column_stack([to_index @ motion[:3, :3], offset]), points, found)
    return found


class MutualInformation:
    def __init__(self, fixed: Volume, moving: Volume, motion: Floats, samples: int) -> None:
        """Takes about `samples` points where the images overlap after `motion`."""
        shared = np.isfinite(probe(moving, _spread(fixed.grid, 2000), motion)[:, 0]).mean()
        points = _spread(fixed.grid, min(int(samples / max(shared, 0.1)), fixed.array.size))
        fixed, self._moving = _in_bins(fixed), _in_bins(moving)
        values = probe(fixed, points, np.eye(4))[:, 0]
        self._points = np.ascontiguousarray(points[np.isfinite(values)])
        self._bins = values[np.isfinite(values)].astype(np.intp)

    def gradient(self, motion: Floats, centre: Floats) -> Floats:
        """Up to a factor, by turns about the moved `centre` in radians and then by shifts in mm.

        `motion` takes the fixed image's points to the moving one's.
        """
        found = probe(self._moving, self._points, motion)
        joint = np.zeros((HISTOGRAM_BINS, HISTOGRAM_BINS))
        _count(self._bins, found, joint)
        share = np.divide(joint, joint.sum(axis=0), out=np.ones_like(joint), where=joint > 0)
        pull = np.zeros((3, 4))
        _pull(self._bins, found, self._points, np.log(share), pull)
        pull = np.linalg.inv(self._moving.grid.steps).T @ pull
        force = pull[:, 3]
        moment = (pull[:, :3] - np.outer(force, centre)) @ motion[:3, :3].T
        torque = (moment - moment.T)[[2, 0, 1], [1, 2, 0]]
        return np.concatenate([torque, force])


def _spread(grid: Grid, count: int) -> Floats:
    steps = [_PLASTIC_NUMBER**-1, _PLASTIC_NUMBER**-2, 1 / count]
    shares = np.outer(steps, np.arange(count) + 0.5)
    shares -= np.floor(shares)
    extent = grid.steps * np.subtract(grid.size, 1)
    return np.ascontiguousarray(np.einsum("ij,jn->in", extent, shares).T + grid.origin)


def _in_bins(image: Volume) -> Volume:
    """One bright artefact must not squeeze all tissue into a few bins."""
    sample = image.array.ravel()[:: image.array.size // 50_000 | 1]
    low, high = np.percentile(sample, [0.1, 99.9])
    if high <= low:
        low, high = image.array.min(), image.array.max()
    array = image.array.clip(low, high)
    array -= low
    array *= (HISTOGRAM_BINS - 2 * _PADDING - 1e-6) / ((high - low) or 1)
    array += _PADDING
    return Volume(array, image.grid)


@kernel
def _trilinear(array: Floats, affine: Floats, points: Floats, found: Floats) -> None:
    depth, height, width = array.shape
    for n in range(len(points)):
        p, q, r = points[n, 0], points[n, 1], points[n, 2]
        x = affine[0, 0] * p + affine[0, 1] * q + affine[0, 2] * r + affine[0, 3]
        y = affine[1, 0] * p + affine[1, 1] * q + affine[1, 2] * r + affine[1, 3]
        z = affine[2, 0] * p + affine[2, 1] * q + affine[2, 2] * r + affine[2, 3]
        if not (0 <= x < width - 1 and 0 <= y < height - 1 and 0 <= z < depth - 1):
            found[n, 0] = np.nan
            continue
        i, j, k = int(x), int(y), int(z)
        x, y, z = x - i, y - j, z - k
        a, b, c, d = array[k, j, i], array[k, j + 1, i], array[k + 1, j, i], array[k + 1, j + 1, i]
        da, db = array[k, j, i + 1] - a, array[k, j + 1, i + 1] - b
        dc, dd = array[k + 1, j, i + 1] - c, array[k + 1, j + 1, i + 1] - d
        a, b, c, d = a + x * da, b + x * db, c + x * dc, d + x * dd
        near, far = a + y * (b - a), c + y * (d - c)
        found[n, 0] = near + z * (far - near)
        found[n, 1] = (1 - z) * (da + y * (db - da)) + z * (dc + y * (dd - dc))
        found[n, 2] = (1 - z) * (b - a) + z * (d - c)
        found[n, 3] = far - near


@kernel
def _count(bins: NDArray[np.intp], found: Floats, joint: Floats) -> None:
    """Spreads each moving value over four bins by a cubic B-spline, so that it has a slope."""
    for n in range(len(bins)):
        value = found[n, 0]
        if value == value:
            row, at = bins[n], int(value)
            t = value - at
            u = 1 - t
            joint[row, at - 1] += u * u * u
            joint[row, at] += 4 - t * t * (6 - 3 * t)
            joint[row, at + 1] += 4 - u * u * (6 - 3 * u)
            joint[row, at + 2] += t * t * t


@kernel
def _pull(
    bins: NDArray[np.intp], found: Floats, points: Floats, gain: Floats, pull: Floats
) -> None:
    """Sums the force on each point, times its x, y, z and 1."""
    for n in range(len(bins)):
        value = found[n, 0]
        if value == value:
            row, at = bins[n], int(value)
            t = value - at
            u = 1 - t
            slope = t * t * gain[row, at + 2] - u * u * gain[row, at - 1]
            slope += u * (4 - 3 * u) * gain[row, at + 1] - t * (4 - 3 * t) * gain[row, at]
            for axis in range(3):
                force = slope * found[n, axis + 1]
                pull[axis, 0] += force * points[n, 0]
                pull[axis, 1] += force * points[n, 1]
                pull[axis, 2] += force * points[n, 2]
                pull[axis, 3] += force
