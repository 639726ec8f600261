"""Local binary patterns in each slice (Ojala et al., 2002), with scikit-image's arithmetic."""

import math

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats
from radscore.features.filters.common import Array, Filtered, Source
from radscore.features.settings import ImageSettings
from radscore.preprocess.boxes import grown
from radscore.runtime.jit import kernel


def images(source: Source, settings: ImageSettings) -> list[Filtered]:
    return [lambda: _patterns(source, settings)]


def _patterns(source: Source, settings: ImageSettings) -> Array:
    array, region, axis = source.image.array, source.region, settings.force_2d_dimension
    count, radius = settings.lbp_2d_samples, settings.lbp_2d_radius
    angles = 2 * np.pi * np.arange(count) / count
    circle = np.round([-radius * np.sin(angles), radius * np.cos(angles)], 5)
    margin = math.ceil(radius) + 1
    known = grown(region.box, margin, array.shape)
    missing = [
        (margin - (inner.start - outer.start), margin - (outer.stop - inner.stop))
        for inner, outer in zip(region.box, known, strict=True)
    ]
    window = np.pad(array[known], missing).swapaxes(0, axis)[margin:-margin]
    inside = region.inside.swapaxes(0, axis)
    top, left = (region.box[0 if other == axis else other].start for other in (1, 2))
    result = np.zeros(inside.shape)
    columns = np.arange(left, left + inside.shape[2]) + circle[1, :, None]
    for plane, wanted, out in zip(window, inside, result, strict=True):
        rows, places = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
        plane = plane.astype(np.float64, order="C")
        samples = np.empty((count, len(rows)))
        _sample(plane, rows, places, top, left, margin, circle[0], columns, samples)
        centres = plane[margin:-margin, margin:-margin][wanted]
        out[wanted] = _summarise(samples, centres, settings.lbp_2d_method)
    values: Array = result.swapaxes(0, axis)[region.inside]
    if source.planar:
        return values
    # pyradiomics writes the patterns of a volume back into its pixel type.
    with np.errstate(invalid="ignore"):
        return values.astype(array.dtype)


def _summarise(samples: Floats, centres: Floats, method: str) -> Array:
    count = len(samples)
    if method == "var":
        total, squares = sum(samples), sum(samples * samples)
        variance = (squares - total * total / count) / count
        return np.where(variance != 0, variance, np.nan)
    signs = samples >= centres
    if method == "uniform":
        changes = (signs[1:] != signs[:-1]).sum(axis=0, dtype=np.uint8)
        return np.where(changes <= 2, signs.sum(axis=0, dtype=np.uint8), count + 1)
    codes: Array = (1 << np.arange(count)) @ signs
    if method == "ror":
        turns = np.arange(count)[:, None]
        codes = ((codes >> turns | codes << count - turns) & (1 << count) - 1).min(axis=0)
    return codes


@kernel
def _sample(
    plane: Floats,
    rows: NDArray[np.intp],
    places: NDArray[np.intp],
    top: int,
    left: int,
    margin: int,
    row_moves: Floats,
    columns: Floats,
    samples: Floats,
) -> None:
    """Bilinear samples round each voxel. Weights come from indices in the whole image, since
    their rounding decides whether a sample of a flat patch equals its centre."""
    for point in range(len(row_moves)):
        for k in range(len(rows)):
            row, column = (rows[k] + top) + row_moves[point], columns[point, places[k]]
            down, across = row - np.floor(row), column - np.floor(column)
            y = np.uint32(math.floor(row) - top + margin)
            x = np.uint32(math.floor(column) - left + margin)
            upper = (1 - across) * plane[y, x] + across * plane[y, x + 1]
            lower = (1 - across) * plane[y + 1, x] + across * plane[y + 1, x + 1]
            samples[point, k] = (1 - down) * upper + down * lower
