"""Features of the grey-level size-zone matrix (glszm)."""

from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import NDArray

from radscore.features.families.emphasis import describe
from radscore.features.region import Indices, Levels, Sample, directions
from radscore.runtime.jit import kernel

# In the order of emphasis.describe.
NAMES = (
    "SmallAreaEmphasis",
    "LargeAreaEmphasis",
    "LowGrayLevelZoneEmphasis",
    "HighGrayLevelZoneEmphasis",
    "SmallAreaLowGrayLevelEmphasis",
    "SmallAreaHighGrayLevelEmphasis",
    "LargeAreaLowGrayLevelEmphasis",
    "LargeAreaHighGrayLevelEmphasis",
    "GrayLevelNonUniformity",
    "GrayLevelNonUniformityNormalized",
    "SizeZoneNonUniformity",
    "SizeZoneNonUniformityNormalized",
    "GrayLevelVariance",
    "ZoneVariance",
    "ZoneEntropy",
    "ZonePercentage",
)
_BLOCK = 4096


def features(sample: Sample, wanted: Collection[str]) -> dict[str, float]:
    levels, region = sample.levels(), sample.region
    flat_axis = sample.settings.flat_axis
    offsets = region.offsets(directions((1,), flat_axis))
    zone_at = np.empty(len(levels.volume), np.uint32)
    zones = np.empty((3, len(region.at)), np.uint32)
    count = _label(levels.volume, region.at, offsets, _joins(flat_axis), zone_at, zones)
    return dict(zip(NAMES, _describe(zones, count, len(levels.counts)), strict=True))


@cache
def _joins(flat_axis: int | None) -> NDArray[np.uint16]:
    """For each set of earlier neighbours, as bits: its first, and those left to join after it.

    Neighbours that touch each other are in one zone already, so most voxels need one join.
    """
    moves = directions((1,), flat_axis)
    bits = 1 << np.arange(len(moves))
    touching = (abs(moves[:, None] - moves).max(axis=2) <= 1) @ bits
    reach = np.zeros(1, np.intp)
    for neighbours in touching:
        reach = np.concatenate((reach, reach | neighbours))
    sets = np.arange(len(reach))
    lowest = joined = sets & -sets
    for _ in moves:
        joined = reach[joined] & sets
    return np.stack((np.bitwise_count(lowest - 1), sets & ~joined), axis=1).astype(np.uint16)


@kernel
def _label(
    volume: Levels,
    at: Indices,
    offsets: Indices,
    joins: NDArray[np.uint16],
    zone_at: Indices,
    zones: Indices,
) -> int:
    """Union-find in one pass. Fills each zone's parent, size and level; returns their number."""
    parent, size, level = zones[0], zones[1], zones[2]
    alike = np.zeros(_BLOCK, np.uint16)
    count = k = 0
    while k < len(at):
        start = at[k]
        block = volume[start : min(start + _BLOCK, at[-1] + 1)]
        for x in range(len(block)):
            alike[x] = 0
        for direction in range(len(offsets)):
            behind, bit = volume[start - offsets[direction] :], np.uint16(1 << direction)
            for x in range(len(block)):
                alike[x] |= bit if block[x] == behind[x] else np.uint16(0)
        while k < len(at) and at[k] < start + len(block):
            here = at[k]
            pending = alike[here - start]
            if pending == 0:
                zone = np.uint32(count)
                parent[zone], size[zone], level[zone] = zone, 0, volume[here]
                count += 1
            else:
                zone = parent[zone_at[here - offsets[joins[pending, 0]]]]
                pending = joins[pending, 1]
                while pending:
                    other = parent[zone_at[here - offsets[joins[pending, 0]]]]
                    pending = joins[pending, 1]
                    if other != zone:
                        zone, other = _root(parent, zone), _root(parent, other)
                        zone, other = min(zone, other), max(zone, other)
                        parent[other] = zone
            zone_at[here] = zone
            size[zone] += 1
            k += 1
    return count


@kernel
def _root(parent: Indices, zone: np.uint32) -> np.uint32:
    while parent[zone] != zone:
        parent[zone] = parent[parent[zone]]
        zone = parent[zone]
    return zone


@kernel
def _describe(zones: Indices, count: int, levels: int) -> tuple[float, ...]:
    """The features, from a matrix with a column for each size that occurs."""
    parent, size, level = zones[0], zones[1], zones[2]
    largest = 0
    # A parent always comes before its children.
    for zone in range(count - 1, -1, -1):
        largest = max(largest, size[zone])
        if parent[zone] != zone:
            size[parent[zone]] += size[zone]
            size[zone] = 0
    column_of = np.zeros(largest + 1, np.uint16)
    for zone in range(count):
        column_of[size[zone]] = 1
    sizes = np.zeros(count + 1)
    columns = 0
    for length in range(1, largest + 1):
        if column_of[length]:
            column_of[length], sizes[columns] = columns, length
            columns += 1
    matrix = np.zeros((levels, columns))
    for zone in range(count):
        if size[zone]:
            matrix[level[zone], column_of[size[zone]]] += 1
    return describe(matrix, sizes[:columns])
