"""Every feature class, by its name in a parameter file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from radscore.features.families import cooccurrence, intensity, neighbourhood, runs, shape, zones
from radscore.features.region import Sample

T = TypeVar("T")


@dataclass(frozen=True)
class Family(Generic[T]):
    """`compute` gives at least the wanted features, with values that do not depend on which."""

    compute: Callable[[T, Collection[str]], dict[str, float]]
    names: tuple[str, ...]
    # Computed only when listed.
    optional: tuple[str, ...] = ()
    # pyradiomics accepts these names and gives nothing for them: each repeats another feature.
    retired: tuple[str, ...] = ()
    in_pyradiomics: bool = True

    @property
    def standard(self) -> tuple[str, ...]:
        """The features of a class listed without any, in pyradiomics' order."""
        return tuple(sorted(self.names, key=lambda name: f"{name}FeatureValue"))


OF_MASK: dict[str, Family[shape.Outline]] = {
    "shape": Family(
        shape.shape, shape.SHAPE, ("Compactness1", "Compactness2", "SphericalDisproportion")
    ),
    "shape2D": Family(shape.shape_2d, shape.SHAPE_2D, ("SphericalDisproportion",)),
    "morphology": Family(shape.morphology, shape.MORPHOLOGY, in_pyradiomics=False),
}
OF_IMAGE: dict[str, Family[Sample]] = {
    "firstorder": Family(intensity.first_order, intensity.FIRST_ORDER, ("StandardDeviation",)),
    "glcm": Family(
        cooccurrence.features,
        cooccurrence.NAMES,
        retired=("Dissimilarity", "Homogeneity1", "Homogeneity2", "SumVariance"),
    ),
    "gldm": Family(
        neighbourhood.dependence,
        neighbourhood.DEPENDENCE,
        retired=("DependencePercentage", "GrayLevelNonUniformityNormalized"),
    ),
    "glrlm": Family(runs.features, runs.NAMES),
    "glszm": Family(zones.features, zones.NAMES),
    "ngtdm": Family(neighbourhood.tone, neighbourhood.TONE),
    "histogram": Family(intensity.histogram, intensity.HISTOGRAM, in_pyradiomics=False),
}
FAMILIES: dict[str, Family[Any]] = {**OF_MASK, **OF_IMAGE}
