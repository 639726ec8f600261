"""A logistic model as points to be added up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from radscore.arrays import Floats


@dataclass(frozen=True)
class Nomogram:
    # For each input, the points of each marked value. The strongest input spans 0 to 100.
    points: Sequence[Floats]
    points_per_logit: float
    logit_at_zero: float

    def total_for(self, probabilities: Floats) -> Floats:
        return np.asarray((logit(probabilities) - self.logit_at_zero) * self.points_per_logit)


def nomogram(intercept: float, effects: Sequence[Floats]) -> Nomogram:
    """`effects` holds, for each input, what each of its marked values adds to the logit."""
    scale = 100 / max(float(np.ptp(effect)) for effect in effects)
    return Nomogram(
        [(effect - effect.min()) * scale for effect in effects],
        scale,
        intercept + sum(float(effect.min()) for effect in effects),
    )
