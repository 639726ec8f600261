"""Extracts one case of a cohort, with its repeat readings. This runs in a worker."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from radscore.arrays import Floats
from radscore.case.case import Case, Lesion
from radscore.case.select import select_case
from radscore.dicom.rules import SequenceRules
from radscore.dicom.study import Study, read_folder
from radscore.errors import Refusal, naming
from radscore.model.recipe import Recipe
from radscore.pipeline.cohort.case_files import SEVERAL_LESIONS, CaseFiles
from radscore.pipeline.cohort.narrow import CaseFacts, ImageFacts, with_lesion_segments
from radscore.pipeline.cohort.sources import READINGS, CaseSource
from radscore.pipeline.features import Extractor, Masks, largest_diameter_mm
from radscore.runtime.cache import StepCache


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
    values: Floats
    repeats: dict[str, Floats]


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
    if others := [column for column in paths if not column.startswith("path")]:
        raise Refusal(f"It has both a path and {others[0]}. Give a folder of DICOM, or files.")
    study = read_folder(paths["path"], job.rules)
    case, lesion = _only_lesion(study, job.recipe)
    repeated: dict[str, Masks] = {}
    for reading in READINGS:
        if path := paths.get(f"path_{reading}"):
            with naming(f"Reading {reading}"):
                other = read_folder(path)
                if other.patient_id != study.patient_id:
                    raise Refusal("It has another patient ID than the first reading.")
                redrawn = replace(study, segments=other.segments, mask_files=other.mask_files)
                second_case, second = _only_lesion(redrawn, job.recipe)
                if second_case.stacks != case.stacks:
                    raise Refusal("It was drawn on another series than the first reading.")
                repeated[reading] = second.masks
    facts = CaseFacts(
        images={name: ImageFacts.from_stack(stack) for name, stack in case.stacks.items()},
        volume_ml=lesion.volume_ml,
        labels=tuple(
            segment.label
            for (region, _), segment in lesion.segments.items()
            if region == job.recipe.imaging.lesion_region
        ),
        patient_id=study.patient_id,
        scanner=case.scanner,
    )
    extractor = Extractor.from_case(job.recipe.imaging, case, job.cache, threads=1)
    return extractor, facts, lesion.masks, repeated


def _only_lesion(study: Study, recipe: Recipe) -> tuple[Case, Lesion]:
    case = select_case(study, recipe.scope, recipe.imaging)
    if len(case.lesions) > 1:
        raise Refusal(SEVERAL_LESIONS.format(", ".join(it.label for it in case.lesions)))
    (lesion,) = case.lesions
    if lesion.refusal:
        raise Refusal(lesion.refusal)
    return case, lesion


def _from_files(job: CaseJob) -> _Opened:
    files = CaseFiles(job.source, job.recipe, job.rules)
    masks = files.first_reading()
    repeated: dict[str, Masks] = {
        reading: masks | redrawn for reading in READINGS if (redrawn := files.masks(f"_{reading}"))
    }
    facts = files.facts(next(iter(masks.values())))
    return Extractor(job.recipe.imaging, files.scans, job.cache, threads=1), facts, masks, repeated
