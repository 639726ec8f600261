"""Stepwise selection of logistic terms by Akaike's information criterion."""

from collections.abc import Collection
from functools import cache
from typing import Literal

from numpy.typing import ArrayLike

from radscore.arrays import Floats
from radscore_training.statistics.logistic import LogisticFit, Terms, fit_logistic, one_per_column


def stepwise_aic(
    x: Floats,
    y: ArrayLike,
    terms: Terms | None = None,
    direction: Literal["backward", "both", "forward"] = "backward",
    keep: Collection[int] = (),
) -> list[int]:
    """The indices of the terms that stay. A term is a list of columns, which move together.

    "backward" and "both" start from all terms, and "forward" from those in `keep`, which never
    leave. The model that results may be separated: its fit says so.
    """
    groups = one_per_column(x) if terms is None else terms
    everything = frozenset(range(len(groups)))

    @cache
    def fit(chosen: frozenset[int]) -> LogisticFit:
        return fit_logistic(x[:, [i for term in sorted(chosen) for i in groups[term]]], y)

    chosen = frozenset(keep) if direction == "forward" else everything
    while True:
        free = [] if direction == "forward" else sorted(chosen.difference(keep))
        drops = [chosen - {term} for term in free]
        if redundant := [drop for drop in drops if fit(drop).rank == fit(chosen).rank]:
            chosen = redundant[-1]
            continue
        absent = [] if direction == "backward" else sorted(everything - chosen)
        moves = drops + [chosen | {term} for term in absent]
        # Rounded, so that equally good models are told apart by their order and not by noise.
        best = min([chosen, *moves], key=lambda move: round(fit(move).aic, 7))
        if best == chosen:
            return sorted(chosen)
        chosen = best
