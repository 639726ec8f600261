"""Features of an image and a mask given as files, DICOM folders or SimpleITK images."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from radscore.errors import Refusal
from radscore.features.engine import compute_features
from radscore.features.parameters import Parameters
from radscore.pipeline.image_files import is_dicom, read_image, read_labels
from radscore.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

    from radscore.dicom.stack import Stack

Input: TypeAlias = "str | PathLike[str] | sitk.Image"
Params: TypeAlias = Mapping[str, Any] | str | Path | None

_MAX_REGIONS = 1000


@dataclass(frozen=True)
class _Region:
    name: str
    number: int
    load: Callable[[], Volume]


def extract(
    image: Input, mask: Input, params: Params = None, roi: str | int | None = None
) -> dict[str, float]:
    """The features of one region, under pyradiomics' names.

    `image` is a DICOM folder, a NIfTI or NRRD file or a SimpleITK image. `mask` is one of those,
    or a SEG or RTSTRUCT file. `params` is a pyradiomics parameter file or its content. `roi` is a
    region's name or number, and is needed if the mask has several and `params` has no label.
    """
    volume, regions, parameters = _open(image, mask, params, roi)
    if len(regions) > 1:
        raise Refusal(f"The mask has several regions: {_listed(regions)}. Choose one with roi.")
    return compute_features(volume, regions[0].load(), parameters, skip_thin=True)


def extract_regions(
    image: Input, mask: Input, params: Params = None, roi: str | int | None = None
) -> dict[str, dict[str, float]]:
    """Like `extract`, for every region of the mask unless `roi` or a label chooses one."""
    volume, regions, parameters = _open(image, mask, params, roi)
    names = [region.name for region in regions]
    results = {}
    for region in regions:
        name = region.name if names.count(region.name) == 1 else f"{region.name} ({region.number})"
        try:
            results[name] = compute_features(volume, region.load(), parameters, skip_thin=True)
        except Refusal as refusal:
            raise Refusal(f"Region '{name}': {refusal}") from None
    return results


def _open(
    image: Input, mask: Input, params: Params, roi: str | int | None
) -> tuple[Volume, list[_Region], Parameters]:
    parameters = Parameters.from_params(params)
    image, mask = (Path(x) if isinstance(x, str | PathLike) else x for x in (image, mask))
    stack = _read_stack(image, mask) if isinstance(image, Path) and is_dicom(image) else None
    volume, planar = (stack.load(), False) if stack else read_image(image)
    if isinstance(mask, Path) and is_dicom(mask):
        regions = _contoured(mask, stack, volume)
    else:
        regions = _labelled(*read_labels(mask, parameters.settings.label_channel))
    choice = parameters.settings.label if roi is None else roi
    return volume, _choose(regions, choice), parameters.for_plane() if planar else parameters


def _read_stack(image: Path, mask: Path | sitk.Image) -> Stack:
    from radscore.dicom.study import read_folder, read_studies

    studies = [read_folder(image)] if image.is_dir() else read_studies([image])
    stacks = [stack for study in studies for stack in study.stacks]
    if len(stacks) != 1:
        found = ", ".join(f"'{stack.description}'" for stack in stacks) or "none"
        raise Refusal(f"{image} must hold one MR or CT series, and has {found}.")
    return stacks[0]


def _contoured(mask: Path, stack: Stack | None, image: Volume) -> list[_Region]:
    from radscore.dicom.segments import read_segments
    from radscore.dicom.study import read_folder

    segments = read_folder(mask).segments if mask.is_dir() else read_segments(mask)
    target = stack or image.grid
    return [_Region(s.label, s.number, partial(s.mask_on, target)) for s in segments]


def _labelled(labels: Volume, names: dict[int, str]) -> list[_Region]:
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
    return [_Region(names.get(n, str(n)), n, partial(load, n)) for n in map(int, found)]


def _choose(regions: list[_Region], choice: str | int | None) -> list[_Region]:
    if not regions:
        raise Refusal("The mask has no region.")
    if choice is None:
        return regions
    text = str(choice).strip()
    by_name = [r for r in regions if r.name.strip().casefold() == text.casefold()]
    by_number = [r for r in regions if str(r.number) == text]
    matches = (by_name or by_number) if isinstance(choice, str) else by_number
    if len(matches) != 1:
        problem = "several regions" if matches else "no region"
        raise Refusal(f"The mask has {problem} '{text}'. It has {_listed(regions)}.")
    return matches


def _listed(regions: list[_Region]) -> str:
    shown = [r.name if r.name == str(r.number) else f"{r.name} ({r.number})" for r in regions]
    return ", ".join(shown[:20]) + (f" and {len(shown) - 20} more" if len(shown) > 20 else "")
