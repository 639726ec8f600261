"""Resampling round a region, with the values that pyradiomics gets from SimpleITK.

pyradiomics truncates resampled integers, so a value that should be whole may lose 1 to its last
bit. The quick route is taken only where it shows that no such bit decides anything.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.features.limits import check_box
from radscore.features.settings import Settings
from radscore.preprocess.boxes import Box
from radscore.preprocess.resample import (
    Interpolator,
    axis_positions,
    resample,
    resample_axes,
    resample_with_itk,
    respaced,
)
from radscore.runtime.jit import kernel
from radscore.volume import Grid, Volume

_QUICK: dict[str | None, Interpolator] = {
    "sitkNearestNeighbor": "nearest",
    "sitkLinear": "linear",
    "sitkBSpline": "bspline",
}
# Bounds the difference between the two routes, as a share of the largest value. On noise, which
# is the worst case, they were seen to differ by 1e-13.
_DOUBT = 2e-12


def target_spacing(grid: Grid, box: Box, settings: Settings) -> Floats | None:
    """Along x, y and z; None without resampling. An axis one voxel thick keeps its spacing."""
    if settings.resampled_pixel_spacing is None or settings.interpolator is None:
        return None
    asked = np.array(settings.resampled_pixel_spacing)
    if len(asked) != 3:
        raise Refusal("resampledPixelSpacing needs three values for a volume; 0 keeps an axis.")
    thick = [part.stop - part.start > 1 for part in box[::-1]]
    return np.where((asked > 0) & thick, asked, grid.spacing)


def target_grid(grid: Grid, box: Box, spacing: Floats, settings: Settings) -> Grid:
    """The part of the resampled field of view that holds the box and padDistance voxels more."""
    old = np.array(grid.spacing)
    ratio = old / spacing
    start, stop = np.array([(part.start, part.stop) for part in box[::-1]]).T
    pad = settings.pad_distance
    if settings.grid_alignment == "corner":
        size, first = np.ceil(grid.size * ratio), 0.5 * (spacing - old) / old
        low, high = (start - 0.5) * ratio, (stop - 0.5) * ratio
    else:
        whole = respaced(grid, tuple(spacing), "centre")
        size, first = np.array(whole.size), grid.to_index(whole.origin)
        low, high = (start - 1 - first) * ratio, (stop - first) * ratio
    low, high = np.maximum(np.floor(low - pad), 0), np.minimum(np.ceil(high + pad), size - 1)
    check_box((high - low + 1).tolist())
    # Summed as ITK does, since ties between two voxels hang on the origin's last bit.
    moves = grid.steps * (first + low / ratio)
    origin = (moves[:, 0] + moves[:, 1] + moves[:, 2]) + grid.origin
    return Grid(
        tuple((high - low + 1).astype(int).tolist()),
        tuple(spacing.tolist()),
        tuple(origin.tolist()),
        grid.direction,
    )


def regrid_mask(mask: Volume, grid: Grid, settings: Settings) -> Mask:
    if settings.mask_interpolator == "linear":
        return resample(mask, grid, "linear").array
    positions = axis_positions(mask.grid, grid)
    if positions is None or any(_near_whole(at + 0.5).any() for at in positions):
        return resample_with_itk(mask, grid, "sitkNearestNeighbor", keep_type=True)
    return resample_axes(mask.array, positions, "nearest")


def regrid_image(image: Volume, grid: Grid, settings: Settings) -> NDArray[Any]:
    method, as_stored = str(settings.interpolator), settings.resampled_values == "stored"
    quick, positions = _QUICK.get(method), axis_positions(image.grid, grid)
    if not as_stored:
        values = (
            resample(image, grid, quick).array
            if quick
            else resample_with_itk(image, grid, method, keep_type=False)
        ).astype(np.float64, copy=False)
        return np.rint(values) if settings.resampled_values == "rounded" else values
    if quick == "bspline" and positions is not None:
        # ITK reads past the end of an axis of two voxels, and gives other values on each run.
        itk_fails = 2 in image.grid.size
        if itk_fails or not _on_ties(positions, image):
            values = resample_axes(image.array, positions, quick)
            if itk_fails or _beyond_doubt(values, image):
                return _as_type(values, image.array.dtype)
    return resample_with_itk(image, grid, method, keep_type=True)


def _near_whole(values: Floats) -> Mask:
    near: Mask = abs(values - np.rint(values)) < 1e-7
    return near


def _on_ties(positions: list[Floats], image: Volume) -> bool:
    """Whether a new voxel lies right on an old one, or on the edge of the field of view.

    Float64 also keeps the rounding between values that should be equal: voxels that mirror each
    other across the image's end, and the two of an axis that a wavelet averages.
    """
    for at, size in zip(positions, image.grid.shape, strict=True):
        folded = np.sort(abs(abs(at) - (size - 1)))
        if (abs(abs(at - (size - 1) / 2) - size / 2) < 1e-7).any():
            return True
        if image.array.dtype == np.float64 and (len(at) == 2 or (np.diff(folded) < 1e-7).any()):
            return True
    return all(_near_whole(at).any() for at in positions)


def _beyond_doubt(values: Floats, image: Volume) -> bool:
    tolerance = _DOUBT * max(values.max(), -values.min())
    return not _count_doubtful(values.ravel(), tolerance, image.array.dtype.kind != "f")


@kernel
def _count_doubtful(values: Floats, tolerance: float, whole: bool) -> int:
    """Integers are in doubt next to a whole number, though both sides of 0 truncate alike. Floats
    are on a plateau, where rounding noise is all the texture there is; exact zeros have none."""
    count = 0
    if whole:
        for k in range(len(values)):
            nearest = np.rint(values[k])
            count += (abs(values[k] - nearest) <= tolerance) & (nearest != 0)
    else:
        following = values[1:]
        for k in range(len(following)):
            count += (abs(values[k] - following[k]) <= tolerance) & (values[k] != 0)
    return count


def _as_type(values: Floats, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "f":
        np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max, out=values)
    return values.astype(dtype, copy=False)
