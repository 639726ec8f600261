"""Clinical inputs: typed, with levels or a unit."""

from typing import Literal

from radscore.schema import Schema


class ClinicalInput(Schema):
    """A number with a unit or, given levels, a category whose first level is the reference."""

    name: str
    unit: str | None = None
    levels: tuple[str, ...] = ()
    from_mask: Literal["volume", "diameter"] | None = None
