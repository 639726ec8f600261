"""What each of a model's features is: its code, its unit, and its kind in plain words."""

import hashlib
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from pydicom.sr.coding import Code

from radscore.features.families.table import OF_MASK
from radscore.features.parameters import Parameters
from radscore.features.settings import ImageSettings, Settings
from radscore.model.bundle import Model
from radscore.model.imaging import Imaging
from radscore.report import codes
from radscore.schema import read_yaml

_MAX_MEANING = 64
_SHAPE_UNITS = {
    "Ratio": codes.PER_MILLIMETRE,
    "Volume": codes.CUBIC_MILLIMETRE,
    "Surface": codes.SQUARE_MILLIMETRE,
    "Length": codes.MILLIMETRE,
    "Diameter": codes.MILLIMETRE,
    "Perimeter": codes.MILLIMETRE,
}
_OF_GREY_LEVELS = ("Entropy", "Uniformity")
_SCALE_FREE = (*_OF_GREY_LEVELS, "Kurtosis", "Skewness")


@dataclass(frozen=True)
class Feature:
    column: str
    code: Code
    unit: Code
    # Such as "Texture on T2".
    kind: str


_by_digest: dict[str, list[Feature]] = {}


def features_of(model: Model) -> list[Feature]:
    """In the order of the manifest."""
    if model.digest not in _by_digest:
        known = describe_features(model.manifest.imaging or Imaging(), set(model.manifest.features))
        _by_digest[model.digest] = [known[column] for column in model.manifest.features]
    return _by_digest[model.digest]


def describe_features(imaging: Imaging, wanted: Container[str]) -> dict[str, Feature]:
    parameters = Parameters.from_params(imaging.features)
    common = parameters.settings
    original = next((it.settings for it in parameters.image_types if it.name == "Original"), common)
    described = {}
    for image in imaging.images:
        where = f" on {title_of(imaging, image)}" * (len(imaging.images) > 1)
        for region in imaging.regions:
            prefix, of_lesion = imaging.prefix(image, region), region == imaging.lesion_region
            whose = "" if of_lesion else f" of {region}"
            for name, (filtered, family, own) in parameters.names.items():
                if (column := prefix + name) not in wanted:
                    continue
                # In a lesion's group, IBSI's code means the lesion itself, unfiltered.
                standard = (
                    of_lesion and filtered == "original" and _agrees(family, own, original, common)
                )
                code = (standard and ibsi_codes().get((family, own))) or _private_code(column)
                if family in OF_MASK:
                    kind = f"Size and shape{whose}"
                elif family in ("firstorder", "histogram") and filtered == "original":
                    kind = f"Intensity{whose}{where}"
                else:
                    kind = f"Texture{whose}{where}"
                described[column] = Feature(column, code, _unit(family, own), kind)
    return described


def title_of(imaging: Imaging, image: str) -> str:
    """How a reader knows one of the model's images, such as "T2FS" or "DWI b=800"."""
    spec = imaging.images[image]
    title = (spec.sequence or image).removesuffix("-UNSTATED")
    return title if spec.b_value is None else f"{title} b={spec.b_value:g}"


@cache
def ibsi_codes() -> dict[tuple[str, str], Code]:
    table = read_yaml(Path(str(files("radscore_dicom_config") / "ibsi_codes.yaml")))
    return {
        (family, name): Code(value, "IBSI", meaning)
        for family, features in table.items()
        for name, (value, meaning, _) in features.items()
    }


def _agrees(family: str, name: str, settings: ImageSettings, common: Settings) -> bool:
    """Whether these settings compute the feature as IBSI defines it."""
    if family in OF_MASK:
        # pyradiomics divides the covariance by n, and IBSI by n - 1.
        return common.sample_covariance or not name.endswith("AxisLength")
    if name == "Kurtosis" and not settings.excess_kurtosis:
        return False
    if family == "firstorder" and name not in _OF_GREY_LEVELS:
        return not (settings.voxel_array_shift and name in ("Energy", "RootMeanSquared"))
    # pyradiomics starts bins of a fixed width at a multiple of it, which gives other grey levels.
    if not settings.bin_count and settings.bin_start == "multiple":
        return False
    return family in ("firstorder", "histogram") or (
        settings.distances == (1,)
        and not settings.force_2d
        and not (settings.weighting_norm and family in ("glcm", "glrlm"))
        and (settings.symmetrical_glcm or family != "glcm")
        and not (settings.count_isolated_voxels and family == "ngtdm")
    )


def _private_code(column: str) -> Code:
    """A code's value has 16 characters at most, and an older PACS knows no long values."""
    digest = hashlib.sha256(column.encode()).hexdigest()[:14].upper()
    meaning = column if len(column) <= _MAX_MEANING else f"...{column[3 - _MAX_MEANING :]}"
    return Code(f"F-{digest}", codes.PRIVATE_SCHEME, meaning)


def _unit(family: str, name: str) -> Code:
    if family in OF_MASK:
        return next((unit for word, unit in _SHAPE_UNITS.items() if word in name), codes.NO_UNITS)
    return codes.ARBITRARY if family == "firstorder" and name not in _SCALE_FREE else codes.NO_UNITS
