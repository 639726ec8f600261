"""Shapley values of any function of a row, against background rows."""

from collections.abc import Callable
from math import comb

import numpy as np
from numpy.typing import NDArray

from radscore.arrays import Floats, Mask

# How many rows the function may be asked about: enough for ten players to be exact.
BUDGET = 16_384
_CELLS_AT_ONCE = 1_000_000


def shapley_values(
    function: Callable[[Floats], Floats],
    row: Floats,
    background: Floats,
    players: NDArray[np.intp] | None = None,
    budget: int = BUDGET,
) -> Floats:
    """Each player's part in `function(row)` minus the mean of `function(background)`.

    `players` gives each column's player, so that a category's columns move together. The values
    always add up. They are exact if the budget covers every coalition, or if no more than two
    players interact; otherwise they are a repeatable estimate, from orders taken both ways.
    """
    players = np.arange(len(row)) if players is None else players
    count = int(players.max()) + 1

    def worth(coalitions: Mask, absent: Floats) -> Floats:
        pieces = np.array_split(coalitions, 1 + len(coalitions) * len(row) // _CELLS_AT_ONCE)
        return np.concatenate([function(np.where(c[:, players], row, absent)) for c in pieces])

    if 2**count * len(background) <= budget:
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
    rounds = max(1, budget // (2 * count * len(background)))
    gains_by_order = []
    for absent in np.repeat(background, rounds, axis=0):
        place = random.permutation(count)
        for order in (place, count - 1 - place):
            joined = order < np.arange(count + 1)[:, None]
            gains_by_order.append(np.diff(worth(joined, absent))[order])
    return np.asarray(np.mean(gains_by_order, axis=0))
