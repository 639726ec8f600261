"""Fills in what a recipe left open from its cohort, so that the model says what it is for."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from radscore.dicom.acquisition import same_b_value
from radscore.dicom.sequences import satisfies
from radscore.dicom.stack import Stack
from radscore.model.recipe import Recipe
from radscore.model.scope import Limits

# How far beyond the cohort's smallest and largest a case may be, as a factor.
VOLUME_MARGIN = 2.0
THICKNESS_MARGIN = 1.5


@dataclass(frozen=True)
class ImageFacts:
    modality: str | None
    sequence: str | None
    b_value: float | None
    body_part: str
    slice_thickness: float
    plane: str | None

    @classmethod
    def from_stack(cls, stack: Stack) -> Self:
        what = stack.modality, stack.sequence, stack.b_value, stack.body_part
        return cls(*what, stack.slice_thickness, stack.plane)

    @property
    def kind(self) -> str:
        b_value = f" b={self.b_value:g}" if self.sequence == "DWI" and self.b_value else ""
        return f"{self.sequence or 'an unknown sequence'}{b_value} ({self.modality or 'MR or CT'})"

    def is_like(self, usual: "ImageFacts") -> bool:
        if self.modality != usual.modality or usual.sequence is None:
            return (self.modality, self.sequence) == (usual.modality, usual.sequence)
        if usual.sequence == "DWI" and usual.b_value is not None:
            return (
                self.sequence == "DWI"
                and self.b_value is not None
                and same_b_value(self.b_value, usual.b_value)
            )
        return satisfies(self.sequence, usual.sequence)


@dataclass(frozen=True)
class CaseFacts:
    images: dict[str, ImageFacts]
    volume_ml: float
    labels: tuple[str, ...] = ()
    patient_id: str = ""
    scanner: str = ""


def with_lesion_segments(recipe: Recipe, segments: tuple[str, ...]) -> Recipe:
    imaging = recipe.imaging
    lesion = imaging.regions[imaging.lesion_region].model_copy(update={"segments": segments})
    regions = imaging.regions | {imaging.lesion_region: lesion}
    return recipe.model_copy(update={"imaging": imaging.model_copy(update={"regions": regions})})


def usual_images(cases: Sequence[CaseFacts]) -> dict[str, ImageFacts]:
    """For each image, the kind that takes in the most cases."""
    usual = {}
    for name in cases[0].images:
        found = [case.images[name] for case in cases]
        kinds = sorted({it.kind: it for it in found}.values(), key=lambda it: it.kind)
        usual[name] = max(kinds, key=lambda kind: sum(it.is_like(kind) for it in found))
    return usual


def misfit(recipe: Recipe, case: CaseFacts, usual: dict[str, ImageFacts]) -> str | None:
    """One model is for one kind of image."""
    for name, image in case.images.items():
        if recipe.imaging.images[name].sequence is None and not image.is_like(usual[name]):
            return f"It is drawn on {image.kind}, and most of the cohort on {usual[name].kind}."
    return None


def narrowed(recipe: Recipe, cases: Sequence[CaseFacts], usual: dict[str, ImageFacts]) -> Recipe:
    images = [image for case in cases for image in case.images.values()]
    seen = {
        "modality": _shared(image.modality for image in images),
        "body_parts": tuple(sorted({image.body_part for image in images} - {""})),
        "lesion_volume_ml": _limits([case.volume_ml for case in cases], VOLUME_MARGIN),
        "slice_thickness_mm": _limits([it.slice_thickness for it in images], THICKNESS_MARGIN),
    }
    scope = recipe.scope.model_copy(
        update={key: value for key, value in seen.items() if not getattr(recipe.scope, key)}
    )
    specs = dict(recipe.imaging.images)
    for name, spec in specs.items():
        plane = spec.plane or _shared(case.images[name].plane for case in cases)
        specs[name] = spec = spec.model_copy(update={"plane": plane})
        if spec.sequence is None:
            kind = usual[name]
            b_value = kind.b_value if kind.sequence == "DWI" else spec.b_value
            specs[name] = spec.model_copy(update={"sequence": kind.sequence, "b_value": b_value})
    imaging = recipe.imaging.model_copy(update={"images": specs})
    recipe = recipe.model_copy(update={"scope": scope, "imaging": imaging})
    if imaging.regions[imaging.lesion_region].segments:
        return recipe
    return with_lesion_segments(recipe, _common_labels(cases))


def _shared(values: Iterable[str | None]) -> str | None:
    """The value that all have, if there is one."""
    first, *others = set(values)
    return None if others else first


def _common_labels(cases: Sequence[CaseFacts]) -> tuple[str, ...]:
    """A label that only one patient has may hold that patient's name, so it stays out."""
    uses = {(label, it.patient_id or n) for n, it in enumerate(cases) for label in it.labels}
    patients = Counter(label for label, _ in uses)
    return tuple(sorted(label for label, count in patients.items() if count > 1 and label))


def _limits(values: Sequence[float], margin: float) -> Limits:
    """Rounded outwards to two digits."""
    low, high = min(values) / margin, max(values) * margin
    low_step, high_step = (10.0 ** (math.floor(math.log10(end)) - 1) for end in (low, high))
    return Limits(
        min=round(math.floor(low / low_step) * low_step, 10),
        max=round(math.ceil(high / high_step) * high_step, 10),
    )
