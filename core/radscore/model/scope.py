"""What a model is for. It is never applied to anything else."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from radscore.schema import TEXTS, Schema


class Limits(Schema):
    min: float
    max: float

    def __contains__(self, value: float) -> bool:
        return self.min <= value <= self.max

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.min > self.max:
            raise ValueError("min is above max")
        return self


class Scope(Schema):
    """What a recipe leaves open here, training fills in from its cohort."""

    population: str | None = None
    modality: Literal["MR", "CT"] | None = None
    # Values of Body Part Examined. A series that names another part is refused.
    body_parts: Annotated[tuple[str, ...], TEXTS] = ()
    lesion_volume_ml: Limits | None = None
    slice_thickness_mm: Limits | None = None
