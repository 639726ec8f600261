"""Takes one image through a recipe's preprocessing steps."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.features.limits import MAX_IMAGE_VOXELS
from radscore.model.steps import N4, ClipAndScale, Register, Resample, Smooth, Step, ZScore
from radscore.preprocess.orient import moved, to_own_frame
from radscore.preprocess.resample import resample, respaced
from radscore.runtime.cache import StepCache, digest_of
from radscore.volume import Grid, Volume

# Raise it when a step's result changes, so that nothing older is taken from a cache.
PREPROCESSING_VERSION = 3


@dataclass(frozen=True)
class Scan:
    """An image as it was read, with what its headers say."""

    volume: Volume
    modality: str | None = None
    frame_of_reference: str | None = None

    @property
    def start(self) -> "Prepared":
        own, placement = to_own_frame(self.volume)
        key = digest_of(PREPROCESSING_VERSION, self.volume.digest)
        return Prepared(own, own, placement, self.frame_of_reference, key)


@dataclass(frozen=True)
class Prepared:
    # In its own frame: registration moves the frame, and so costs no interpolation.
    image: Volume
    # As it was acquired, in the same frame.
    source: Volume
    # From that frame to the patient space of `frame_of_reference`.
    placement: Floats
    frame_of_reference: str | None
    # Names the source and the steps so far that changed its voxels.
    key: str


def prepare(
    name: str, scans: Mapping[str, Scan], steps: Sequence[Step], cache: StepCache
) -> Prepared:
    """In float64, so that the type in which an image was stored never moves a score."""
    (last,) = deque(stages(name, scans, steps, cache), maxlen=1)
    return replace(last, image=_floating(last.image))


def stages(
    name: str, scans: Mapping[str, Scan], steps: Sequence[Step], cache: StepCache
) -> Iterator[Prepared]:
    """The image at the start, and after each step."""
    state = scans[name].start
    array = state.image.array
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise Refusal("The image has values that are NaN or infinite.")
    yield state
    for step in steps:
        if isinstance(step, Register):
            state = _registered(state, scans[step.to].start, step, cache)
        elif not (isinstance(step, ZScore) and step.only_on and scans[name].modality == "CT"):
            key = digest_of(state.key, step.model_dump())
            state = replace(state, image=_apply(step, state.image, key, cache), key=key)
        yield state


# Each step imports its own libraries, which take longer to load than a small case takes to score.
def _apply(
    step: N4 | Resample | Smooth | ClipAndScale | ZScore, image: Volume, key: str, cache: StepCache
) -> Volume:
    from radscore.preprocess import intensity

    match step:
        case N4():
            from radscore.preprocess.bias import fit_log_field, remove_field

            spacing = step.fit_spacing_mm
            field = cache.fetch(key, lambda: fit_log_field(image, spacing, step.iterations))
            return remove_field(image, field, spacing)
        case Resample():
            # Integers become float64 there, plane by plane.
            image = _floating(image) if image.array.dtype.kind == "f" else image
            return resample(image, _resampled_grid(image.grid, step), step.interpolator)
        case Smooth():
            return intensity.smooth(image, step.sigma_mm)
        case ClipAndScale():
            return intensity.clip_and_scale(image, step.percentiles, step.scale_to)
        case ZScore():
            return intensity.z_score(image, step.scale)


def _resampled_grid(grid: Grid, step: Resample) -> Grid:
    new = respaced(grid, (step.spacing_mm,) * 3, step.align)
    # A last layer whose centre is beyond the image would be filled with zeros.
    beyond = grid.to_index(new.to_patient(np.subtract(new.size, 1))) > np.array(grid.size) - 0.501
    new = replace(new, size=tuple(np.maximum(new.size - beyond.astype(int), 1).tolist()))
    if (count := math.prod(new.size)) > MAX_IMAGE_VOXELS:
        raise Refusal(
            f"At {step.spacing_mm:g} mm the image would have {count:,} voxels, over the limit of "
            f"{MAX_IMAGE_VOXELS:,}. Use a larger spacing_mm."
        )
    return new


def _floating(image: Volume) -> Volume:
    return Volume(image.array.astype(np.float64, copy=False), image.grid)


def _registered(state: Prepared, target: Prepared, step: Register, cache: StepCache) -> Prepared:
    from radscore.preprocess.register import find_motion

    moving = moved(state.image, np.linalg.inv(target.placement) @ state.placement)
    key = digest_of(state.key, target.key, step.model_dump())
    motion = cache.fetch(
        key, lambda: find_motion(moving, target.image, step.max_shift_mm, step.max_rotation_degrees)
    )
    return replace(
        state,
        placement=target.placement @ motion @ np.linalg.inv(target.placement) @ state.placement,
        frame_of_reference=target.frame_of_reference,
    )
