"""Features of the mask alone: shape, shape2D and morphology."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.features.families import mesh

SHAPE = (
    "Elongation",
    "Flatness",
    "LeastAxisLength",
    "MajorAxisLength",
    "Maximum2DDiameterColumn",
    "Maximum2DDiameterRow",
    "Maximum2DDiameterSlice",
    "Maximum3DDiameter",
    "MeshVolume",
    "MinorAxisLength",
    "Sphericity",
    "SurfaceArea",
    "SurfaceVolumeRatio",
    "VoxelVolume",
)
SHAPE_2D = (
    "Elongation",
    "MajorAxisLength",
    "MaximumDiameter",
    "MeshSurface",
    "MinorAxisLength",
    "Perimeter",
    "PerimeterSurfaceRatio",
    "PixelSurface",
    "Sphericity",
)
MORPHOLOGY = ("Eccentricity", "Extent")
_DIAMETERS = (
    "Maximum2DDiameterSlice",
    "Maximum2DDiameterColumn",
    "Maximum2DDiameterRow",
    "Maximum3DDiameter",
)


@dataclass(frozen=True)
class Outline:
    """A mask within its bounding box; spacing and slice axis are in array order."""

    inside: Mask
    spacing: Floats
    slice_axis: int
    # Divides by one less than the number of voxels.
    sample_covariance: bool


def shape(outline: Outline, wanted: Collection[str]) -> dict[str, float]:
    bordered = np.pad(outline.inside, 1)
    area, volume = mesh.area_and_volume(bordered, outline.spacing)
    least, minor, major = _axis_lengths(outline)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    result = {
        "Compactness1": volume / (area**1.5 * math.sqrt(math.pi)),
        "Compactness2": sphericity**3,
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "SphericalDisproportion": 1 / sphericity if volume else math.inf,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume if volume else math.inf,
        "VoxelVolume": np.count_nonzero(outline.inside) * math.prod(outline.spacing),
    }
    if any(name in wanted for name in _DIAMETERS):
        result.update(zip(_DIAMETERS, mesh.diameters(bordered, outline.spacing), strict=True))
    return result


def shape_2d(outline: Outline, wanted: Collection[str]) -> dict[str, float]:
    axis = outline.slice_axis
    if outline.inside.shape[axis] > 1:
        raise Refusal(
            f"shape2D needs a region in one slice, and this one spans "
            f"{outline.inside.shape[axis]}. List the feature classes without shape2D."
        )
    plane = np.pad(outline.inside.squeeze(axis), 1).view(np.uint8)
    height, width = np.delete(outline.spacing, axis)
    # Marching squares, in which corners that meet only diagonally stay apart.
    codes = plane[:-1, :-1] + 2 * plane[:-1, 1:] + 4 * plane[1:, :-1] + 8 * plane[1:, 1:]
    count = np.bincount(codes.ravel(), minlength=16)
    tips = count[[1, 2, 4, 8]].sum() + 2 * count[[6, 9]].sum()
    notches = count[[7, 11, 13, 14]].sum()
    level, upright = count[[3, 12]].sum(), count[[5, 10]].sum()
    perimeter = (tips + notches) * math.hypot(height, width) / 2 + level * width + upright * height
    area = (tips / 8 + notches * 7 / 8 + (level + upright) / 2 + count[15]) * height * width
    _, minor, major = _axis_lengths(outline)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    return {
        "Elongation": minor / major,
        "MajorAxisLength": major,
        "MaximumDiameter": mesh.diameters(np.pad(outline.inside, 1), outline.spacing)[axis],
        "MeshSurface": area,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": np.count_nonzero(plane) * height * width,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
    }


def morphology(outline: Outline, wanted: Collection[str]) -> dict[str, float]:
    least, _, major = _axis_lengths(outline)
    return {
        "Eccentricity": math.sqrt(1 - (least / major) ** 2),
        "Extent": np.count_nonzero(outline.inside) / outline.inside.size,
    }


def _axis_lengths(outline: Outline) -> list[float]:
    """Four standard deviations along each principal axis of the voxel centres, shortest first."""
    covariance = np.empty((3, 3))
    for axis in range(3):
        # The mask's shadow along one axis holds all that is needed of the other two.
        shadow = outline.inside.view(np.uint8).sum(axis, dtype=np.uint32)
        shares = shadow / shadow.sum()
        first, second = (other for other in range(3) if other != axis)
        u, v = (np.arange(size, dtype=float) for size in shadow.shape)
        by_u, by_v = shares.sum(axis=1), shares.sum(axis=0)
        u, v = u - (u * by_u).sum(), v - (v * by_v).sum()
        covariance[first, first], covariance[second, second] = (
            (u * u * by_u).sum(),
            (v * v * by_v).sum(),
        )
        covariance[first, second] = covariance[second, first] = (shares * np.outer(u, v)).sum()
    if outline.sample_covariance:
        count = np.count_nonzero(outline.inside)
        covariance *= count / (count - 1)
    variances = np.linalg.eigvalsh(covariance * np.outer(outline.spacing, outline.spacing))
    return [4 * math.sqrt(max(variance, 0)) for variance in variances]
