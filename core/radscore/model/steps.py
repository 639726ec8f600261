"""The preprocessing steps that a recipe can name, and their settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from radscore.schema import Schema

Percent = Annotated[float, Field(ge=0, le=100)]


class N4(Schema):
    """N4 bias-field correction, fitted on a coarse copy of the foreground."""

    step: Literal["n4"] = "n4"
    fit_spacing_mm: float = Field(4.0, ge=0.5, le=20)
    iterations: tuple[Annotated[int, Field(ge=1, le=500)], ...] = Field(
        (50, 50, 50, 50), min_length=1, max_length=6
    )


class Register(Schema):
    """Rigid registration to another image of the recipe."""

    step: Literal["register"] = "register"
    to: str
    max_shift_mm: PositiveFloat = 30.0
    max_rotation_degrees: PositiveFloat = 20.0


class Resample(Schema):
    step: Literal["resample"] = "resample"
    spacing_mm: float = Field(1.0, ge=0.1, le=20)
    interpolator: Literal["bspline", "linear"] = "bspline"
    align: Literal["corner", "centre"] = "corner"


class Smooth(Schema):
    step: Literal["smooth"] = "smooth"
    sigma_mm: float = Field(gt=0, le=20)


class ClipAndScale(Schema):
    """Clips at two percentiles of the whole image, and maps them to the ends of a range."""

    step: Literal["clip"] = "clip"
    percentiles: tuple[Percent, Percent] = (0.5, 99.5)
    scale_to: tuple[float, float] = (0.0, 255.0)

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.percentiles[0] >= self.percentiles[1] or self.scale_to[0] >= self.scale_to[1]:
            raise ValueError("give the lower value first")
        return self


class ZScore(Schema):
    """Subtracts the whole image's mean, divides by its deviation and multiplies by `scale`."""

    step: Literal["zscore"] = "zscore"
    scale: PositiveFloat = 100.0
    # Leaves CT as it is: Hounsfield units are already comparable between scans.
    only_on: Literal["MR"] | None = None


Step = Annotated[
    N4 | Register | Resample | Smooth | ClipAndScale | ZScore, Field(discriminator="step")
]
