"""The adapter to pyradiomics itself, for recipes that ask for it."""

import logging
from typing import Any

from radscore.errors import Refusal
from radscore.features.families.table import FAMILIES
from radscore.features.filters.table import FILTERS
from radscore.features.parameters import Parameters
from radscore.features.prepare import lay_out
from radscore.features.settings import OWN_SETTINGS
from radscore.volume import Volume


def compute_with_pyradiomics(
    image: Volume, mask: Volume, parameters: Parameters, names: list[str]
) -> dict[str, float]:
    try:
        import radiomics
        from radiomics.featureextractor import RadiomicsFeatureExtractor
    except ImportError:
        raise Refusal(
            "The recipe asks for the pyradiomics engine, which is not installed. The default "
            "engine gives the same values."
        ) from None
    radiomics.setVerbosity(logging.ERROR)
    document = _document(parameters)
    # For its checks and limits.
    lay_out(image, mask, parameters.settings)
    try:
        values = RadiomicsFeatureExtractor(document).execute(image.to_sitk(), mask.to_sitk())
    except (ValueError, RuntimeError) as error:
        raise Refusal(f"pyradiomics could not extract features: {error}") from None
    if missing := [name for name in names if name not in values]:
        raise Refusal(
            f"pyradiomics gave no {missing[0]}: the image may be too thin for its filter."
        )
    return {name: float(values[name]) for name in names}


def _document(parameters: Parameters) -> dict[str, Any]:
    document = parameters.document.model_dump(mode="json", by_alias=True)
    types = {name: own or {} for name, own in (document["imageType"] or {}).items()}
    setting, classes = document["setting"] or {}, document["featureClass"] or {}
    keys = [*setting, *(key for own in types.values() for key in own)]
    additions = [key for key in keys if key in OWN_SETTINGS or key == "featureClass"]
    additions += [name for name in types if not FILTERS[name].in_pyradiomics]
    additions += [name for name in classes if not FAMILIES[name].in_pyradiomics]
    if additions:
        raise Refusal(f"pyradiomics has no {', '.join(additions)}. Use the default engine.")
    # pyradiomics would apply the tolerance to every SimpleITK filter in this process.
    setting.pop("geometryTolerance", None)
    sections = {
        "setting": setting | {"label": 1, "additionalInfo": False},
        "imageType": types,
        "featureClass": classes,
    }
    return {name: section for name, section in sections.items() if section}
