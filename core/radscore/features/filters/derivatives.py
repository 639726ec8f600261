"""The Laplacian of Gaussian and the gradient magnitude, by SimpleITK, both in float32."""

import math
from functools import partial
from typing import Any

from radscore.features.filters.common import Array, Filtered, ImageTooThin, Source
from radscore.features.settings import ImageSettings
from radscore.preprocess.boxes import Box, grown
from radscore.volume import Grid, Volume


def log_names(settings: ImageSettings) -> list[str]:
    return [f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D" for sigma in settings.sigma]


def log_images(source: Source, settings: ImageSettings) -> list[Filtered]:
    return [partial(_laplacian, source, sigma) for sigma in settings.sigma]


def _laplacian(source: Source, sigma: float) -> Array:
    import SimpleITK as sitk

    grid = source.image.grid
    for size, spacing in list(zip(grid.size, grid.spacing, strict=True))[: 3 - source.planar]:
        needed = max(4, math.ceil(sigma / spacing) + 1)
        if size < needed:
            raise ImageTooThin(
                f"LoG with sigma {sigma:g} mm needs {needed} voxels along an axis on which the "
                f"image has {size}."
            )
    laplacian = sitk.LaplacianRecursiveGaussianImageFilter()
    laplacian.SetSigma(sigma)
    laplacian.SetNormalizeAcrossScale(True)
    # The filter is recursive, so any cropping would move its values.
    return _apply(laplacian, source, tuple(slice(0, size) for size in grid.shape))


def gradient_images(source: Source, settings: ImageSettings) -> list[Filtered]:
    def magnitude() -> Array:
        import SimpleITK as sitk

        gradient = sitk.GradientMagnitudeImageFilter()
        gradient.SetUseImageSpacing(settings.gradient_use_spacing)
        return _apply(gradient, source, grown(source.region.box, 1, source.image.grid.shape))

    return [magnitude]


def _apply(itk_filter: Any, source: Source, window: Box) -> Array:
    import SimpleITK as sitk

    part = source.image.array[window]
    image = Volume(part, Grid(part.shape[::-1], source.image.grid.spacing)).to_sitk()
    result = itk_filter.Execute(image[:, :, 0] if source.planar else image)
    box = tuple(
        slice(inner.start - outer.start, inner.stop - outer.start)
        for inner, outer in zip(source.region.box, window, strict=True)
    )
    values: Array = sitk.GetArrayViewFromImage(result).reshape(part.shape)[box][
        source.region.inside
    ]
    return values
