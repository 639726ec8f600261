"""What a model adds to another, and to a decision: NRI, IDI and net benefit."""

import math
from collections.abc import Sequence

import numpy as np

from radscore.arrays import Floats
from radscore.model.estimate import UNKNOWN, Difference, wald


def continuous_nri(outcomes: Floats, old: Floats, new: Floats) -> Difference:
    """Net reclassification improvement, counting any change of risk."""
    return _gain(outcomes, np.sign(new - old), lost_degrees=0)


def categorical_nri(
    outcomes: Floats, old: Floats, new: Floats, cuts: Sequence[float]
) -> Difference:
    """Counts moves between risk categories, each of which includes its lower cut."""
    before, after = (np.digitize(risk, cuts).astype(float) for risk in (old, new))
    return continuous_nri(outcomes, before, after)


def idi(outcomes: Floats, old: Floats, new: Floats) -> Difference:
    """Integrated discrimination improvement."""
    return _gain(outcomes, new - old, lost_degrees=1)


def net_benefit(outcomes: Floats, probabilities: Floats, thresholds: Floats) -> Floats:
    """Of treating cases at or above each threshold. Probabilities of 1 treat everyone."""
    treated = probabilities >= thresholds[:, None]
    helped, harmed = treated @ outcomes, treated @ (1 - outcomes)
    return (helped - harmed * thresholds / (1 - thresholds)) / len(outcomes)


def _gain(outcomes: Floats, changes: Floats, lost_degrees: int) -> Difference:
    classes = changes[outcomes == 1], changes[outcomes == 0]
    if min(map(len, classes)) < 2:
        return Difference(UNKNOWN, math.nan)
    variance = sum(part.var(ddof=lost_degrees) / len(part) for part in classes)
    return wald(float(classes[0].mean() - classes[1].mean()), math.sqrt(variance))
