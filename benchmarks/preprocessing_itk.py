"""The meningioma recipe's preprocessing as a plain SimpleITK script, with radscore's settings.

Usage: python benchmarks/preprocessing_itk.py CONTRAST_T1_FOLDER OTHER_SERIES_FOLDER...
"""

import sys
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

# Voxel size in millimetres, points sampled, and the first and last step in millimetres.
LEVELS = ((6.0, 10_000, 4.0, 0.05), (3.0, 20_000, 1.0, 0.02), (1.5, 50_000, 0.5, 0.005))


def read(folder: str) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder), sitk.sitkFloat32)


def shrink(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    return sitk.BinShrink(image, [max(round(spacing_mm / it), 1) for it in image.GetSpacing()])


def tissue(image: sitk.Image) -> sitk.Image:
    low, high = np.percentile(sitk.GetArrayViewFromImage(image), [1, 99])
    return image > max(float(low + 0.1 * (high - low)), 0)


def n4(image: sitk.Image) -> sitk.Image:
    coarse = shrink(image, 4.0)
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations([50] * 4)
    corrector.Execute(coarse, tissue(coarse))
    return image * sitk.Exp(-corrector.GetLogBiasFieldAsImage(image))


def register(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.ComputePerimeterOff()
    shape.Execute(tissue(shrink(fixed, 3.0)))
    transform = sitk.Euler3DTransform(shape.GetCentroid(1))
    for spacing_mm, samples, *steps in LEVELS:
        coarse = shrink(fixed, spacing_mm)
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(min(1.0, samples / coarse.GetNumberOfPixels()), 1)
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetMetricUseMovingImageGradientFilter(False)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(*steps, 200, 0.7, 1e-12)
        method.SetOptimizerScales([sum(shape.GetPrincipalMoments(1))] * 3 + [1.0] * 3)
        method.SetInitialTransform(transform, inPlace=True)
        method.Execute(coarse, shrink(moving, spacing_mm))
    return transform


def preprocess(folders: list[str]) -> Iterator[sitk.Image]:
    fixed, *others = map(read, folders)
    size = np.ceil(np.multiply(fixed.GetSize(), fixed.GetSpacing())).astype(int).tolist()
    grid = {"outputOrigin": fixed.GetOrigin(), "outputDirection": fixed.GetDirection()}
    for image in (fixed, *others):
        if image is not fixed or not np.allclose(fixed.GetSpacing(), 1):
            motion = sitk.Transform() if image is fixed else register(fixed, image)
            image = sitk.Resample(
                image, size, motion, sitk.sitkBSpline, outputSpacing=(1, 1, 1), **grid
            )
        image = n4(image)
        low, high = np.percentile(sitk.GetArrayViewFromImage(image), [0.5, 99.5]).tolist()
        yield sitk.IntensityWindowing(image, low, high, 0, 255)


if __name__ == "__main__":
    print(len(list(preprocess(sys.argv[1:]))), "images")
