"""The service benchmark's model as a plain script on SimpleITK and pyradiomics.

Usage: python benchmarks/service_itk.py MASK_FOLDER STUDY_FOLDER...

It is handed its masks as NRRD files, is told which series is which, and writes no report.
"""

import json
import logging
import sys
from collections import defaultdict

import numpy as np
import SimpleITK as sitk
from preprocessing_itk import n4, read
from radiomics.featureextractor import RadiomicsFeatureExtractor

# Seven and six, as in the head and neck paper. Which they are is chosen.
FEATURES = (
    "t2fs_original_shape_Sphericity",
    "t2fs_original_firstorder_Skewness",
    "t2fs_wavelet-LLH_glcm_MaximumProbability",
    "t2fs_wavelet-HLL_glrlm_LongRunLowGrayLevelEmphasis",
    "t2fs_wavelet-LHL_gldm_DependenceVariance",
    "t2fs_square_glszm_ZoneEntropy",
    "t2fs_gradient_firstorder_Median",
    "t1_original_glcm_ClusterTendency",
    "t1_wavelet-HHL_firstorder_Kurtosis",
    "t1_wavelet-LLL_glszm_GrayLevelNonUniformity",
    "t1_wavelet-LHH_glrlm_RunEntropy",
    "t1_logarithm_ngtdm_Coarseness",
    "t1_exponential_gldm_DependenceEntropy",
)


def preprocess(image: sitk.Image) -> sitk.Image:
    image = n4(image)
    spacing = np.array(image.GetSpacing())
    size = np.ceil(image.GetSize() * spacing - 1e-3).astype(int).tolist()
    origin = image.TransformContinuousIndexToPhysicalPoint((0.5 / spacing - 0.5).tolist())
    image = sitk.Resample(
        image, size, sitk.Transform(), sitk.sitkBSpline, origin, (1, 1, 1), image.GetDirection()
    )
    low, high = np.percentile(sitk.GetArrayViewFromImage(image), [0.5, 99.5]).tolist()
    return sitk.IntensityWindowing(image, low, high, 0, 255)


def features_of(masks: str, study: str) -> dict[str, float]:
    wanted = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for name, filtered, family, feature in (it.split("_") for it in FEATURES):
        wanted[name][filtered.split("-")[0].capitalize()][family].append(feature)
    values = {}
    for name, filters in wanted.items():
        image = preprocess(read(f"{study}/{name}"))
        mask = sitk.ReadImage(f"{masks}/{name}.nrrd")
        mask = sitk.Resample(mask, image, interpolator=sitk.sitkNearestNeighbor)
        # An extractor for each filter, so that it computes no more than it must.
        for kind, families in filters.items():
            setting = {"binWidth": 25, "additionalInfo": False}
            params = {"imageType": {kind: {}}, "featureClass": dict(families), "setting": setting}
            found = RadiomicsFeatureExtractor(params).execute(image, mask)
            values |= {f"{name}_{key}": float(value) for key, value in found.items()}
    return {name: values[name] for name in FEATURES}


if __name__ == "__main__":
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    for folder in sys.argv[2:]:
        print(json.dumps(features_of(sys.argv[1], folder)))
