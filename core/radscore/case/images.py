"""Loads a chosen stack as models see it, and checks that its values can be believed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Mask
from radscore.dicom.stack import Stack
from radscore.dicom.voxels import Scaling
from radscore.errors import Refusal
from radscore.preprocess.regions import is_blank
from radscore.volume import Volume

# What takes each unit that scanners use to 10^-6 mm^2/s.
ADC_UNITS = {"10^-6 mm^2/s": 1.0, "10^-3 mm^2/s": 1e3, "mm^2/s": 1e6, "m^2/s": 1e12}
# Of the positive voxels: the freest water in view, even where most of the image is noise. The range
# is under a factor of ten, so a unit that is not listed cannot pass for one that is.
ADC_PERCENTILE, ADC_RANGE = 99.9, (800, 7500)
CT_MEDIAN_HU = (-1100, 1000)
MAX_SHARE_ON_FILL = 0.001
# Of a mask's widest slice: how much the slices on the two sides of a gap may have in common.
MAX_SHARE_ACROSS_GAP = 0.25
_SAMPLE_SIZE = 200_000


@dataclass(frozen=True, eq=False)
class Image:
    stack: Stack
    volume: Volume
    unscanned: Mask | None
    scaling: str

    def within_field(self, mask: Volume) -> Volume:
        return without_fill(mask, self._blank)

    def fault_under(self, mask: Volume) -> str | None:
        return mask_fault(mask, self.unscanned, self._blank, self.stack.name)

    @cached_property
    def _blank(self) -> Mask:
        return blank_slices(self.volume)


def mask_fault(mask: Volume, unscanned: Mask | None, blank: Mask, image: str) -> str | None:
    """Continues a sentence about a mask on the image's grid."""
    slices = np.flatnonzero(mask.array.any(axis=(1, 2)))
    if not len(slices):
        return "is empty"
    if len(slices) > 2 and np.diff(slices).min() > 1:
        return "is drawn on separate slices only: interpolate it before export"
    if skipped := _skipped_slices(mask.array, slices):
        return (
            f"skips {skipped} slice(s) inside it: draw or interpolate them, or give separate "
            "lesions their own segments"
        )
    for z in slices:
        if unscanned is not None and unscanned[z][mask.array[z]].any():
            return f"reaches the padding outside the scanned field of {image}"
        if blank[z]:
            return f"lies on slice {z + 1} of {image}, which is blank"
    return None


def _skipped_slices(mask: Mask, drawn: NDArray[np.intp]) -> int:
    """Separate foci taper towards each other or lie far apart. A lesion with a gap does neither."""
    gaps = [(low, high) for low, high in pairwise(drawn) if 1 < high - low <= len(drawn)]
    widest = max(np.count_nonzero(mask[z]) for z in drawn) if gaps else 0
    return sum(
        int(high - low - 1)
        for low, high in gaps
        if np.count_nonzero(mask[low] & mask[high]) > MAX_SHARE_ACROSS_GAP * widest
    )


def blank_slices(volume: Volume) -> Mask:
    return np.array(list(map(is_blank, volume.array)))


def without_fill(mask: Volume, blank: Mask) -> Volume:
    """Drops a sliver of the mask that lies on the zero fill of an earlier resampling."""
    filled = np.zeros(len(blank), bool)
    for step in (1, -1):
        run = np.logical_and.accumulate(blank[::step])[::step]
        # A single blank slice may be one that failed to decode.
        filled |= run & (run.sum() > 1)
    outside = np.count_nonzero(mask.array[filled])
    if not outside or outside > MAX_SHARE_ON_FILL * np.count_nonzero(mask.array):
        return mask
    return Volume(mask.array & ~filled[:, None, None], mask.grid)


def load_image(stack: Stack, convention: Scaling = "rescale") -> Image:
    if stack.lossy:
        raise Refusal(
            f"The images of {stack.name} were compressed with loss, which changes texture. "
            "Send them uncompressed or with lossless compression."
        )
    # The rescale of a map gives its physical unit, which the scale slope would undo.
    convention = "rescale" if stack.sequence == "ADC" else convention
    volume, unscanned = stack.load_without_padding(convention)
    scaling = stack.scaling(convention)
    if stack.modality == "CT":
        _check_hounsfield(stack, volume)
    elif stack.sequence == "ADC":
        volume, unit = in_adc_unit(volume, stack.name)
        scaling += f", read as {unit}"
    return Image(stack, volume, unscanned, scaling)


def _check_hounsfield(stack: Stack, volume: Volume) -> None:
    if not all(frame.numbers("RescaleIntercept") for frame in stack.slices):
        raise Refusal(f"The images of {stack.name} lack the Rescale Intercept that gives HU.")
    median = np.median(volume.array.ravel()[:: volume.array.size // _SAMPLE_SIZE | 1])
    if not CT_MEDIAN_HU[0] <= median <= CT_MEDIAN_HU[1]:
        raise Refusal(
            f"The values of {stack.name} cannot be Hounsfield units: their median is {median:.0f}."
        )


def in_adc_unit(volume: Volume, name: str) -> tuple[Volume, str]:
    """The map in 10^-6 mm^2/s, and the unit that it came in."""
    positive = volume.array[volume.array > 0]
    high = float(np.percentile(positive, ADC_PERCENTILE)) if positive.size else 0.0
    for unit, factor in ADC_UNITS.items():
        if ADC_RANGE[0] <= high * factor <= ADC_RANGE[1]:
            return volume if factor == 1 else Volume(volume.array * factor, volume.grid), unit
    raise Refusal(
        f"The values of {name} are not an ADC in any of {', '.join(ADC_UNITS)}: "
        f"their {ADC_PERCENTILE}th percentile is {high:.4g}."
    )
