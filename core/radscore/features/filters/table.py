"""Every image type, by its name in a parameter file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from radscore.features.filters import collage, derivatives, gabor, lbp2d, lbp3d, pointwise, wavelet
from radscore.features.filters.common import Filtered, Source
from radscore.features.settings import ImageSettings

Names = Callable[[ImageSettings], list[str]]


@dataclass(frozen=True)
class Filter:
    """`names` and `images` list the images that it makes, in the same order."""

    names: Names
    images: Callable[[Source, ImageSettings], list[Filtered]]
    in_pyradiomics: bool = True
    # Take the place of the file's common settings, but not of the image type's own.
    defaults: Mapping[str, Any] = field(default_factory=dict)


def _one(name: str) -> Names:
    return lambda settings: [name]


FILTERS = {
    "Original": Filter(_one("original"), pointwise.original),
    "Wavelet": Filter(wavelet.names, wavelet.images),
    "LoG": Filter(derivatives.log_names, derivatives.log_images),
    "Square": Filter(_one("square"), partial(pointwise.images, pointwise.square)),
    "SquareRoot": Filter(_one("squareroot"), partial(pointwise.images, pointwise.square_root)),
    "Logarithm": Filter(_one("logarithm"), partial(pointwise.images, pointwise.logarithm)),
    "Exponential": Filter(_one("exponential"), partial(pointwise.images, pointwise.exponential)),
    "Gradient": Filter(_one("gradient"), derivatives.gradient_images),
    "LBP2D": Filter(_one("lbp-2D"), lbp2d.images),
    "LBP3D": Filter(lbp3d.names, lbp3d.images),
    "Gabor": Filter(gabor.names, gabor.images, in_pyradiomics=False),
    "CoLlAGe": Filter(
        collage.names,
        collage.images,
        in_pyradiomics=False,
        defaults={"binCount": 32, "featureClass": {"firstorder": None}},
    ),
}
