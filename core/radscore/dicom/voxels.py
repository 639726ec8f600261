"""Slices to voxel values: rescaling, CT padding and gantry tilt."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Mask
from radscore.dicom.frames import Frame
from radscore.dicom.geometry import Placement
from radscore.dicom.pixels import stored_bits, stored_frames, stored_type
from radscore.errors import Refusal
from radscore.grouping import group_by

# "philips-fp" also undoes the gain that Philips scanners choose for each series.
Scaling = Literal["rescale", "philips-fp"]

AIR_HU = -1024
# Noise and streaks reach a little below air; the sentinels in use start at -1500.
SENTINEL_BELOW_HU = -1200
PHILIPS_SCALE_SLOPE = (0x2005, b"Philips MR Imaging DD 001", 0x0E)


def rescaled(slices: Sequence[Frame]) -> NDArray[Any]:
    """Each slice with its own slope and intercept."""
    array = np.empty((len(slices), *slices[0].layout.matrix), _value_type(slices))
    for instance, places in group_by(range(len(slices)), lambda z: slices[z].instance).items():
        frames = stored_frames(instance, [slices[z].index for z in places])
        for z, stored in zip(places, frames, strict=True):
            slope, intercept = slices[z].rescale
            if array.dtype.kind != "f":
                slope, intercept = int(slope), int(intercept)
            if slope != 1:
                array[z] = stored.astype(np.result_type(array, np.int64)) * slope + intercept
            elif intercept:
                np.add(stored, intercept, out=array[z], dtype=array.dtype, casting="unsafe")
            else:
                array[z] = stored
    return array


def philips_gains(slices: Sequence[Frame]) -> list[float] | None:
    """What divides each slice's rescaled values to give Philips' floating-point values."""
    if (
        slices[0].text("Modality") != "MR"
        or "PHILIPS" not in slices[0].text("Manufacturer").upper()
    ):
        return None
    gains = []
    for frame in slices:
        scale = frame.vendor_fields.private_numbers(*PHILIPS_SCALE_SLOPE, "FL")
        if not (scale and scale[0]):
            raise Refusal(
                f"{frame.instance.path.name} has lost Philips' scale slope (2005,100E), which the "
                "model's scaling needs. Export the series with its private attributes."
            )
        gains.append(scale[0] * frame.rescale[0])
    return gains


def without_padding(
    array: NDArray[Any], slices: Sequence[Frame] = ()
) -> tuple[NDArray[Any], Mask | None]:
    """A CT with air outside its scan circle, and those voxels if there are any.

    The array may be changed in place. Without the slices' headers, only its corners tell.
    """
    found = np.zeros(array.shape, bool)
    any_found = False
    for z, (values, outside) in enumerate(zip(array, found, strict=True)):
        limits = _declared_padding(slices[z]) if slices else None
        corner = values[[0, 0, -1, -1], [0, -1, 0, -1]].min()
        if corner < SENTINEL_BELOW_HU:
            limits = (corner, corner) if limits is None or limits[0] > corner else limits
        if limits is None:
            continue
        np.logical_and(values >= limits[0], values <= limits[1], out=outside)
        if limits[1] >= AIR_HU:
            # Gas in the body can have this value too, but does not reach in from the edge.
            from_left = np.logical_and.accumulate(outside, axis=1)
            outside[:] = from_left | np.logical_and.accumulate(outside[:, ::-1], axis=1)[:, ::-1]
        any_found = any_found or bool(outside.any())
    if not any_found:
        return array, None
    array = array.astype(np.result_type(array, np.int16), copy=False)
    np.putmask(array, found, AIR_HU)
    return array, found


def upright(array: NDArray[Any], placement: Placement, fill: float) -> NDArray[Any]:
    """Moves each slice of a tilted stack within its own plane, onto a rectangular grid."""
    from scipy import ndimage

    if placement.shifts is None:
        return array
    is_mask = array.dtype == bool
    result = np.full(placement.grid.shape, fill, bool if is_mask else np.float32)
    rows, columns = array.shape[1:]
    for values, target, shift in zip(array, result, placement.shifts[:, ::-1], strict=True):
        whole = np.floor(shift + 0.5)
        if not is_mask:
            values = ndimage.shift(values, shift - whole, np.float32, order=3, mode="nearest")
        top, left = whole.astype(int)
        target[top : top + rows, left : left + columns] = values
    return result


def _declared_padding(frame: Frame) -> tuple[float, float] | None:
    stored = frame.numbers("PixelPaddingValue") + frame.numbers("PixelPaddingRangeLimit")
    if not stored:
        return None
    # Implicit VR does not say whether the attribute is signed; the pixels' own type does.
    values = np.array(stored).astype(np.int64).astype(stored_type(frame.instance))
    slope, intercept = frame.rescale
    limits = values.astype(float) * slope + intercept
    return float(limits.min()), float(limits.max())


def _value_type(slices: Sequence[Frame]) -> np.dtype[Any]:
    """The type that ITK would choose, since pyradiomics' resampling rounds to it."""
    kinds = {(stored_type(it.instance), stored_bits(it.instance), it.rescale) for it in slices}
    if all(rescale == (1, 0) for _, _, rescale in kinds):
        return np.result_type(*(dtype for dtype, _, _ in kinds))
    ends = []
    for dtype, bits, (slope, intercept) in kinds:
        if slope % 1 or intercept % 1:
            return np.dtype(np.float64)
        low = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
        ends += [low * slope + intercept, (low + 2**bits - 1) * slope + intercept, intercept]
    for name in ("u1", "i1", "u2", "i2", "u4", "i4"):
        limits = np.iinfo(np.dtype(name))
        if limits.min <= min(ends) and max(ends) <= limits.max:
            return np.dtype(name)
    return np.dtype(np.float64)
