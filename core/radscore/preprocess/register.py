"""Rigid registration between sequences, by mutual information."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from radscore.errors import Refusal
from radscore.preprocess.coarse import coarse_copy, foreground
from radscore.volume import Volume

ITK_VERSION: str = sitk.Version.VersionString()
# Voxel size in millimetres, points sampled, and the first and last step in millimetres.
LEVELS = ((6.0, 10_000, 4.0, 0.05), (3.0, 20_000, 1.0, 0.02), (1.5, 50_000, 0.5, 0.005))
JUDGED_AT_MM = 3.0
HISTOGRAM_BINS = 32
SEED = 1
# Of the tissue in the image that shows less of it.
MIN_OVERLAP = 0.25
# Unrelated edges give a third, identical ones 1, and a patient's T1 and T2 about 0.8.
MIN_EDGE_AGREEMENT = 0.6

_NO_OVERLAP = "Registration failed: the images hardly overlap."
_lock = threading.Lock()
_earlier_thread_counts: list[int] = []


def find_motion(
    moving: Volume, fixed: Volume, max_shift_mm: float, max_rotation_degrees: float
) -> NDArray[np.float64]:
    """The 4 x 4 rigid motion that takes a point of `moving` to the same anatomy in `fixed`."""
    pairs = {
        spacing_mm: (coarse_copy(fixed, spacing_mm), coarse_copy(moving, spacing_mm))
        for spacing_mm, *_ in LEVELS
    }
    if not all(foreground(image).any() for image in pairs[JUDGED_AT_MM]):
        raise Refusal("Registration failed: one of the images is blank.")
    coarse = pairs[JUDGED_AT_MM][0]
    tissue = coarse.grid.to_patient(np.argwhere(foreground(coarse))[:, ::-1])
    # A radian moves tissue by about its distance from the centre.
    scales = [tissue.var(axis=0).sum()] * 3 + [1.0] * 3
    transform = sitk.Euler3DTransform(tissue.mean(axis=0).tolist())
    with _one_itk_thread():
        for spacing_mm, samples, *steps in LEVELS:
            _optimise(transform, *pairs[spacing_mm], scales, samples, steps)
        _require_match(transform, *pairs[JUDGED_AT_MM])

    rotation = np.reshape(transform.GetMatrix(), (3, 3))
    degrees = np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))
    shift = np.linalg.norm(transform.GetTranslation())
    if shift > max_shift_mm or degrees > max_rotation_degrees:
        raise Refusal(
            f"Registration found a movement of {shift:.0f} mm and {degrees:.0f} degrees; "
            f"the limits are {max_shift_mm:g} mm and {max_rotation_degrees:g} degrees."
        )
    fixed_to_moving = np.eye(4)
    fixed_to_moving[:3, :3] = rotation
    fixed_to_moving[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
    return np.linalg.inv(fixed_to_moving).astype(np.float64)


@contextmanager
def _one_itk_thread() -> Iterator[None]:
    """ITK's sums vary with the thread count, and its inner filters obey only the global setting."""
    with _lock:
        _earlier_thread_counts.append(sitk.ProcessObject.GetGlobalDefaultNumberOfThreads())
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        yield
    finally:
        with _lock:
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(_earlier_thread_counts.pop())


def _optimise(
    transform: sitk.Euler3DTransform,
    fixed: Volume,
    moving: Volume,
    scales: list[float],
    samples: int,
    steps: list[float],
) -> None:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(HISTOGRAM_BINS)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, samples / fixed.array.size), SEED)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        *steps, 200, relaxationFactor=0.7, gradientMagnitudeTolerance=1e-12
    )
    method.SetOptimizerScales(scales)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed.to_sitk(), moving.to_sitk())
    except RuntimeError:
        raise Refusal(_NO_OVERLAP) from None


def _require_match(transform: sitk.Transform, fixed: Volume, moving: Volume) -> None:
    """An optimiser stops somewhere on any two images, so judge the result by another measure."""
    aligned = Volume.from_sitk(
        sitk.Resample(moving.to_sitk(), fixed.to_sitk(), transform, sitk.sitkLinear, np.nan)
    )
    edges = [np.stack(np.gradient(v.array, *fixed.grid.spacing[::-1])) for v in (fixed, aligned)]
    shared = foreground(fixed) & np.isfinite(edges[1]).all(axis=0)
    smaller_ml = min(foreground(image).sum() * image.grid.voxel_ml for image in (fixed, moving))
    if shared.sum() * fixed.grid.voxel_ml <= MIN_OVERLAP * smaller_ml:
        raise Refusal(_NO_OVERLAP)
    first, second = (edge[:, shared] for edge in edges)
    strength = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    # The squared cosine, since an edge may be dark to bright on one sequence and not on the other.
    cosine = (first * second).sum(axis=0) / np.where(strength > 0, strength, 1)
    if (cosine**2 * strength).sum() <= MIN_EDGE_AGREEMENT * strength.sum():
        raise Refusal("Registration failed: the images' edges do not line up afterwards.")
