"""Steps that change grey values. Their statistics cover the whole image, as pyradiomics' do.

Each takes any pixel type, and works in one float64 array, which it gives.
"""

import numpy as np

from radscore.arrays import Floats
from radscore.errors import Refusal
from radscore.volume import Volume

_FLAT = "The image is blank: it has no range of grey values to scale."


def smooth(image: Volume, sigma_mm: float) -> Volume:
    from scipy import ndimage

    sigmas = [sigma_mm / spacing for spacing in reversed(image.grid.spacing)]
    array = ndimage.gaussian_filter(image.array, sigmas, output=np.float64, mode="nearest")
    return Volume(array, image.grid)


def clip_and_scale(
    image: Volume, percentiles: tuple[float, float], scale_to: tuple[float, float]
) -> Volume:
    array = image.array.astype(np.float64, order="C")
    low, high = (_percentile(array.ravel(), percent) for percent in percentiles)
    if high <= low:
        raise Refusal(_FLAT)
    np.clip(image.array, low, high, out=array, dtype=np.float64)
    array -= low
    # Dividing first puts clipped voxels exactly on the range's end, which may be a bin's edge.
    array /= high - low
    array *= scale_to[1] - scale_to[0]
    array += scale_to[0]
    return Volume(array, image.grid)


def _percentile(values: Floats, percent: float) -> float:
    """NumPy's, but one rank at a time, which it selects with vector instructions. It reorders."""
    rank, past = divmod(percent / 100 * (len(values) - 1), 1)
    values.partition(below := int(rank))
    above = values[below + 1 :].min() if past else values[below]
    return float(np.quantile([values[below], above], past))


def z_score(image: Volume, scale: float) -> Volume:
    if image.array.min() == image.array.max():
        raise Refusal(_FLAT)
    array = image.array.astype(np.float64)
    array -= (mean := array.mean())
    deviation = np.sqrt(np.square(array, out=array).sum() / (array.size - 1))
    np.subtract(image.array, mean, out=array, dtype=np.float64)
    array *= scale / deviation
    return Volume(array, image.grid)
