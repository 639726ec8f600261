"""What happens before any filter: normalising, resampling or cropping, and resegmenting."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.features import regrid
from radscore.features.limits import MAX_IMAGE_VOXELS, check_box
from radscore.features.settings import Settings
from radscore.preprocess.boxes import Box, bounding_box, grown
from radscore.volume import Grid, Volume

# Run lengths are counted in 16 bits.
_MAX_SIDE = 65_000


@dataclass(frozen=True)
class Placed:
    """A mask's voxels within their bounding box, and where that box lies on the grid."""

    inside: Mask
    box: Box


@dataclass(frozen=True)
class Layout:
    """The grid on which features are computed, and how to bring the image and mask onto it."""

    grid: Grid
    image: Callable[[], NDArray[Any]]
    mask: Callable[[], Placed]


def lay_out(image: Volume, mask: Volume, settings: Settings) -> Layout:
    """Checks all that is cheap to check, and leaves the work to be called for."""
    if max(image.array.size, mask.array.size) > MAX_IMAGE_VOXELS:
        raise Refusal(f"The image is over the limit of {MAX_IMAGE_VOXELS:,} voxels.")
    box = bounding_box(mask.array)
    if box is None:
        raise Refusal("The region is empty.")
    spacing = regrid.target_spacing(mask.grid, box, settings)
    if spacing is not None and not np.allclose(image.grid.spacing, spacing):
        _check_covered(image.grid, mask.grid, box)
        grid = regrid.target_grid(mask.grid, box, spacing, settings)

        def resampled() -> NDArray[Any]:
            normalised = Volume(_normalised(image.array, ..., settings), image.grid)
            return _finite(regrid.regrid_image(normalised, grid, settings))

        return Layout(
            grid, resampled, lambda: place(regrid.regrid_mask(mask, grid, settings), settings)
        )

    if not _same_voxels(image.grid, mask.grid, settings):
        if spacing is None and not settings.correct_mask:
            raise Refusal(
                f"The mask ({_describe(mask.grid)}) is not on the image's grid "
                f"({_describe(image.grid)}). If they do belong together, set correctMask: true."
            )
        _check_covered(image.grid, mask.grid, box)
        carried = Volume(regrid.regrid_mask(mask, image.grid, settings), image.grid)
        mask, box = carried, place(carried.array, settings).box
    check_box([part.stop - part.start for part in box])
    cropping = spacing is not None or settings.pre_crop
    whole = tuple(slice(0, size) for size in image.grid.shape)
    window = grown(box, settings.pad_distance, image.grid.shape) if cropping else whole
    placed = place(mask.array[window], settings)
    return Layout(
        Grid(mask.array[window].shape[::-1], image.grid.spacing),
        lambda: _finite(_normalised(image.array, window, settings)),
        lambda: placed,
    )


def place(mask: Mask, settings: Settings) -> Placed:
    """Finds the bounding box, and refuses a region that is too small."""
    box = bounding_box(mask)
    if box is None:
        raise Refusal("No voxel of the region is left after resampling or resegmentation.")
    inside = np.ascontiguousarray(mask[box])
    spanned = sum(size > 1 for size in inside.shape)
    if spanned < settings.minimum_roi_dimensions:
        form = ("a single voxel", "a line of voxels", "a single slice")[spanned]
        raise Refusal(
            f"The region is {form}, and minimumROIDimensions is {settings.minimum_roi_dimensions}."
        )
    if (
        settings.minimum_roi_size
        and (count := np.count_nonzero(inside)) <= settings.minimum_roi_size
    ):
        raise Refusal(
            f"The region has {count} voxels, and needs more than the minimumROISize of "
            f"{settings.minimum_roi_size}."
        )
    if max(inside.shape) > _MAX_SIDE:
        raise Refusal(f"The region is over the limit of {_MAX_SIDE:,} voxels in length.")
    return Placed(inside, box)


def resegment(image: NDArray[Any], mask: Placed, settings: Settings) -> tuple[Placed, Mask]:
    """The voxels within resegmentRange, and the mask whose shape is then measured."""
    if settings.resegment_range is None:
        return mask, mask.inside
    values = image[mask.box][mask.inside]
    limits: list[Any] = sorted(settings.resegment_range)
    if settings.resegment_mode == "relative":
        limits = [values.max() * share for share in limits]
    elif settings.resegment_mode == "sigma":
        limits = [values.mean() + values.std() * count for count in limits]
    kept = mask.inside.copy()
    kept[mask.inside] = (values >= limits[0]) & (values <= [*limits, math.inf][1])
    within = place(kept, settings)
    box = tuple(
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(mask.box, within.box, strict=True)
    )
    if settings.resegment_shape:
        outline = within.inside
    else:
        # pyradiomics cuts the drawn mask to the box of the resegmented one.
        outline = mask.inside[within.box].copy() if settings.crop_shape else mask.inside
    return Placed(within.inside, box), outline


def _normalised(
    array: NDArray[Any], window: Box | EllipsisType, settings: Settings
) -> NDArray[Any]:
    """A window of the image, as a z-score of the whole image if that is asked for."""
    if not settings.normalize:
        return array[window]
    # Sums of integers are exact as they are; those of floats must be as good as ITK's.
    wide = np.longdouble if array.dtype.kind == "f" else np.float64
    sums: NDArray[Any] = np.zeros(2, wide)
    for plane in array:
        values = plane.astype(np.float64)
        sums += values.sum(dtype=wide), np.square(values, out=values).sum(dtype=wide)
    total, squares = map(float, sums)
    variance = (squares - total * total / array.size) / (array.size - 1)
    if not variance > 0:
        raise Refusal("The image cannot be normalised: it is uniform, or has values that are NaN.")
    scores: NDArray[Any] = np.subtract(array[window], total / array.size, dtype=np.float64)
    scores *= 1 / math.sqrt(variance)
    if settings.remove_outliers:
        scores.clip(-settings.remove_outliers, settings.remove_outliers, out=scores)
    scores *= settings.normalize_scale
    return scores


def _finite(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "f" and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise Refusal(
            "The image has values that are NaN or infinite. Replace them or, if they lie far from "
            "the region, set preCrop: true."
        )
    return array


def _corners(low: list[float], high: list[float]) -> Floats:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), float)


def _same_voxels(image: Grid, mask: Grid, settings: Settings) -> bool:
    """Allows for rounding in headers. No geometryTolerance lets voxels pair up wrongly."""
    if image == mask:
        return True
    corners = _corners([0, 0, 0], [size - 1 for size in mask.size])
    slip = abs(image.to_index(mask.to_patient(corners)) - corners).max()
    return image.size == mask.size and bool(slip < (0.5 if settings.geometry_tolerance else 0.01))


def _check_covered(image: Grid, mask: Grid, box: Box) -> None:
    if image == mask:
        return
    corners = _corners([p.start for p in box[::-1]], [p.stop - 1 for p in box[::-1]])
    indices = image.to_index(mask.to_patient(corners))
    if (indices < -0.5).any() or (indices > np.array(image.size) - 0.5).any():
        raise Refusal("The region reaches outside the image. Check that the mask belongs to it.")


def _describe(grid: Grid) -> str:
    def listed(values: tuple[float, ...], between: str) -> str:
        return between.join(f"{value:.6g}" for value in values)

    return (
        f"{listed(grid.size, ' x ')} voxels of {listed(grid.spacing, ' x ')} mm "
        f"from {listed(grid.origin, ', ')}"
    )
