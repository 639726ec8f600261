"""A cohort's case that is given as image and mask files, held to what a study would be held to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from radscore.arrays import Mask
from radscore.case.images import blank_slices, in_adc_unit, load_image, mask_fault, without_fill
from radscore.case.lesions import NESTED, is_nested
from radscore.dicom.acquisition import same_b_value
from radscore.dicom.rules import SequenceRules
from radscore.dicom.stack import Stack
from radscore.dicom.study import read_folder
from radscore.dicom.voxels import without_padding
from radscore.errors import Refusal, naming
from radscore.model.recipe import Recipe
from radscore.pipeline.cohort.narrow import CaseFacts, ImageFacts
from radscore.pipeline.cohort.sources import CaseSource, image_column, mask_column
from radscore.pipeline.image_files import is_dicom, read_image, read_labels
from radscore.pipeline.prepare import Scan
from radscore.preprocess.regions import carry, require_covered, require_data_under
from radscore.text import listed, matches_any
from radscore.volume import Volume

SEVERAL_LESIONS = (
    "It has several lesions ({}) and one outcome. Name one with --roi or in a column 'roi'."
)
MAX_LABELS = 100

# A name, and how to get the mask.
_Candidate = tuple[str, Callable[[], Volume]]


class CaseFiles:
    def __init__(self, source: CaseSource, recipe: Recipe, rules: SequenceRules | None) -> None:
        self._source, self._scope, self._imaging = source, recipe.scope, recipe.imaging
        self._stacks: dict[str, Stack] = {}
        self._images: dict[str, ImageFacts] = {}
        self._unscanned: dict[str, Mask | None] = {}
        self._lesion_labels: list[str] = []
        self.scans: dict[str, Scan] = {}
        for name in self._imaging.images:
            self._open(name, rules)
        if len({stack.first.text("PatientID") for stack in self._stacks.values()}) > 1:
            raise Refusal("Its images have different patient IDs.")
        # A NIfTI file names no frame of reference, so positions are taken as they stand.
        if len(self._stacks) < len(self.scans):
            self.scans = {n: replace(it, frame_of_reference=None) for n, it in self.scans.items()}

    def first_reading(self) -> dict[tuple[str, str], Volume]:
        masks, imaging = self.masks(""), self._imaging
        for region, image in imaging.drawn():
            elsewhere = any(drawn == region for drawn, _ in masks)
            if (region, image) not in masks and (elsewhere or not imaging.regions[region].optional):
                raise Refusal(f"Its {mask_column(imaging, region, image)} is missing or empty.")
        return masks

    def masks(self, suffix: str) -> dict[tuple[str, str], Volume]:
        masks = {}
        for region, image in self._imaging.drawn():
            column = mask_column(self._imaging, region, image) + suffix
            if path := self._source.paths.get(column):
                with naming(column):
                    find = self._segments if is_dicom(path) else self._labels
                    if chosen := self._choose(find(path, region, image)):
                        masks[region, image] = self._checked(chosen[1], image)
                        if region == self._imaging.lesion_region and not suffix:
                            self._lesion_labels.append(chosen[0])
        return masks

    def facts(self, lesion: Volume) -> CaseFacts:
        """Refuses a case that is outside the recipe's scope."""
        scope, volume_ml = self._scope, np.count_nonzero(lesion.array) * lesion.grid.voxel_ml
        measures = [("lesions", "ml", scope.lesion_volume_ml, float(volume_ml))]
        for image in self._images.values():
            if scope.modality not in (None, image.modality):
                raise Refusal(f"The recipe is for {scope.modality}, and this is {image.modality}.")
            measures.append(("slices", "mm", scope.slice_thickness_mm, image.slice_thickness))
        for what, unit, limits, value in measures:
            if limits and value not in limits:
                raise Refusal(
                    f"The recipe is for {what} of {limits.min:g} to {limits.max:g} {unit}, "
                    f"and this case has {value:.4g} {unit}."
                )
        labels = tuple(label for label in self._lesion_labels if not label.isdecimal())
        facts = CaseFacts(
            self._images, float(volume_ml), labels, self._source.patient, self._source.scanner
        )
        for stack in self._stacks.values():
            return replace(facts, patient_id=stack.first.text("PatientID"), scanner=stack.scanner)
        return facts

    def _open(self, name: str, rules: SequenceRules | None) -> None:
        source, spec = self._source, self._imaging.images[name]
        if (path := source.paths.get(column := image_column(self._imaging, name))) is None:
            raise Refusal(f"It has no path and no {column}.")
        if is_dicom(path):
            stacks = read_folder(path, rules).stacks
            if len(stacks) != 1:
                raise Refusal(f"{path} must hold one series, and has {len(stacks)}.")
            stack = self._stacks[name] = stacks[0]
            loaded, found = load_image(stack, spec.scaling), ImageFacts.from_stack(stack)
            volume, self._unscanned[name] = loaded.volume, loaded.unscanned
            frame = stack.frame_of_reference_uid
        else:
            volume, frame = read_image(path)[0], None
            modality = source.modality or self._scope.modality
            if modality == "CT":
                array, self._unscanned[name] = without_padding(volume.array.copy())
                volume = Volume(array, volume.grid)
            b_value = source.b_value if spec.b_value is None else spec.b_value
            thickness = source.slice_thickness or max(volume.grid.spacing)
            found = ImageFacts(
                modality, None, b_value, source.body_part, thickness, source.plane or None
            )
        needed, stated = spec.b_value, found.b_value
        if needed is not None and stated is not None and not same_b_value(needed, stated):
            raise Refusal(f"The recipe needs b={needed:g}, and its {column} has b={stated:g}.")
        if spec.plane and found.plane not in (None, spec.plane):
            raise Refusal(
                f"The recipe needs {spec.plane} slices, and its {column} is {found.plane}."
            )
        sequence = spec.sequence or source.sequence or found.sequence
        if sequence == "ADC":
            volume, _ = in_adc_unit(volume, path.name)
        self._images[name] = replace(found, sequence=sequence)
        self.scans[name] = Scan(volume, found.modality, frame)

    def _checked(self, mask: Volume, image: str) -> Volume:
        volume = self.scans[image].volume
        mask = without_fill(mask, blank := blank_slices(volume))
        require_data_under(mask, volume)
        if fault := mask_fault(mask, self._unscanned.get(image), blank, "its image"):
            raise Refusal(f"It {fault}.")
        return mask

    def _choose(self, candidates: Sequence[_Candidate]) -> tuple[str, Volume] | None:
        if len(candidates) > 1:
            # Nothing here pairs one lesion's masks, so only a lone mask can go by size.
            if self._imaging.lesions != "largest" or len(list(self._imaging.drawn())) > 1:
                raise Refusal(SEVERAL_LESIONS.format(listed([it for it, _ in candidates])))
            candidates = [_largest(candidates)]
        for name, load in candidates:
            if (mask := load()).array.any():
                return name, mask
        return None

    def _segments(self, path: Path, region: str, image: str) -> list[_Candidate]:
        patterns, volume = self._imaging.regions[region].segments, self.scans[image].volume
        segments = read_folder(path).segments
        matching = [it for it in segments if not patterns or it.matches(patterns)]
        if not matching and not self._imaging.regions[region].optional:
            held = listed([it.label for it in segments]) or "none"
            raise Refusal(f"It has no segment {' or '.join(patterns)}, but {held}.")
        target = self._stacks.get(image, volume.grid)
        return [(it.label, partial(it.mask_on, target)) for it in matching]

    def _labels(self, path: Path, region: str, image: str) -> list[_Candidate]:
        """Unless a label is named or numbered as one, the column says what the map shows."""
        labels, names = read_labels(path, channel=0)
        values = np.unique(labels.array[labels.array != 0])
        if len(values) > MAX_LABELS or (values % 1 != 0).any():
            raise Refusal(f"It must hold whole numbers, for at most {MAX_LABELS} regions.")
        found = {value: names.get(value, str(value)) for value in map(int, values)}

        def named(patterns: Sequence[str]) -> list[int]:
            return [
                value
                for value, name in found.items()
                if matches_any(name, patterns) or str(value) in patterns
            ]

        def load(value: int) -> Volume:
            mask, volume = Volume(labels.array == value, labels.grid), self.scans[image].volume
            require_covered(mask, volume.grid)
            return carry(mask, volume.grid)

        patterns = self._imaging.regions[region].segments
        chosen = named(patterns)
        if not chosen and not any(pattern.isdecimal() for pattern in patterns):
            others = named([it for spec in self._imaging.regions.values() for it in spec.segments])
            chosen = [value for value in found if value not in others]
        return [(found[value], partial(load, value)) for value in chosen]


def _largest(candidates: Sequence[_Candidate]) -> _Candidate:
    found = [(np.flatnonzero(load().array), name, load) for name, load in candidates]
    *others, (voxels, name, load) = sorted(found, key=lambda it: len(it[0]))
    if len(others[-1][0]) == len(voxels):
        raise Refusal("The recipe takes the largest lesion, and two are the same size.")
    mask = load()
    for smaller, label, _ in others:
        if is_nested(smaller, mask):
            raise Refusal(NESTED.format(label, name))
    return name, load
