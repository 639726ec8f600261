"""The imaging half of a recipe: which images and regions, and what is computed from them."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from radscore.model.steps import Register, Step
from radscore.schema import TEXTS, Schema, SequenceName


def _plain_name(name: str) -> str:
    # No underscore, which joins these names into column names.
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,23}", name):
        raise ValueError("a name has up to 24 lower-case letters, digits and -, a letter first")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]


class ImageSpec(Schema):
    """One image of the study. Without a sequence, it is the one that the lesion was drawn on."""

    sequence: SequenceName | None = None
    plane: Literal["axial", "coronal", "sagittal"] | None = None
    b_value: float | None = Field(None, ge=0)
    scaling: Literal["rescale", "philips-fp"] = "rescale"
    # Replaces the recipe's common steps for this image.
    steps: tuple[Step, ...] | None = None


class RegionSpec(Schema):
    """A region that was contoured, or a ring around one."""

    # Labels with * and ? as wildcards, in any letter case, or codes as SCHEME:VALUE.
    # With none, the study must hold just one label.
    segments: Annotated[tuple[str, ...], TEXTS] = ()
    # The image that it is drawn on and carried from. With none, it is drawn on each image.
    drawn_on: Name | None = None
    # An optional region may be absent or empty; its features are then all zero.
    optional: bool = False
    around: Name | None = None
    ring_mm: float | None = Field(None, gt=0, le=50)

    @model_validator(mode="after")
    def _contour_or_ring(self) -> Self:
        if (self.around is None) != (self.ring_mm is None):
            raise ValueError("a ring needs both 'around' and 'ring_mm'")
        if self.around and (self.segments or self.drawn_on or self.optional):
            raise ValueError(
                "a ring is not drawn: it takes no 'segments', 'drawn_on' or 'optional'"
            )
        return self


class Imaging(Schema):
    """Everything that turns a study into features. The first region is the lesion itself."""

    images: dict[Name, ImageSpec] = Field({"image": ImageSpec()}, min_length=1)
    regions: dict[Name, RegionSpec] = Field({"lesion": RegionSpec()}, min_length=1)
    lesions: Literal["each", "largest"] = "each"
    steps: tuple[Step, ...] = ()
    # The content of a pyradiomics parameter file.
    features: dict[str, JsonValue] = {}
    engine: Literal["radscore", "pyradiomics"] = "radscore"

    @property
    def lesion_region(self) -> str:
        return next(iter(self.regions))

    def steps_of(self, image: str) -> tuple[Step, ...]:
        own = self.images[image].steps
        steps = self.steps if own is None else own
        return tuple(s for s in steps if not (isinstance(s, Register) and s.to == image))

    def drawn(self) -> Iterator[tuple[str, str]]:
        """The (region, image) pairs that need a contour."""
        for name, region in self.regions.items():
            if region.around is None:
                for image in [region.drawn_on] if region.drawn_on else self.images:
                    yield name, image

    def prefix(self, image: str, region: str) -> str:
        """What goes before a feature's name in its column: only the parts that tell it apart."""
        parts = [image] * (len(self.images) > 1) + [region] * (len(self.regions) > 1)
        return "".join(f"{part}_" for part in parts)

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        lesion = self.regions[self.lesion_region]
        if lesion.optional or lesion.around:
            raise ValueError("the first region is the lesion: it cannot be optional or a ring")
        contoured = [name for name, region in self.regions.items() if region.around is None]
        for name, region in self.regions.items():
            if region.drawn_on and region.drawn_on not in self.images:
                raise ValueError(f"region {name} is drawn on unknown image '{region.drawn_on}'")
            if region.around and region.around not in contoured:
                raise ValueError(f"ring {name} is around '{region.around}', which is no contour")
            if len(contoured) > 1 and name in contoured and not region.segments:
                raise ValueError(f"with several contours, region {name} must name its segments")
        targets = {
            name: [step.to for step in self.steps_of(name) if isinstance(step, Register)]
            for name in self.images
        }
        for name, image in self.images.items():
            if len(self.images) > 1 and image.sequence is None:
                raise ValueError(f"with several images, image {name} must name its sequence")
            if len(targets[name]) > 1:
                raise ValueError(f"image {name} is registered twice")
            for target in targets[name]:
                if target not in self.images or targets[target]:
                    raise ValueError(
                        f"image {name} is registered to '{target}', "
                        "which must be an image that is not itself registered"
                    )
        return self
