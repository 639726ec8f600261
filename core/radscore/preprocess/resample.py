"""Resampling onto another grid, with ITK's definitions of the interpolators.

Between grids whose axes are parallel the work splits by axis, which is many times quicker than
SimpleITK's general route.
"""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.runtime.jit import kernel
from radscore.volume import Grid, Volume

Interpolator = Literal["nearest", "linear", "bspline"]

_ITK_NAMES = {"nearest": "sitkNearestNeighbor", "linear": "sitkLinear", "bspline": "sitkBSpline"}
_POLE = math.sqrt(3) - 2
# A voxel's weight in a cubic spline falls below 1e-14 at this distance.
_SPLINE_REACH = 25
# ITK starts its recursion from this many samples.
_HORIZON = 18


def respaced(grid: Grid, spacing: tuple[float, ...], align: Literal["corner", "centre"]) -> Grid:
    """The same field of view at another spacing, sharing its first corner or its centre."""
    old, new = np.array(grid.spacing), np.array(spacing, dtype=float)
    # Rounding in a header must not add a layer of voxels.
    size = np.maximum(np.ceil(np.array(grid.size) * old / new - 1e-3), 1)
    if align == "corner":
        first = 0.5 * (new - old) / old
    else:
        first = 0.5 * (np.array(grid.size) - 1 - (size - 1) * new / old)
    return Grid(
        tuple(size.astype(int).tolist()),
        tuple(new.tolist()),
        tuple(grid.to_patient(first).tolist()),
        grid.direction,
    )


def resample(volume: Volume, grid: Grid, interpolator: Interpolator) -> Volume:
    """The volume on `grid`, zero or False where it has no data.

    A mask stays a mask, true where at least half of it is interpolated. Nearest keeps any pixel
    type; otherwise float32 stays and the rest becomes float64.
    """
    dtype = volume.array.dtype
    if interpolator != "nearest" and dtype not in (bool, np.float32):
        dtype = np.dtype(np.float64)
    if grid == volume.grid:
        return Volume(volume.array.astype(dtype, copy=False), grid)
    positions = axis_positions(volume.grid, grid)
    if positions is None:
        exact = interpolator == "nearest"
        array = resample_with_itk(volume, grid, _ITK_NAMES[interpolator], keep_type=exact)
    else:
        array = resample_axes(volume.array, positions, interpolator)
    if volume.array.dtype == bool and interpolator != "nearest":
        return Volume(array >= 0.5 - 1e-9, grid)
    return Volume(array.astype(dtype, copy=False), grid)


def resample_with_itk(volume: Volume, grid: Grid, method: str, keep_type: bool) -> NDArray[Any]:
    """SimpleITK's result with the interpolator of that name, in the volume's type or float64."""
    import SimpleITK as sitk

    image = volume.to_sitk()
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(grid.size)
    resampler.SetOutputSpacing(grid.spacing)
    resampler.SetOutputOrigin(grid.origin)
    resampler.SetOutputDirection(grid.direction)
    resampler.SetInterpolator(getattr(sitk, method))
    resampler.SetOutputPixelType(image.GetPixelID() if keep_type else sitk.sitkFloat64)
    array: NDArray[Any] = sitk.GetArrayFromImage(resampler.Execute(image))
    return array.view(bool) if keep_type and volume.array.dtype == bool else array


def axis_positions(source: Grid, target: Grid) -> list[Floats] | None:
    """Where the target's voxels lie along the source's z, y and x; None if the axes differ."""
    if source.direction != target.direction:
        return None
    first = source.to_index(target.origin)
    return [
        first[axis] + np.arange(target.size[axis]) * (target.spacing[axis] / source.spacing[axis])
        for axis in (2, 1, 0)
    ]


def resample_axes(
    array: NDArray[Any], positions: list[Floats], interpolator: Interpolator
) -> NDArray[Any]:
    """Interpolates at every combination of ascending positions along the three axes."""
    if interpolator == "nearest":
        result = _nearest(array, positions)
    else:
        result = _interpolated(array, positions, interpolator == "bspline")
    for axis, (at, size) in enumerate(zip(positions, array.shape, strict=True)):
        cells = _cells(at)
        result.swapaxes(0, axis)[(cells < 0) | (cells >= size)] = 0
    return result


def _cells(positions: Floats) -> NDArray[np.intp]:
    """The voxels that hold these positions. A tie goes up, whatever the rounding error."""
    return np.floor(positions + (0.5 + 1e-9)).astype(np.intp)


def _nearest(array: NDArray[Any], positions: list[Floats]) -> NDArray[Any]:
    cells = [_cells(at).clip(0, n - 1) for at, n in zip(positions, array.shape, strict=True)]
    result = array[tuple(slice(along[0], along[-1] + 1) for along in cells)]
    for axis in (2, 1, 0):
        result = result.take(cells[axis] - cells[axis][0], axis)
    return result


def _interpolated(array: NDArray[Any], positions: list[Floats], spline: bool) -> Floats:
    windows, taps, weights = zip(
        *(_stencil(at, n, spline) for at, n in zip(positions, array.shape, strict=True)),
        strict=True,
    )
    source = array[windows]
    depth, height, width = (len(at) for at in positions)
    planes = np.empty((len(source), height, width))
    rows, columns = np.empty((height, source.shape[2])), np.empty((width, height))
    for plane, result in zip(source, planes, strict=True):
        _interpolate_rows(plane.astype(np.float64, order="C"), taps[1], weights[1], spline, rows)
        _interpolate_rows(rows.T.copy(), taps[2], weights[2], spline, columns)
        result[:] = columns.T
    volume = np.empty((depth, height * width))
    _interpolate_rows(planes.reshape(len(planes), -1), taps[0], weights[0], spline, volume)
    return volume.reshape(depth, height, width)


def spline_weights(fraction: Floats) -> Floats:
    """The cubic B-spline's weights on four samples, for points that far past the second."""
    rest = 1 - fraction
    near = [2 / 3 - t * t * (1 - t / 2) for t in (fraction, rest)]
    return np.stack([rest**3 / 6, *near, fraction**3 / 6], axis=-1)


def _stencil(positions: Floats, size: int, spline: bool) -> tuple[slice, NDArray[np.intp], Floats]:
    """The part of an axis that is read, and each position's four samples in it with weights."""
    below = np.floor(positions)
    fraction = positions - below
    taps = below.astype(np.intp)[:, None]
    if spline:
        period = max(2 * size - 2, 1)
        taps = (taps + np.arange(-1, 3)) % period
        taps = np.minimum(taps, period - taps)
        weights = spline_weights(fraction)
    else:
        taps = (taps + np.array([0, 1, 0, 0])).clip(0, size - 1)
        weights = np.zeros(taps.shape)
        weights[:, 0], weights[:, 1] = 1 - fraction, fraction
    reach = _SPLINE_REACH if spline else 0
    start = max(int(taps.min()) - reach, 0)
    return slice(start, int(taps.max()) + reach + 1), taps - start, weights


@kernel
def _interpolate_rows(
    rows: Floats, taps: NDArray[np.intp], weights: Floats, spline: bool, result: Floats
) -> None:
    """Makes each row of the result from four of `rows`, which a spline overwrites."""
    if spline and len(rows) > 1:
        _to_spline_coefficients(rows)
    for row in range(len(result)):
        a, b, c, d = rows[taps[row, 0]], rows[taps[row, 1]], rows[taps[row, 2]], rows[taps[row, 3]]
        wa, wb, wc, wd = weights[row, 0], weights[row, 1], weights[row, 2], weights[row, 3]
        out = result[row]
        for x in range(len(out)):
            out[x] = (wa * a[x] + wb * b[x]) + (wc * c[x] + wd * d[x])


@kernel
def _to_spline_coefficients(rows: Floats) -> None:
    """Unser's recursive filter down each column, mirrored at both ends."""
    count, width = rows.shape
    first = rows[0]
    period = 2 * count - 2
    power = 1.0
    for step in range(1, _HORIZON if count > _HORIZON else period):
        power *= _POLE
        other = rows[min(step, period - step)]
        for x in range(width):
            first[x] += power * other[x]
    gain = 6.0 if count > _HORIZON else 6.0 / (1 - power * _POLE)
    for x in range(width):
        first[x] *= gain
    for row in range(1, count):
        this, before = rows[row], rows[row - 1]
        for x in range(width):
            this[x] = 6.0 * this[x] + _POLE * before[x]
    this, before = rows[count - 1], rows[count - 2]
    for x in range(width):
        this[x] = _POLE / (_POLE * _POLE - 1) * (_POLE * before[x] + this[x])
    for row in range(count - 2, -1, -1):
        this, after = rows[row], rows[row + 1]
        for x in range(width):
            this[x] = _POLE * (after[x] - this[x])
