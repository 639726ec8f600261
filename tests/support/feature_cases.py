"""Parameters, and the comparison with pyradiomics, that the feature tests share."""

import logging
import math
import warnings
from contextlib import contextmanager
from unittest import mock

import SimpleITK as sitk

ONE_MM = {"resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline", "binWidth": 25}
TYPES_851 = {"Original": {}, "Wavelet": {}}
POINTWISE = {"Square": {}, "SquareRoot": {}, "Logarithm": {}, "Exponential": {}}
TYPES_1688 = TYPES_851 | POINTWISE | {"Gradient": {}, "LBP2D": {}, "LBP3D": {}}

# Square roots of quantities that can be zero: there, rounding noise of 1e-14 shows as 1e-7.
_ROOTS = ("MCC", "Imc2", "AxisLength", "Flatness", "Elongation")


def reference_values(image, mask, params):
    """What pyradiomics itself gives, for SimpleITK images or paths."""
    import radiomics
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    radiomics.setVerbosity(logging.CRITICAL)
    bin_edges = radiomics.imageoperations.getBinEdges

    def without_overflow(values, **settings):
        # Under NumPy 2, its edges wrap round near the limits of an integer type.
        return bin_edges(values if values.dtype.kind == "f" else values.astype(int), **settings)

    patch = mock.patch.object(radiomics.imageoperations, "getBinEdges", without_overflow)
    with patch, warnings.catch_warnings(), _one_itk_thread():
        warnings.simplefilter("ignore")
        extractor = RadiomicsFeatureExtractor(params, additionalInfo=False)
        return {name: float(value) for name, value in extractor.execute(image, mask).items()}


@contextmanager
def _one_itk_thread():
    """With more, the last bits of a normalised float image, and so LBP's ties, change."""
    usual = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(usual)


def disagreements(ours, theirs):
    """The features that differ by more than 1e-6 (relative; absolute near zero)."""
    assert list(ours) == list(theirs)
    return {
        name: (ours[name], value)
        for name, value in theirs.items()
        if not (math.isnan(value) and math.isnan(ours[name]))
        and not math.isclose(
            ours[name], value, rel_tol=1e-6, abs_tol=1e-6 if name.endswith(_ROOTS) else 1e-9
        )
    }
