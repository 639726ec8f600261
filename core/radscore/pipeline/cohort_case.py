"""Extracts one case of a cohort, with its repeat readings. This runs in a worker."""

import warnings
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radscore.case.case import Case, Lesion
from radscore.case.images import load_image
from radscore.case.select import select_case
from radscore.dicom.sequences import SequenceRules
from radscore.dicom.study import Study, read_folder
from radscore.errors import Refusal
from radscore.model.imaging import Imaging
from radscore.model.recipe import Recipe
from radscore.pipeline.cohort_file import READINGS, CaseSource, image_column, mask_column
from radscore.pipeline.features import Extractor, Masks, largest_diameter_mm, naming
from radscore.pipeline.image_files import is_dicom, read_image, read_labels
from radscore.pipeline.narrow import CaseFacts, ImageFacts, with_lesion_segments
from radscore.pipeline.prepare import Scan
from radscore.preprocess.regions import carry, require_covered
from radscore.runtime.cache import StepCache
from radscore.volume import Volume

_SEVERAL = "It has several lesions ({}) and one outcome. Name one with --roi or in a column 'roi'."


@dataclass(frozen=True)
class CaseJob:
    source: CaseSource
    recipe: Recipe
    rules: SequenceRules | None
    cache: StepCache


@dataclass(frozen=True)
class ExtractedCase:
    facts: CaseFacts
    diameter_mm: float
    values: NDArray[np.float64]
    repeats: dict[str, NDArray[np.float64]]


def extract_case(job: CaseJob) -> ExtractedCase:
    warnings.filterwarnings("ignore", module="pydicom")
    if job.source.roi:
        job = replace(job, recipe=with_lesion_segments(job.recipe, (job.source.roi,)))
    extractor, facts, masks, repeated = (
        _from_dicom(job) if "path" in job.source.paths else _from_files(job)
    )
    values = np.array(list(extractor.features(masks).values()))
    repeats = {}
    for reading, redrawn in repeated.items():
        with naming(f"Reading {reading}"):
            repeats[reading] = np.array(list(extractor.features(redrawn).values()))
    return ExtractedCase(facts, largest_diameter_mm(next(iter(masks.values()))), values, repeats)


_Opened = tuple[Extractor, CaseFacts, Masks, dict[str, Masks]]


def _from_dicom(job: CaseJob) -> _Opened:
    paths = job.source.paths
    study = read_folder(paths["path"], job.rules)
    case, lesion = _only_lesion(study, job.recipe)
    repeated: dict[str, Masks] = {}
    for reading in READINGS:
        if path := paths.get(f"path_{reading}"):
            with naming(f"Reading {reading}"):
                other = read_folder(path)
                redrawn = replace(study, segments=other.segments, mask_files=other.mask_files)
                second_case, second = _only_lesion(redrawn, job.recipe)
                if second_case.stacks != case.stacks:
                    raise Refusal("It was drawn on another series than the first reading.")
                repeated[reading] = second.masks
    first = next(iter(case.stacks.values()))
    facts = CaseFacts(
        images={
            name: ImageFacts(it.modality, it.sequence, it.b_value, it.body_part, it.slice_thickness)
            for name, it in case.stacks.items()
        },
        volume_ml=lesion.volume_ml,
        labels=tuple(
            segment.label
            for (region, _), segment in lesion.segments.items()
            if region == job.recipe.imaging.lesion_region
        ),
        patient_id=study.patient_id,
        scanner=first.scanner,
    )
    extractor = Extractor.from_case(job.recipe.imaging, case, job.cache, threads=1)
    return extractor, facts, lesion.masks, repeated


def _only_lesion(study: Study, recipe: Recipe) -> tuple[Case, Lesion]:
    case = select_case(study, recipe.scope, recipe.imaging)
    if len(case.lesions) > 1:
        raise Refusal(_SEVERAL.format(", ".join(it.label for it in case.lesions)))
    (lesion,) = case.lesions
    if lesion.refusal:
        raise Refusal(lesion.refusal)
    return case, lesion


def _from_files(job: CaseJob) -> _Opened:
    source, imaging = job.source, job.recipe.imaging
    modality = source.modality or job.recipe.scope.modality
    images = {name: _image(source, image_column(imaging, name)) for name in imaging.images}
    masks = _masks(source, imaging, images, "")
    for region, image in imaging.drawn():
        if (region, image) not in masks and not imaging.regions[region].optional:
            raise Refusal(f"Its {mask_column(imaging, region, image)} is missing or empty.")
    repeated: dict[str, Masks] = {
        reading: masks | redrawn
        for reading in READINGS
        if (redrawn := _masks(source, imaging, images, f"_{reading}"))
    }
    lesion = next(iter(masks.values()))
    facts = CaseFacts(
        images={
            name: ImageFacts(
                modality,
                spec.sequence or source.sequence or None,
                spec.b_value,
                body_part="",
                slice_thickness=max(images[name].grid.spacing),
            )
            for name, spec in imaging.images.items()
        },
        volume_ml=float(lesion.array.sum()) * lesion.grid.voxel_ml,
    )
    scans = {name: Scan(image, modality) for name, image in images.items()}
    return Extractor(imaging, scans, job.cache, threads=1), facts, masks, repeated


def _image(source: CaseSource, column: str) -> Volume:
    if (path := source.paths.get(column)) is None:
        raise Refusal(f"It has no path and no {column}.")
    if not is_dicom(path):
        return read_image(path)[0]
    stacks = read_folder(path).stacks
    if len(stacks) != 1:
        raise Refusal(f"{path} must hold one series, and has {len(stacks)}.")
    return load_image(stacks[0]).volume


def _masks(
    source: CaseSource, imaging: Imaging, images: dict[str, Volume], suffix: str
) -> dict[tuple[str, str], Volume]:
    masks = {}
    for region, image in imaging.drawn():
        column = mask_column(imaging, region, image) + suffix
        if path := source.paths.get(column):
            with naming(column):
                if mask := _mask(path, imaging.regions[region].segments, images[image]):
                    masks[region, image] = mask
    return masks


def _mask(path: Path, patterns: tuple[str, ...], image: Volume) -> Volume | None:
    """A label map's only region is the one meant, since its column says what it is."""
    if is_dicom(path):
        segments = [it for it in read_folder(path).segments if not patterns or it.matches(patterns)]
        if len(segments) > 1:
            raise Refusal(_SEVERAL.format(", ".join(it.label for it in segments)))
        return segments[0].mask_on(image.grid) if segments else None
    labels, names = read_labels(path, channel=0)
    found = {value: names.get(value, f"{value:g}") for value in np.unique(labels.array) if value}
    chosen = [
        value
        for value, name in found.items()
        if any(fnmatchcase(name.casefold(), it.casefold()) or it == f"{value:g}" for it in patterns)
    ]
    if not chosen and not any(pattern.isdecimal() for pattern in patterns):
        chosen = list(found)
    if len(chosen) > 1:
        raise Refusal(_SEVERAL.format(", ".join(found[value] for value in chosen[:10])))
    if not chosen:
        return None
    mask = Volume(labels.array == chosen[0], labels.grid)
    require_covered(mask, image.grid)
    return carry(mask, image.grid)
