"""Boxes of voxels, as slices along z, y and x."""

from collections.abc import Sequence

import numpy as np

from radscore.arrays import Mask

Box = tuple[slice, ...]


def bounding_box(mask: Mask) -> Box | None:
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    if not len(slices):
        return None
    shadow = np.asarray(mask[slices[0] : slices[-1] + 1].any(axis=0))
    rows, columns = np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in (slices, rows, columns))


def grown(box: Box, margin: int | Sequence[int], shape: tuple[int, ...]) -> Box:
    """The box with a margin or one for each axis, as far as the array reaches."""
    margins = np.broadcast_to(margin, len(box)).tolist()
    return tuple(
        slice(max(part.start - by, 0), min(part.stop + by, size))
        for part, by, size in zip(box, margins, shape, strict=True)
    )
