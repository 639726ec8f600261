"""Which studies go to which model."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, ConfigDict, model_validator

from radscore.model.recipe import ModelName
from radscore.schema import Schema
from radscore.text import matches_any
from radscore_service.peers.address import AETitle, Peer

# What the objects of a study have shown, by these names and by DICOM keyword.
Facts = Mapping[str, Collection[str]]
CALLED, CALLING, LABELS, CITED = "called", "calling", "labels", "cited"

_one_or_many = BeforeValidator(lambda it: it if isinstance(it, list | tuple) else [it])
Patterns = Annotated[tuple[str, ...], _one_or_many]


class Route(Schema):
    """Each condition that is given must hold for some object of the study."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: ModelName
    called_ae: Annotated[tuple[AETitle, ...], _one_or_many] = ()
    calling_ae: Patterns = ()
    headers: dict[str, Patterns] = {}
    segments: Patterns = ()
    # A node that is sent the images of a study with no contour, and sends one back.
    contour_with: Peer | None = None
    # With none, every destination.
    destinations: Patterns = ()

    def matches(self, facts: Facts) -> bool:
        conditions = {CALLED: self.called_ae, CALLING: self.calling_ae, LABELS: self.segments}
        return all(
            _any_match(facts.get(name, ()), patterns)
            for name, patterns in (conditions | self.headers).items()
            if patterns
        )

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        for keyword, patterns in self.headers.items():
            if not _is_text_attribute(keyword):
                raise ValueError(f"'{keyword}' is not the keyword of a DICOM text attribute")
            if not patterns:
                raise ValueError(f"{keyword} needs a value")
        if self.contour_with and self.segments:
            raise ValueError("a study that is to be contoured has no 'segments' to be routed by")
        return self


def routes_for(facts: Facts, routes: Iterable[Route], models: Iterable[str]) -> list[Route]:
    """A segment labelled with a model's name needs no route of the site's."""
    found = [route for route in routes if route.matches(facts)]
    unrouted = sorted(set(models) - {route.model for route in found})
    return found + [Route(model=it) for it in unrouted if _any_match(facts.get(LABELS, ()), [it])]


def _any_match(values: Collection[str], patterns: Collection[str]) -> bool:
    return any(matches_any(value, patterns) for value in values)


def _is_text_attribute(keyword: str) -> bool:
    from pydicom.datadict import dictionary_VR, keyword_dict
    from pydicom.valuerep import STR_VR

    return bool(keyword) and keyword in keyword_dict and dictionary_VR(keyword) in STR_VR
