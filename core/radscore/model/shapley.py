"""Shapley values of any function of a row, against background rows."""

from collections.abc import Callable
from math import comb

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_EXACT_PLAYERS = 10
# Larger games are sampled with about this many rows, and two orders for each background row.
SAMPLED_ROWS = 8192


def shapley_values(
    function: Callable[[Floats], Floats],
    row: Floats,
    background: Floats,
    players: NDArray[np.intp] | None = None,
) -> Floats:
    """Each player's part in `function(row)` minus the mean of `function(background)`.

    `players` gives each column's player, so that a category's columns move together. The values
    always add up. They are exact for few players, and for any function with no interaction of
    more than two; otherwise they are a repeatable estimate.
    """
    players = np.arange(len(row)) if players is None else players
    count = int(players.max()) + 1

    def worth(coalitions: NDArray[np.bool_], absent: Floats) -> Floats:
        return function(np.where(coalitions[:, players], row, absent))

    if count <= MAX_EXACT_PLAYERS:
        coalitions = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        worths = np.mean([worth(coalitions, absent) for absent in background], axis=0)
        weights = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
        values = np.empty(count)
        for player in range(count):
            without = np.flatnonzero(~coalitions[:, player])
            gains = worths[without | 1 << player] - worths[without]
            values[player] = weights[coalitions[without].sum(axis=1)] @ gains
        return values

    random = np.random.default_rng(0)
    rounds = max(1, SAMPLED_ROWS // (2 * count * len(background)))
    gains_by_order = []
    for absent in np.repeat(background, rounds, axis=0):
        place = random.permutation(count)
        for order in (place, count - 1 - place):
            joined = order < np.arange(count + 1)[:, None]
            gains_by_order.append(np.diff(worth(joined, absent))[order])
    return np.asarray(np.mean(gains_by_order, axis=0))
