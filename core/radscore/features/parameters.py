"""A pyradiomics parameter file, checked and resolved into what is computed on which image."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from radscore.errors import Refusal
from radscore.features.families.table import FAMILIES, OF_IMAGE, OF_MASK, Family
from radscore.features.filters.table import FILTERS
from radscore.features.settings import ImageSettings, Settings
from radscore.schema import Schema, read_yaml

# Feature names by class.
Selection = dict[str, tuple[str, ...]]
_Listed = dict[str, list[str] | None]

_DEFAULT_CLASSES: _Listed = {name: None for name, f in FAMILIES.items() if f.in_pyradiomics}


class Document(Schema):
    setting: dict[str, Any] | None = None
    image_type: dict[str, dict[str, Any] | None] | None = Field(None, alias="imageType")
    feature_class: _Listed | None = Field(None, alias="featureClass")
    voxel_setting: dict[str, Any] | None = Field(None, alias="voxelSetting")


@dataclass(frozen=True)
class ImageType:
    name: str
    settings: ImageSettings
    features: Selection

    @property
    def images(self) -> list[str]:
        return FILTERS[self.name].names(self.settings)


@dataclass(frozen=True)
class Parameters:
    document: Document
    settings: Settings
    mask_features: Selection
    image_types: tuple[ImageType, ...]
    # For an image that came as a 2D file, and is held as one slice.
    planar: bool = False

    @classmethod
    def from_params(cls, params: Mapping[str, Any] | str | Path | None) -> Parameters:
        """Takes a YAML or JSON file, or its content. None and {} give pyradiomics' defaults."""
        source = Path(params) if isinstance(params, str | Path) else "Feature parameters"
        data = read_yaml(source) if isinstance(source, Path) else params
        data = {} if params is None else data
        if not isinstance(data, Mapping):
            raise Refusal(f"{source}: expected the sections setting, imageType and featureClass.")
        document = Document.from_data(dict(data), source)
        if document.voxel_setting:
            raise Refusal(
                f"{source}: voxelSetting asks for feature maps, which radscore does not compute. "
                "Remove that section to get one value for each region."
            )
        settings = Settings.from_data(document.setting or {}, f"{source}: setting")
        listed = document.feature_class or _DEFAULT_CLASSES
        selection = _select(listed, FAMILIES, f"{source}: featureClass")
        image_types = tuple(
            _image_type(name, own or {}, document, settings, selection, f"{source}: imageType")
            for name, own in (document.image_type or {"Original": None}).items()
        )
        mask_features = {name: selection[name] for name in OF_MASK if name in selection}
        parameters = cls(document, settings, mask_features, image_types)
        if not parameters.names and not parameters.for_plane().names:
            raise Refusal(f"{source}: these parameters select no feature.")
        return parameters

    def for_plane(self) -> Parameters:
        """The same parameters as they apply to a 2D image."""
        flat = {"force_2d": True, "force_2d_dimension": 0}
        spacing = self.settings.resampled_pixel_spacing
        return replace(
            self,
            settings=self.settings.model_copy(
                update=flat | {"resampled_pixel_spacing": spacing and (*spacing[:2], 0.0)}
            ),
            mask_features={k: v for k, v in self.mask_features.items() if k != "shape"},
            image_types=tuple(
                replace(kind, settings=kind.settings.model_copy(update=flat))
                for kind in self.image_types
            ),
            planar=True,
        )

    @cached_property
    def names(self) -> dict[str, tuple[str, str, str]]:
        """Each feature's full name, in output order, with its image, class and own name."""
        of_mask = {
            family: features
            for family, features in self.mask_features.items()
            if family != "shape2D" or self.settings.force_2d
        }
        selections = [("original", of_mask)]
        selections += [(image, kind.features) for kind in self.image_types for image in kind.images]
        return {
            f"{image}_{family}_{feature}": (image, family, feature)
            for image, selection in selections
            for family, features in selection.items()
            for feature in features
        }


def _select(listed: _Listed, families: Mapping[str, Family[Any]], source: str) -> Selection:
    selection = {}
    for name, features in listed.items():
        _check_known(name, families, source)
        family = families[name]
        for feature in features or ():
            _check_known(
                feature, family.names + family.optional + family.retired, f"{source}.{name}"
            )
        selection[name] = tuple(f for f in features or family.standard if f not in family.retired)
    return selection


def _image_type(
    name: str,
    own: dict[str, Any],
    document: Document,
    common: Settings,
    selection: Selection,
    source: str,
) -> ImageType:
    _check_known(name, FILTERS, source)
    source = f"{source}.{name}"
    defaults = dict(FILTERS[name].defaults)
    if "binWidth" in own:
        defaults["binCount"] = None if "binCount" in defaults else common.bin_count
    own = defaults | own
    classes = Document.from_data({"featureClass": own.pop("featureClass", None)}, source)
    if classes.feature_class:
        selection = _select(classes.feature_class, OF_IMAGE, f"{source}.featureClass")
    settings = Settings.from_data((document.setting or {}) | own, source) if own else common
    for key, field in Settings.model_fields.items():
        if key not in ImageSettings.model_fields and getattr(settings, key) != getattr(common, key):
            raise Refusal(f"{source}: {field.alias} holds for all images. Move it under 'setting'.")
    if name == "LoG" and not settings.sigma:
        raise Refusal(f"{source}: give sigma, a list of widths in mm such as [1.0, 3.0].")
    if settings.lbp_2d_method in ("default", "ror") and settings.lbp_2d_samples > 31:
        raise Refusal(f"{source}: this lbp2DMethod takes at most 31 lbp2DSamples.")
    return ImageType(name, settings, {k: v for k, v in selection.items() if k in OF_IMAGE})


def _check_known(name: str, known: Collection[str], source: str) -> None:
    if name not in known:
        by_case = {option.lower(): option for option in known}
        close = difflib.get_close_matches(name.lower(), by_case, 1)
        hint = f"Is it {by_case[close[0]]}?" if close else f"Choose from {', '.join(known)}."
        raise Refusal(f"{source}: '{name}' is unknown. {hint}")
