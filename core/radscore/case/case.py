"""What a model takes from a study."""

from dataclasses import dataclass

from radscore.dicom.segment import Segment
from radscore.dicom.stack import Stack
from radscore.dicom.study import Study
from radscore.volume import Volume

# A region's name and an image's name, as the recipe gives them.
Drawn = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Lesion:
    label: str
    segments: dict[Drawn, Segment]
    # Each on the grid of its image. Complete only if there is no refusal.
    masks: dict[Drawn, Volume]
    volume_ml: float
    # Why this lesion cannot be scored, though others in the study may be.
    refusal: str | None = None


@dataclass(frozen=True, eq=False)
class Case:
    study: Study
    stacks: dict[str, Stack]
    # CT padding is air, and ADC is in 10^-6 mm^2/s.
    images: dict[str, Volume]
    lesions: tuple[Lesion, ...]
    # How each image's stored values became these.
    scaling: dict[str, str]
    # Images that the masks cite and the study lacks. The geometry fits without them, but while
    # they may still come, a service should wait.
    awaited_images: int = 0

    @property
    def scanner(self) -> str:
        return next(iter(self.stacks.values())).scanner
