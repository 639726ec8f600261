"""Features of an image and a mask given as files, DICOM folders or SimpleITK images."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from radscore.errors import Refusal, naming
from radscore.features.engine import compute_features
from radscore.features.parameters import Parameters
from radscore.pipeline.image_files import is_dicom, read_image, read_labels
from radscore.text import listed
from radscore.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

    from radscore.dicom.segment import Segment
    from radscore.dicom.stack import Stack

Input: TypeAlias = "str | PathLike[str] | sitk.Image"
Params: TypeAlias = Mapping[str, Any] | str | Path | None

_MAX_REGIONS = 1000


@dataclass(frozen=True)
class Region:
    label: str
    number: int
    load: Callable[[], Volume]


_R = TypeVar("_R", Region, "Segment")


def extract(
    image: Input, mask: Input, params: Params = None, roi: str | int | None = None
) -> dict[str, float]:
    """The features of one region, under pyradiomics' names.

    `image` is a DICOM folder, a NIfTI or NRRD file or a SimpleITK image. `mask` is one of those,
    or a SEG or RTSTRUCT file. `params` is a pyradiomics parameter file or its content. `roi` is a
    region's name or number, and is needed if the mask has several and `params` has no label.
    """
    volume, regions, parameters = open_regions(image, mask, params, roi)
    if len(regions) > 1:
        raise Refusal(f"The mask has several regions: {_listed(regions)}. Choose one with roi.")
    return compute_features(volume, regions[0].load(), parameters, skip_thin=True)


def extract_regions(
    image: Input, mask: Input, params: Params = None, roi: str | int | None = None
) -> dict[str, dict[str, float]]:
    """Like `extract`, for every region of the mask unless `roi` or a label chooses one."""
    volume, regions, parameters = open_regions(image, mask, params, roi)
    names = [region.label for region in regions]
    results = {}
    for region in regions:
        name = (
            region.label if names.count(region.label) == 1 else f"{region.label} ({region.number})"
        )
        with naming(f"Region '{name}'"):
            results[name] = compute_features(volume, region.load(), parameters, skip_thin=True)
    return results


def open_regions(
    image: Input, mask: Input, params: Params, roi: str | int | None
) -> tuple[Volume, list[Region], Parameters]:
    """The image, the regions chosen from the mask, and the parameters as they apply to them."""
    parameters = Parameters.from_params(params)
    image, mask = (Path(x) if isinstance(x, str | PathLike) else x for x in (image, mask))
    choice = parameters.settings.label if roi is None else roi
    segments = _read_segments(mask) if isinstance(mask, Path) and is_dicom(mask) else None
    if isinstance(image, Path) and is_dicom(image):
        stack = _read_stack(image, _choose(segments, choice) if segments else [])
        volume, planar = stack.load(), False
    else:
        stack, (volume, planar) = None, read_image(image)
    if segments is None:
        regions = _labelled(*read_labels(mask, parameters.settings.label_channel))
    else:
        target = stack or volume.grid
        regions = [Region(s.label, s.number, partial(s.mask_on, target)) for s in segments]
    return volume, _choose(regions, choice), parameters.for_plane() if planar else parameters


def _read_stack(image: Path, segments: Sequence[Segment]) -> Stack:
    """The only series there or, of several, the one that the segments were drawn on."""
    from radscore.dicom.pairing import pair
    from radscore.dicom.study import read_folder

    study = read_folder(image)
    stacks = list(study.stacks)
    if len(stacks) > 1 and segments:
        drawn_on = [pair(segment, stacks, study.mask_files).stacks for segment in segments]
        stacks = [stack for stack in stacks if any(stack in own for own in drawn_on)]
    if len(stacks) != 1:
        found = ", ".join(stack.name for stack in stacks) or "none"
        raise Refusal(f"Features come from one MR or CT series, and {image} has {found}.")
    return stacks[0]


def _read_segments(mask: Path) -> Sequence[Segment]:
    from radscore.dicom.segments import read_segments
    from radscore.dicom.study import read_folder

    return read_folder(mask).segments if mask.is_dir() else read_segments(mask)


def _labelled(labels: Volume, names: dict[int, str]) -> list[Region]:
    inside = labels.array != 0
    values = labels.array[inside]
    if len(values) and values.min() == values.max():
        found, load = values[:1], lambda number: Volume(inside, labels.grid)
    else:
        found, load = np.unique(values), lambda number: Volume(labels.array == number, labels.grid)
    if len(found) > _MAX_REGIONS or (found % 1 != 0).any():
        raise Refusal(
            f"The mask must hold whole numbers, for at most {_MAX_REGIONS:,} regions. Check that "
            "the image comes first and the mask second, and threshold a map of probabilities."
        )
    return [Region(names.get(n, str(n)), n, partial(load, n)) for n in map(int, found)]


def _choose(regions: Sequence[_R], choice: str | int | None) -> list[_R]:
    if not regions:
        raise Refusal("The mask has no region.")
    if choice is None:
        return list(regions)
    text = str(choice).strip()
    by_name = [r for r in regions if r.label.strip().casefold() == text.casefold()]
    by_number = [r for r in regions if str(r.number) == text]
    matches = (by_name or by_number) if isinstance(choice, str) else by_number
    if len(matches) != 1:
        problem = "several regions" if matches else "no region"
        raise Refusal(f"The mask has {problem} '{text}'. It has {_listed(regions)}.")
    return matches


def _listed(regions: Sequence[Region | Segment]) -> str:
    shown = [r.label if r.label == str(r.number) else f"{r.label} ({r.number})" for r in regions]
    return listed(shown, 20)
