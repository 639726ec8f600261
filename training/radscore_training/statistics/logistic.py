"""Logistic regression by Newton's method, small and quick enough to run inside every fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit

from radscore.arrays import Floats, Mask
from radscore.model.estimate import Difference, Estimate, wald

Terms = Sequence[Sequence[int]]
_MAX_STEPS = 200


@dataclass(frozen=True)
class LogisticFit:
    intercept: float
    coefficients: Floats
    # Of the intercept, then the coefficients. NaN for what could not be estimated.
    covariance: Floats
    deviance: float
    # Columns that earlier ones determine. Their coefficients are zero.
    aliased: tuple[int, ...] = ()
    # Some combination of inputs splits the classes, so that no finite estimate exists.
    separated: bool = False
    penalty: str = ""

    @property
    def rank(self) -> int:
        return 1 + len(self.coefficients) - len(self.aliased)

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.rank

    @property
    def p_values(self) -> Floats:
        return np.array([test.p for test in self.wald_tests()])

    def logits(self, x: ArrayLike) -> Floats:
        return self.intercept + _columns(x) @ self.coefficients

    def probabilities(self, x: ArrayLike) -> Floats:
        return np.asarray(expit(self.logits(x)))

    def wald_tests(self) -> list[Difference]:
        errors = np.sqrt(np.diag(self.covariance)[1:])
        return [wald(float(b), float(e)) for b, e in zip(self.coefficients, errors, strict=True)]

    def odds_ratios(self) -> list[Estimate]:
        logs = [test.estimate for test in self.wald_tests()]
        with np.errstate(over="ignore"):
            return [Estimate(*np.exp([log.value, log.low, log.high]).tolist()) for log in logs]

    def vif(self) -> Floats:
        """Variance inflation factors from the covariance of the coefficients, as R's rms has."""
        covariance = self.covariance[1:, 1:]
        known = np.isfinite(np.diag(covariance))
        errors = np.sqrt(np.diag(covariance)[known])
        factors = np.full(len(known), np.nan)
        correlation = covariance[np.ix_(known, known)] / np.outer(errors, errors)
        factors[known] = np.diag(np.linalg.inv(correlation))
        return factors


def fit_logistic(x: ArrayLike, y: ArrayLike, ridge: float = 0.0) -> LogisticFit:
    """Maximum likelihood with an intercept, which x does not hold.

    `ridge` adds that multiple of the squared standardised coefficients to the deviance.
    """
    return _fit(_columns(x), np.asarray(y, float), ridge, firth=False)


def fit_firth(x: ArrayLike, y: ArrayLike) -> LogisticFit:
    """Firth's penalised likelihood, whose estimates are finite even under separation."""
    return _fit(_columns(x), np.asarray(y, float), 0.0, firth=True)


def univariable_p(x: ArrayLike, y: ArrayLike, terms: Terms | None = None) -> Floats:
    """Each term on its own: Wald's test, or the likelihood ratio for a factor or if separated."""
    x = _columns(x)
    null = fit_logistic(x[:, :0], y)
    p_values = []
    for term in one_per_column(x) if terms is None else terms:
        fit = fit_logistic(x[:, list(term)], y)
        if fit.rank == 1:
            p_values.append(1.0)
        elif len(term) == 1 and not fit.separated:
            p_values.append(fit.p_values[0])
        else:
            p_values.append(chdtrc(fit.rank - 1, max(null.deviance - fit.deviance, 0)))
    return np.array(p_values)


def one_per_column(x: Floats) -> Terms:
    return [[column] for column in range(x.shape[1])]


def _columns(x: ArrayLike) -> Floats:
    x = np.asarray(x, float)
    return x[:, None] if x.ndim == 1 else x


def _fit(x: Floats, y: Floats, ridge: float, firth: bool) -> LogisticFit:
    if not (np.isfinite(x).all() and ((y == 0) | (y == 1)).all()):
        raise ValueError("Inputs must be finite, and outcomes 0 or 1.")
    means, scales = x.mean(axis=0), x.std(axis=0)
    kept = np.flatnonzero(scales > 1e-12 * abs(means))
    standard = (x[:, kept] - means[kept]) / scales[kept]
    if not ridge:
        independent = _independent(standard)
        kept, standard = kept[independent], standard[:, independent]
    design = np.column_stack([np.ones(len(y)), standard])
    beta, information, separated = _newton(design, y, ridge, firth)

    to_units = np.zeros((x.shape[1] + 1, len(beta)))
    to_units[0] = [1, *(-means[kept] / scales[kept])]
    to_units[kept + 1, np.arange(1, len(beta))] = 1 / scales[kept]
    aliased = sorted(set(range(x.shape[1])) - set(kept.tolist()))
    covariance = np.full((len(to_units),) * 2, np.nan)
    if not separated:
        covariance = to_units @ np.linalg.solve(information, to_units.T)
        for column in aliased:
            covariance[column + 1] = covariance[:, column + 1] = np.nan
    estimates = to_units @ beta
    return LogisticFit(
        intercept=float(estimates[0]),
        coefficients=estimates[1:],
        covariance=covariance,
        deviance=_deviance(design @ beta, 2 * y - 1),
        aliased=tuple(aliased),
        separated=separated,
        penalty="Firth" if firth else "ridge" if ridge else "",
    )


def _independent(standard: Floats) -> Mask:
    """Which columns add something to those before them, by eliminating on their correlations."""
    remaining = standard.T @ standard / len(standard)
    independent = np.zeros(len(remaining), bool)
    for column in range(len(remaining)):
        if (pivot := remaining[column, column]) > 1e-10:
            independent[column] = True
            remaining -= remaining[:, column, None] * (remaining[column] / pivot)
    return independent


def _deviance(logits: Floats, signs: Floats) -> float:
    return float(2 * np.logaddexp(0, -signs * logits).sum())


def _newton(design: Floats, y: Floats, ridge: float, firth: bool) -> tuple[Floats, Floats, bool]:
    """The estimates, their information matrix, and whether they run off to infinity."""
    signs = 2 * y - 1
    penalty = np.diag([0.0] + [ridge] * (design.shape[1] - 1))

    def assess(beta: Floats) -> tuple[float, Floats, Floats]:
        logits = design @ beta
        misses = expit(-signs * logits)
        information = design.T @ (design * (misses * (1 - misses))[:, None]) + penalty
        loss = _deviance(logits, signs) + float(beta @ penalty @ beta)
        if firth:
            loss -= float(np.linalg.slogdet(information)[1])
        return loss, misses, information

    beta = np.zeros(design.shape[1])
    beta[0] = math.log((y.sum() + 0.5) / (len(y) - y.sum() + 0.5))
    loss, misses, information = assess(beta)
    for _ in range(_MAX_STEPS):
        residuals, curvature = signs * misses, information
        try:
            if firth:
                weights = misses * (1 - misses)
                leverages = weights * (design.T * np.linalg.solve(information, design.T)).sum(0)
                residuals = residuals + leverages * signs * (misses - 0.5)
                curvature = information + design.T @ (design * (weights * leverages)[:, None])
            gradient = design.T @ residuals - penalty @ beta
            step = np.linalg.solve(curvature, gradient)
        except np.linalg.LinAlgError:
            return beta, information, True
        movement = abs(design @ step).max()
        if movement < 1e-8:
            return beta + step, information, False
        # Under separation the logits keep moving by about one a step, while nothing is gained.
        if gradient @ step < 1e-10 and movement > 0.5:
            return beta, information, True
        while not (trial := assess(beta + step))[0] <= loss + 1e-9:
            step /= 2
        beta = beta + step
        loss, misses, information = trial
    return beta, information, bool(movement > 1e-3)
