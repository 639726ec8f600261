"""The binomial LASSO path and its cross-validation, as R's glmnet defines them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from radscore.arrays import Floats
from radscore.runtime.jit import summing_kernel
from radscore_training.cases import Rows

PENALTIES = 100
# glmnet's own limits: on a probability in the deviance, and on the share of deviance explained.
SUREST = 1e-5
SATURATED = 0.999
# Smaller penalties only overfit further and cost the most, so the path ends once the held-out
# deviance is a standard error above its minimum, and that minimum is this many steps behind.
PATIENCE = 12


@dataclass(frozen=True)
class Lasso:
    penalties: Floats
    intercepts: Floats
    # Penalties by features.
    coefficients: Floats
    # Held-out deviance at each penalty, and its standard error.
    loss: Floats
    loss_error: Floats

    def choose(self, rule: Literal["min", "1se"]) -> int:
        """The place of glmnet's lambda.min or lambda.1se."""
        best = int(self.loss.argmin())
        if rule == "min":
            return best
        return int(np.argmax(self.loss <= self.loss[best] + self.loss_error[best]))


def fit_lasso(
    x: Floats, y: Floats, folds: Rows, tolerance: float = 1e-7, patience: int = PATIENCE
) -> Lasso:
    """Fits all rows and each fold's training rows together, down one sequence of penalties.

    The columns of `x` must be standardised. Each fold's own deviations scale its penalties, which
    is to standardise within the fold.
    """
    held_out = folds == np.unique(folds)[:, None]
    used = np.vstack([np.ones(len(y), bool), ~held_out])
    weights = used / used.sum(axis=1, keepdims=True)
    deviations = np.sqrt(np.maximum(weights @ x**2 - (weights @ x) ** 2, 0))
    deviations[deviations < 1e-6] = np.inf
    columns = np.ascontiguousarray(x.T)

    rates = np.clip(weights @ y, SUREST, 1 - SUREST)
    intercepts = np.log(rates / (1 - rates))
    logits = np.repeat(intercepts[:, None], len(y), axis=1)
    betas = np.zeros(deviations.shape)

    def pull() -> Floats:
        """The smallest penalty at which each coefficient would stay zero."""
        return np.asarray(np.abs((weights * (y - expit(logits))) @ x) / deviations)

    pulls = pull()
    largest = max(pulls[0].max(), 1e-9)
    penalties = largest * np.geomspace(1, 0.01 if len(y) < x.shape[1] else 1e-4, PENALTIES)
    null_deviance = _deviance(y, logits[0]).mean()
    sizes = held_out.sum(axis=1)
    path: list[tuple[float, Floats]] = []
    loss: list[float] = []
    errors: list[float] = []
    for penalty in penalties:
        # Only features near the penalty are tried; any other that should enter is then added.
        tried = (betas != 0) | (pulls > 0.95 * penalty)
        pending = np.ones(len(used), bool)
        while pending.any():
            for fit in np.flatnonzero(pending):
                intercepts[fit] += _descend(
                    columns,
                    y,
                    weights[fit],
                    penalty * (1 + 1e-12) * deviations[fit],
                    np.flatnonzero(tried[fit]),
                    betas[fit],
                    logits[fit],
                    tolerance,
                )
            pulls = pull()
            missed = ~tried & (pulls > penalty)
            tried |= missed
            pending = missed.any(axis=1)
        deviances = _deviance(y, logits)
        by_fold = (deviances[1:] * held_out).sum(axis=1) / sizes
        path.append((intercepts[0], betas[0].copy()))
        loss.append(by_fold @ sizes / len(y))
        errors.append(np.sqrt((by_fold - loss[-1]) ** 2 @ sizes / len(y) / (len(sizes) - 1)))
        best = int(np.argmin(loss))
        past_best = len(loss) - best > patience and loss[-1] > loss[best] + errors[best]
        if past_best or deviances[0].mean() < (1 - SATURATED) * null_deviance:
            break
    return Lasso(
        penalties=penalties[: len(path)],
        intercepts=np.array([intercept for intercept, _ in path]),
        coefficients=np.array([beta for _, beta in path]),
        loss=np.array(loss),
        loss_error=np.array(errors),
    )


def _deviance(y: Floats, logits: Floats) -> Floats:
    return np.asarray(-2 * np.log(np.clip(expit((2 * y - 1) * logits), SUREST, 1 - SUREST)))


@summing_kernel
def _descend(
    columns: Floats,
    y: Floats,
    weights: Floats,
    penalties: Floats,
    tried: NDArray[np.intp],
    beta: Floats,
    logits: Floats,
    tolerance: float,
) -> float:
    """Newton steps by coordinate descent on `beta` and `logits`. Gives the intercept's move."""
    rows = len(y)
    curvature, residual = np.empty(rows), np.empty(rows)
    means, spreads = np.empty(len(tried)), np.empty(len(tried))
    moved = 0.0
    for _ in range(50):
        total = gradient = 0.0
        for i in range(rows):
            p = 1 / (1 + np.exp(-logits[i]))
            curvature[i] = weights[i] * max(p * (1 - p), SUREST)
            residual[i] = weights[i] * (y[i] - p)
            total += curvature[i]
            gradient += residual[i]
        shift = gradient / total
        for i in range(rows):
            residual[i] -= shift * curvature[i]
        # Columns centred by the curvature leave the intercept at its optimum after every step.
        for k, j in enumerate(tried):
            first = second = 0.0
            for i in range(rows):
                first += curvature[i] * columns[j, i]
                second += curvature[i] * columns[j, i] ** 2
            means[k] = first / total
            spreads[k] = second - first * first / total
        steps = np.zeros(len(tried))
        for _ in range(2000):
            largest = 0.0
            for k, j in enumerate(tried):
                target = spreads[k] * beta[j]
                for i in range(rows):
                    target += residual[i] * columns[j, i]
                excess = abs(target) - penalties[j]
                step = (np.copysign(excess, target) / spreads[k] if excess > 0 else 0.0) - beta[j]
                if step != 0:
                    beta[j] += step
                    steps[k] += step
                    for i in range(rows):
                        residual[i] -= step * curvature[i] * (columns[j, i] - means[k])
                    largest = max(largest, spreads[k] * step * step)
            if largest < tolerance:
                break
        largest = total * shift * shift
        for k, j in enumerate(tried):
            if steps[k] != 0:
                shift -= steps[k] * means[k]
                largest = max(largest, spreads[k] * steps[k] ** 2)
                for i in range(rows):
                    logits[i] += steps[k] * columns[j, i]
        for i in range(rows):
            logits[i] += shift
        moved += shift
        if largest < tolerance:
            break
    return moved
