"""The maximal correlation coefficient of a co-occurrence matrix, by Lanczos iteration.

It is the second singular value of P / sqrt(px py). The first is 1, with the vector sqrt(px), so a
few dozen products with the matrix find it, where a full decomposition takes levels cubed.
"""

import math

import numpy as np

from radscore.arrays import Floats
from radscore.features.region import EPSILON
from radscore.runtime.jit import kernel, summing_kernel

_MAX_STEPS = 400
_SPARSE = 16
# Bounds the relative error, which in practice is near the square of this.
_RESIDUAL = 1e-9


def mean_correlation_as_rounded(matrices: Floats) -> float:
    """The mean over directions by Haralick's definition, for when one has a coefficient of zero.

    Rounding may then make its eigenvalue negative, and pyradiomics drops that direction.
    """
    px, py = sum(matrices.transpose(2, 0, 1)), sum(matrices.transpose(1, 0, 2))
    q = sum(
        column[:, :, None] * column[:, None, :] / (px * share[:, None] + EPSILON)[:, :, None]
        for column, share in zip(matrices.transpose(2, 0, 1), np.transpose(py), strict=True)
    )
    second = np.sort(np.linalg.eigvals(q))[:, -2]
    kept = second if np.iscomplexobj(second) else second[second >= 0]
    return float(np.sqrt(kept).real.mean()) if len(kept) else math.nan


@summing_kernel
def _dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for k in range(len(a)):
        result += a[k] * b[k]
    return result


@kernel
def _add(target: Floats, factor: float, other: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * other[k]


@kernel
def maximal_correlation(matrix: Floats, px: Floats, py: Floats) -> float:
    """Overwrites the normalised matrix, whose row and column sums are px and py."""
    size = len(px)
    steps = min(size - 1, _MAX_STEPS)
    basis = np.zeros((steps + 2, size))
    diagonal, beside, between = np.zeros(steps + 1), np.zeros(steps + 1), np.zeros(size)
    filled = 0
    for i in range(size):
        for j in range(size):
            if matrix[i, j] > 0:
                matrix[i, j] /= math.sqrt(px[i] * py[j] + EPSILON)
                filled += 1
        basis[0, i] = math.sqrt(px[i])
        # Any start will do that no pattern in a matrix can be orthogonal to.
        basis[1, i] = math.sin(1.0 + i * i)
    _orthonormalise(basis, np.intp(1))
    # With many levels most cells are empty, and a list of the others is quicker.
    listed = filled if filled * _SPARSE < size * size else 0
    rows, columns = np.zeros(listed, np.uint16), np.zeros(listed, np.uint16)
    cells = np.zeros(listed)
    k = 0
    for i in range(size if listed else 0):
        for j in range(size):
            if matrix[i, j] > 0:
                rows[k], columns[k], cells[k] = i, j, matrix[i, j]
                k += 1
    largest = 0.0
    for step in range(steps):
        vector, product = basis[step + 1], basis[step + 2]
        for j in range(size):
            between[j] = 0.0
        if listed:
            for k in range(listed):
                between[columns[k]] += cells[k] * vector[rows[k]]
            for k in range(listed):
                product[rows[k]] += cells[k] * between[columns[k]]
        else:
            for i in range(size):
                _add(between, vector[i], matrix[i])
            for i in range(size):
                product[i] = _dot(matrix[i], between)
        diagonal[step] = _dot(between, between)
        beside[step] = _orthonormalise(basis, step + 2)
        enough = _RESIDUAL * max(largest, diagonal[step]) + 1e-20
        if step % 4 == 3 or step == steps - 1 or not beside[step] > enough:
            largest, weight = _top_of_tridiagonal(diagonal[: step + 1], beside, largest)
            if not beside[step] * weight > enough:
                break
    return math.sqrt(largest)


@kernel
def _orthonormalise(basis: Floats, row: int | np.intp) -> float:
    """Makes a row a unit vector orthogonal to those above it; returns the length it had left."""
    vector = basis[row]
    # The second round removes what rounding left in the first.
    for _ in range(2):
        for other in range(row):
            _add(vector, -_dot(vector, basis[other]), basis[other])
    length = math.sqrt(_dot(vector, vector))
    for k in range(len(vector)):
        vector[k] /= length
    return length


@kernel
def _top_of_tridiagonal(diagonal: Floats, beside: Floats, low: float) -> tuple[float, float]:
    """The largest eigenvalue, from `low` to 1, and the last component of its unit eigenvector."""
    size = len(diagonal)
    high = 1.0
    while high - low > 1e-14 * high + 1e-20:
        middle = (low + high) / 2
        # Above every eigenvalue, and only there, all pivots are positive.
        pivot = middle - diagonal[0]
        for k in range(1, size):
            if pivot <= 0:
                break
            pivot = middle - diagonal[k] - beside[k - 1] * beside[k - 1] / pivot
        if pivot > 0:
            high = middle
        else:
            low = middle
    after, component, squares = 0.0, 1.0, 1.0
    for k in range(size - 1, 0, -1):
        before = ((low - diagonal[k]) * component - beside[k] * after) / beside[k - 1]
        after, component = component, before
        squares += component * component
    return low, 1 / math.sqrt(squares)
