"""The `setting` section of a parameter file: pyradiomics' keys, then radscore's own."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from radscore.features.limits import MAX_GREY_LEVELS
from radscore.schema import Schema

Positive = Annotated[float, Field(gt=0)]
# 2 and 2.0 stay apart, even in quotes, because the spelling becomes part of a feature's name.
Millimetres = Annotated[
    int | float,
    Field(gt=0, le=100),
    BeforeValidator(lambda mm: float(mm) if isinstance(mm, str) and "." in mm else mm),
]

# In the order of SimpleITK's numbers for them, from 1.
_INTERPOLATORS = (
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
)

_IBSI = {
    "gridAlignment": "centre",
    "maskInterpolator": "linear",
    "resampledValues": "float",
    "binStart": "lowest",
    "excessKurtosis": True,
    "cropShape": False,
    "sampleCovariance": True,
    "countIsolatedVoxels": False,
}
# The keys that pyradiomics does not have.
OWN_SETTINGS = {
    *_IBSI,
    "conventions",
    "greyLevelRange",
    "gaborWavelengths",
    "gaborAngles",
    "gaborBandwidth",
    "collageGradientRadius",
    "collageWindowRadius",
    "collageBins",
}


class ImageSettings(Schema):
    """Settings that each image type may have for itself."""

    model_config = ConfigDict(alias_generator=to_camel)

    bin_width: Positive = 25.0
    bin_count: int | None = Field(None, gt=0, le=MAX_GREY_LEVELS)
    distances: tuple[Annotated[int, Field(gt=0, le=10)], ...] = Field((1,), min_length=1)
    force_2d: bool = Field(False, alias="force2D")
    force_2d_dimension: int = Field(0, ge=0, le=2, alias="force2Ddimension")
    voxel_array_shift: int | float = 0
    symmetrical_glcm: bool = Field(True, alias="symmetricalGLCM")
    weighting_norm: Literal["euclidean", "manhattan", "infinity", "no_weighting"] | None = None
    gldm_a: int = Field(0, ge=0, le=MAX_GREY_LEVELS, alias="gldm_a")

    sigma: tuple[Millimetres, ...] = Field((), max_length=50)
    wavelet: str = "coif1"
    start_level: int = Field(0, ge=0, le=10, alias="start_level")
    level: int = Field(1, gt=0, le=10)
    gradient_use_spacing: bool = True
    lbp_2d_radius: float = Field(1.0, gt=0, le=20, alias="lbp2DRadius")
    lbp_2d_samples: int = Field(8, ge=1, le=64, alias="lbp2DSamples")
    lbp_2d_method: Literal["default", "ror", "uniform", "var"] = Field(
        "uniform", alias="lbp2DMethod"
    )
    lbp_3d_levels: int = Field(2, ge=1, le=10, alias="lbp3DLevels")
    lbp_3d_radius: float = Field(1.0, gt=0, le=20, alias="lbp3DIcosphereRadius")
    lbp_3d_subdivision: int = Field(1, ge=0, le=3, alias="lbp3DIcosphereSubdivision")

    bin_start: float | Literal["multiple", "lowest"] = "multiple"
    grey_level_range: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]] | None = None
    excess_kurtosis: bool = False
    count_isolated_voxels: bool = True
    gabor_wavelengths: tuple[Millimetres, ...] = Field((4.0, 8.0), min_length=1, max_length=20)
    gabor_angles: int = Field(4, ge=1, le=36)
    gabor_bandwidth: float = Field(1.0, ge=0.25, le=4)
    collage_gradient_radius: int = Field(2, ge=1, le=5)
    collage_window_radius: int = Field(2, ge=1, le=5)
    collage_bins: int = Field(64, ge=2, le=128)

    @property
    def flat_axis(self) -> int | None:
        """The array axis along which voxels are not neighbours."""
        return self.force_2d_dimension if self.force_2d else None

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        import pywt

        if name not in pywt.wavelist(kind="discrete"):
            raise ValueError(f"'{name}' is not one of PyWavelets' discrete wavelets, such as coif1")
        return name


class Settings(ImageSettings):
    """All settings, with those that prepare the image and the mask."""

    minimum_roi_dimensions: int = Field(2, ge=1, le=3, alias="minimumROIDimensions")
    minimum_roi_size: int | None = Field(None, gt=0, alias="minimumROISize")
    geometry_tolerance: Positive | None = None
    correct_mask: bool = False
    additional_info: bool = True
    label: int | None = Field(None, gt=0)
    label_channel: int = Field(0, ge=0, alias="label_channel")
    normalize: bool = False
    normalize_scale: Positive = 1.0
    remove_outliers: Positive | None = None
    resampled_pixel_spacing: tuple[Annotated[float, Field(ge=0)], ...] | None = Field(
        None, min_length=2, max_length=3
    )
    interpolator: str | None = "sitkBSpline"
    pad_distance: int = Field(5, ge=0, le=100_000)
    pre_crop: bool = False
    resegment_range: tuple[float, ...] | None = Field(None, min_length=1, max_length=2)
    resegment_mode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegment_shape: bool = False

    conventions: Literal["pyradiomics", "ibsi"] = "pyradiomics"
    grid_alignment: Literal["corner", "centre"] = "corner"
    mask_interpolator: Literal["nearest", "linear"] = "nearest"
    resampled_values: Literal["stored", "float", "rounded"] = "stored"
    crop_shape: bool = True
    sample_covariance: bool = False

    @model_validator(mode="before")
    @classmethod
    def _apply_conventions(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        # A key left empty takes its default, unless that is a number which was surely meant to be
        # given. An empty interpolator turns resampling off.
        fields = cls.model_fields.values()
        known = {it.alias for it in fields if type(it.default) not in (int, float)} - {
            "interpolator"
        }
        known |= {"binWidth"} if data.get("binCount") else set()
        data = {key: value for key, value in data.items() if value is not None or key not in known}
        if data.get("conventions") != "ibsi":
            return data
        limits = data.get("resegmentRange")
        if data.get("resegmentMode", "absolute") == "absolute" and isinstance(limits, list | tuple):
            numbers = [limit for limit in limits if isinstance(limit, int | float)]
            data = {"binStart": min(numbers, default="lowest")} | data
        return _IBSI | data

    @field_validator("interpolator", mode="before")
    @classmethod
    def _named_interpolator(cls, value: object) -> object:
        if type(value) is int and 1 <= value <= len(_INTERPOLATORS):
            return _INTERPOLATORS[value - 1]
        if value is not None and value not in _INTERPOLATORS:
            raise ValueError(f"must be one of {', '.join(_INTERPOLATORS)}")
        return value
