"""Takes one image through a recipe's preprocessing steps."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from radscore.model.steps import N4, ClipAndScale, Register, Resample, Smooth, Step, ZScore
from radscore.preprocess.orient import moved, to_own_frame
from radscore.preprocess.resample import resample, respaced
from radscore.runtime.cache import StepCache, digest_of
from radscore.volume import Grid, Volume

# Raise it when a step's result changes, so that nothing older is taken from a cache.
PREPROCESSING_VERSION = 1


@dataclass(frozen=True)
class Scan:
    """An image as it was read, with what its headers say."""

    volume: Volume
    modality: str | None = None
    frame_of_reference: str | None = None

    @cached_property
    def start(self) -> "Prepared":
        own, placement = to_own_frame(self.volume)
        key = digest_of(PREPROCESSING_VERSION, self.volume.digest)
        image = Volume(own.array.astype(np.float64, copy=False), own.grid)
        return Prepared(image, own.grid, placement, self.frame_of_reference, key)


@dataclass(frozen=True)
class Prepared:
    # In its own frame: registration moves the frame, and so costs no interpolation.
    image: Volume
    # What was acquired, in the same frame.
    field_of_view: Grid
    # From that frame to the patient space of `frame_of_reference`.
    placement: NDArray[np.float64]
    frame_of_reference: str | None
    # Names the source and the steps so far that changed its voxels.
    key: str


def prepare(
    name: str, scans: Mapping[str, Scan], steps: Sequence[Step], cache: StepCache
) -> Prepared:
    return deque(stages(name, scans, steps, cache), maxlen=1)[0]


def stages(
    name: str, scans: Mapping[str, Scan], steps: Sequence[Step], cache: StepCache
) -> Iterator[Prepared]:
    """The image at the start, and after each step."""
    state = scans[name].start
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
            grid = respaced(image.grid, (step.spacing_mm,) * 3, step.align)
            return resample(image, grid, step.interpolator)
        case Smooth():
            return intensity.smooth(image, step.sigma_mm)
        case ClipAndScale():
            return intensity.clip_and_scale(image, step.percentiles, step.scale_to)
        case ZScore():
            return intensity.z_score(image, step.scale)


def _registered(state: Prepared, target: Prepared, step: Register, cache: StepCache) -> Prepared:
    from radscore.preprocess.register import ITK_VERSION, find_motion

    moving = moved(state.image, np.linalg.inv(target.placement) @ state.placement)
    key = digest_of(state.key, target.key, step.model_dump(), ITK_VERSION)
    motion = cache.fetch(
        key, lambda: find_motion(moving, target.image, step.max_shift_mm, step.max_rotation_degrees)
    )
    return replace(
        state,
        placement=target.placement @ motion @ np.linalg.inv(target.placement) @ state.placement,
        frame_of_reference=target.frame_of_reference,
    )
