"""The linear support vector machine of scikit-learn's SVC, by an interior-point method.

It takes about 25 steps at any cost C. libsvm's time grows with C and with the square of the cases,
and at a high C it stops short of the optimum.
"""

import numpy as np

from radscore.arrays import Floats
from radscore_training.fitting.scorers import Linear

MAX_STEPS = 100
TOLERANCE = 1e-8
# Each step aims at this share of the duality gap, and goes this far towards the nearest bound.
CENTRING, REACH = 0.1, 0.99


def fit_linear_svm(x: Floats, y: Floats, c: float) -> Linear:
    """Minimises |w|^2 / 2 plus C times the hinge losses, with both classes weighted equally."""
    costs = c / 2 / np.where(y == 1, y.mean(), 1 - y.mean())
    # The weights lie in the span of the rows, which is the smaller space if features are many.
    basis = np.linalg.qr(x.T)[0]
    signed = np.column_stack([x @ basis, np.ones(len(y))]) * (2 * y - 1)[:, None]
    penalty = np.append(np.ones(basis.shape[1]), 0)
    weights = np.zeros(len(penalty))
    # Each case's distance past the margin and its hinge loss, and the multiplier of each.
    state = np.array([np.ones(len(y)), np.ones(len(y)), costs / 2, costs / 2])
    for _ in range(MAX_STEPS):
        surplus, loss, alpha, beta = state
        gap = alpha @ surplus + beta @ loss
        misfit = signed @ weights + loss - surplus - 1
        if max(gap / (weights @ weights + costs @ loss), np.abs(misfit).max()) < TOLERANCE:
            break
        aim = CENTRING * gap / (2 * len(y))
        to_surplus, to_loss = aim / alpha - surplus, aim / beta - loss
        scale, pull = 1 / (surplus / alpha + loss / beta), to_surplus - to_loss - misfit
        curvature = np.diag(penalty) + (signed.T * scale) @ signed
        move = np.linalg.solve(curvature, (alpha + scale * pull) @ signed - penalty * weights)
        shift = scale * (pull - signed @ move)
        change = np.array(
            [to_surplus - surplus / alpha * shift, to_loss + loss / beta * shift, shift, -shift]
        )
        length = 1 / max(1, (-change / state).max() / REACH)
        weights, state = weights + length * move, state + length * change
    return Linear(basis @ weights[:-1], float(weights[-1]))
