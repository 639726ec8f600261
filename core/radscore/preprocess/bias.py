"""N4 bias-field correction (Tustison et al., 2010), with ITK's default constants.

ITK fits each B-spline to scattered points. Voxels lie on a lattice, where the same fit splits into
one small product per axis, which is many times quicker and repeats exactly.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from radscore.arrays import Floats, Mask
from radscore.errors import Refusal
from radscore.preprocess.coarse import block_shape, coarse_copy, coarse_grid, foreground
from radscore.preprocess.resample import spline_weights
from radscore.volume import Volume

HISTOGRAM_BINS = 200
PADDED_BINS = 512
BLUR_FWHM = 0.15
WIENER_NOISE = 0.01
CONVERGED = 0.001
MIN_FIT_VOXELS = 100
# Between the brightest and the darkest tissue.
MAX_FIELD_RATIO = 100.0


def fit_log_field(image: Volume, fit_spacing_mm: float, iterations: Sequence[int]) -> Floats:
    """The logarithm of the bias field, on the coarse grid that it was fitted on."""
    coarse = coarse_copy(image, fit_spacing_mm)
    # N4 takes logarithms, so it must see positive values only.
    tissue = foreground(coarse) & (coarse.array > 0)
    if tissue.sum() < MIN_FIT_VOXELS:
        raise Refusal("The image shows too little tissue with positive values to correct bias.")
    field = n4(coarse.array, tissue, iterations)
    if not np.isfinite(field).all() or np.ptp(field[tissue]) > np.log(MAX_FIELD_RATIO):
        raise Refusal("Bias correction failed: the field that it found is not plausible.")
    # N4 leaves the field's level open. Centring it keeps the tissue's brightness.
    field -= field[tissue].mean()
    return field


def remove_field(image: Volume, log_field: Floats, fit_spacing_mm: float) -> Volume:
    """Divides by the field, which is smooth enough to be interpolated linearly."""
    blocks = block_shape(image.grid, coarse_grid(image.grid, fit_spacing_mm))
    interpolators = []
    for size, block, count in zip(image.grid.shape, blocks, log_field.shape, strict=True):
        positions = np.clip((np.arange(size) + 0.5) / block - 0.5, 0, count - 1)
        interpolators.append(_basis(positions, max(count - 1, 1), degree=1)[:, :count])
    gain = _along_axes(interpolators, np.exp(-log_field))
    gain *= image.array
    return Volume(gain, image.grid)


def n4(array: Floats, tissue: Mask, iterations: Sequence[int]) -> Floats:
    """The logarithm of the field. Each entry of `iterations` is a level with twice the knots."""
    inside = np.flatnonzero(tissue)
    corrected = np.log(array.take(inside))
    field = np.zeros(array.shape)
    residual = np.zeros(array.shape)
    for level, limit in enumerate(iterations):
        spans = 2**level
        bases = [_basis(np.linspace(0, spans, size), spans, degree=3) for size in array.shape]
        # Lee, Wolberg and Shin's approximation: each voxel proposes values for the control points
        # around it, and each control point takes their mean, weighted by the squared basis.
        proposals = [(b.power(3) / b.power(2).sum(axis=1)[:, None]).T.tocsr() for b in bases]
        weights = _along_axes([b.power(2).T for b in bases], tissue.astype(float))
        weights[weights == 0] = np.inf
        for _ in range(limit):
            if corrected.min() == corrected.max():
                return field
            residual.put(inside, corrected - _sharpened(corrected))
            update = _along_axes(bases, _along_axes(proposals, residual) / weights)
            field += update
            change = update.take(inside)
            corrected -= change
            gain = np.exp(-change)
            if gain.std(ddof=1) / gain.mean() <= CONVERGED:
                break
    return field


def _basis(positions: Floats, spans: int, degree: int) -> sparse.csr_array:
    """Each position's weights on the control points of a linear or cubic B-spline."""
    first = np.minimum(positions.astype(np.intp), spans - 1)
    past = positions - first
    weights = spline_weights(past) if degree == 3 else np.column_stack([1 - past, past])
    columns = first[:, None] + np.arange(degree + 1)
    starts = np.arange(len(positions) + 1) * (degree + 1)
    shape = len(positions), spans + degree
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=shape)


def _along_axes(matrices: Sequence[sparse.sparray], array: Floats) -> Floats:
    """Multiplies each axis by its matrix. Unlike BLAS, sparse products add up in a fixed order."""
    # The first axis needs no transposing, so it is done while the array is at its largest.
    grows = np.prod([matrix.shape[0] for matrix in matrices]) > array.size
    for axis in (2, 1, 0) if grows else (0, 1, 2):
        front = array.swapaxes(0, axis)
        product = matrices[axis] @ front.reshape(len(front), -1)
        array = product.reshape(-1, *front.shape[1:]).swapaxes(0, axis)
    return np.ascontiguousarray(array)


def _sharpened(values: Floats) -> Floats:
    """Each value's expected true one, if its histogram is the true one blurred by a Gaussian."""
    lowest = values.min()
    width = (values.max() - lowest) / (HISTOGRAM_BINS - 1)
    padding = (PADDED_BINS - HISTOGRAM_BINS) // 2
    position = (values - lowest) / width + padding
    below = position.astype(np.intp)
    share_above = position - below
    moved_up = np.bincount(below, share_above, PADDED_BINS)
    histogram = np.bincount(below, minlength=PADDED_BINS) - moved_up + np.roll(moved_up, 1)

    bins = np.arange(PADDED_BINS)
    sigma = BLUR_FWHM / width / np.sqrt(8 * np.log(2))
    gaussian = np.exp(-0.5 * (np.minimum(bins, PADDED_BINS - bins) / sigma) ** 2)
    blur = np.fft.rfft(gaussian / (sigma * np.sqrt(2 * np.pi))).real
    sharp = np.fft.irfft(np.fft.rfft(histogram) * blur / (blur**2 + WIENER_NOISE)).clip(min=0)

    centres = lowest + (bins - padding) * width
    total, count = np.fft.irfft(np.fft.rfft([centres * sharp, sharp]) * blur)
    expected: Floats = np.divide(total, count, out=np.zeros(PADDED_BINS), where=count != 0)
    return np.asarray(expected.take(below) + np.diff(expected).take(below) * share_above)
