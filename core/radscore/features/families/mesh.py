"""The surface of a mask by marching cubes: its area, its volume and its diameters.

A cube's code has bit 4z + 2y + x set where that corner is inside. Vertices lie halfway along
edges, so their coordinates are whole numbers when doubled.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask
from radscore.runtime.jit import kernel

Point = tuple[int, ...]
Triangle = tuple[Point, Point, Point]
Integers = NDArray[np.int64]
Ends = NDArray[np.int32]

# From here on, finding the convex hull costs less than comparing all pairs.
_MANY_POINTS = 10_000

# A bent outline can be cut into triangles in several ways, and the area depends on which. These
# are the codes for which a later way, by its rank in _triangulations, gives pyradiomics' results.
_LATER_CUTS = {
    1: (11, 14, 30, 49, 57),
    2: (29, 31, 39, 58, 59, 139, 140, 141, 156, 162, 163, 166, 174, 177, 184),
    3: (35, 47, 55, 138, 154, 176, 180, 186),
    7: (159, 183, 190),
    13: (173,),
    20: (155, 181),
    23: (157,),
    28: (188,),
    41: (61, 62, 167),
}
# With this corner inside, a cube takes the surface of its complement. That can leave holes, so
# the volume depends slightly on the origin: the corner of the box with a border of one voxel.
_DECIDING_CORNER = 1 << 6


def area_and_volume(bordered: Mask, spacing: Floats) -> tuple[float, float]:
    """For a mask in its bounding box with an empty border of one voxel."""
    totals = np.zeros((256, 4), np.int64)
    _count_cubes(bordered.view(np.uint8), totals)
    codes, normals, determinants = _triangles()
    count, places = totals[codes, 0], totals[codes, 1:]
    voxel = math.prod(spacing)
    area = (count * np.linalg.norm(normals * (voxel / spacing), axis=1)).sum() / 8
    volume = (count * determinants).sum() + 2 * (places * normals).sum()
    return float(area), float(volume) * voxel / 48


@cache
def _triangles() -> tuple[Integers, Integers, Integers]:
    """Each triangle's cube code, outward normal, and determinant of its doubled corners."""
    ranks = {code: rank for rank, codes in _LATER_CUTS.items() for code in codes}
    codes, triangles = [], []
    for code in range(1, 256):
        if not code & _DECIDING_CORNER:
            ways = itertools.product(*map(_triangulations, _outlines(code)))
            for a, b, c in itertools.chain(*next(itertools.islice(ways, ranks.get(code, 0), None))):
                codes += [code, 255 - code]
                triangles += [(a, c, b), (a, b, c)]
    first, second, third = np.array(triangles).swapaxes(0, 1)
    normals = np.cross(second - first, third - first)
    return np.array(codes), normals, (normals * first).sum(axis=1)


@cache
def _faces() -> list[list[tuple[int, Point]]]:
    """Round each face in the same sense: a corner's bit, and the middle of the edge after it."""
    faces: list[list[tuple[int, Point]]] = []
    for axis, side in itertools.product(range(3), (0, 1)):
        ring = [
            (side, u, v)[-axis:] + (side, u, v)[:-axis] for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))
        ]
        ring = ring[::-1] if side else ring
        faces.append(
            [
                (1 << (4 * z + 2 * y + x), (z + after[0], y + after[1], x + after[2]))
                for (z, y, x), after in zip(ring, ring[1:] + ring[:1], strict=True)
            ]
        )
    return faces


def _outlines(code: int) -> Iterator[list[Point]]:
    """The closed paths over the cube's faces that fence in each group of inside corners."""
    following = {}
    for face in _faces():
        for k in range(-4, 0):
            if not code & face[k][0] and code & face[k + 1][0]:
                last = next(n for n in range(k + 1, k + 4) if not code & face[n + 1][0])
                following[face[k][1]] = face[last][1]
    while following:
        outline = [min(following)]
        while (point := following.pop(outline[-1])) != outline[0]:
            outline.append(point)
        yield outline


def _triangulations(outline: list[Point]) -> list[list[Triangle]]:
    if len(outline) < 3:
        return [[]]
    return [
        [*before, (outline[0], outline[apex], outline[-1]), *after]
        for apex in range(1, len(outline) - 1)
        for before in _triangulations(outline[: apex + 1])
        for after in _triangulations(outline[apex:])
    ]


@kernel
def _count_cubes(mask: NDArray[np.uint8], totals: Integers) -> None:
    """By code: the number of cubes, and the sums of their z, y and x."""
    codes = np.zeros(mask.shape[2] - 1, np.uint8)
    for z in range(mask.shape[0] - 1):
        for y in range(mask.shape[1] - 1):
            a, b, c, d = mask[z, y], mask[z, y + 1], mask[z + 1, y], mask[z + 1, y + 1]
            for x in range(len(codes)):
                codes[x] = (a[x] + 4 * b[x] + 16 * c[x] + 64 * d[x]) + 2 * (
                    a[x + 1] + 4 * b[x + 1] + 16 * c[x + 1] + 64 * d[x + 1]
                )
            for x in range(len(codes)):
                code = codes[x]
                if 0 < code < 255:
                    totals[code, 0] += 1
                    totals[code, 1] += z
                    totals[code, 2] += y
                    totals[code, 3] += x


def diameters(bordered: Mask, spacing: Floats) -> list[float]:
    """The longest distance between two vertices: at one z, at one y, at one x, and overall."""
    # Only the outermost vertices on a line can end a diameter of a plane that holds the line.
    ends = [np.zeros((*np.delete(bordered.shape, axis) * 2, 2), np.int32) for axis in range(3)]
    _find_ends(bordered.view(np.uint8), ends[0], ends[1], ends[2])

    def outermost(doubled: Integers, axis: int) -> Integers:
        first, last = ends[axis][tuple(np.delete(doubled, axis, 0))].T
        return doubled.compress((doubled[axis] == first) | (doubled[axis] == last), axis=1)

    result = []
    for axis, (along, across) in enumerate(((2, 1), (0, 2), (1, 0))):
        u, v, end = np.nonzero(ends[along])
        doubled = outermost(np.insert([u, v], along, ends[along][u, v, end], 0), across)
        doubled = doubled.take(doubled[axis].argsort(), axis=1)
        result.append(_farthest(doubled * (spacing[:, None] / 2), doubled[axis]))
    points = outermost(doubled, 2) * (spacing[:, None] / 2)
    if points.shape[1] > _MANY_POINTS:
        from scipy.spatial import ConvexHull

        points = points.take(ConvexHull(points.T).vertices, axis=1)
    return [*result, _farthest(points, np.zeros(points.shape[1], np.int64))]


@kernel
def _find_ends(mask: NDArray[np.uint8], along_z: Ends, along_y: Ends, along_x: Ends) -> None:
    """The first and last vertex on every line along each axis, doubled; 0 where it has none."""
    for z in range(mask.shape[0] - 1):
        for y in range(mask.shape[1] - 1):
            row, behind, below = mask[z, y], mask[z + 1, y], mask[z, y + 1]
            for x in range(len(row) - 1):
                crossed = (
                    (row[x] ^ behind[x]) | (row[x] ^ below[x]) << 1 | (row[x] ^ row[x + 1]) << 2
                )
                for axis in range(3 if crossed else 0):
                    if crossed >> axis & 1:
                        a, b, c = 2 * z + (axis == 0), 2 * y + (axis == 1), 2 * x + (axis == 2)
                        # On any one line, vertices come in ascending order.
                        along_z[b, c, 0], along_z[b, c, 1] = along_z[b, c, 0] or a, a
                        along_y[a, c, 0], along_y[a, c, 1] = along_y[a, c, 0] or b, b
                        along_x[a, b, 0], along_x[a, b, 1] = along_x[a, b, 0] or c, c


@kernel
def _farthest(points: Floats, groups: Integers) -> float:
    """The longest distance within a group; the points are columns, sorted by group."""
    longest = np.zeros(len(groups))
    start = 0
    for i in range(len(groups)):
        if groups[i] != groups[start]:
            start = i
        zs, ys, xs, best = (
            points[0, start:i],
            points[1, start:i],
            points[2, start:i],
            longest[start:i],
        )
        z, y, x = points[0, i], points[1, i], points[2, i]
        for j in range(len(best)):
            square = (
                (zs[j] - z) * (zs[j] - z) + (ys[j] - y) * (ys[j] - y) + (xs[j] - x) * (xs[j] - x)
            )
            best[j] = square if square > best[j] else best[j]
    result = 0.0
    for square in longest:
        result = max(result, square)
    return math.sqrt(result)
