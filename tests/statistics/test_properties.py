"""What must hold for any data, awkward data above all."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import expit

from radscore.model import roc
from radscore_training.statistics import calibration, univariate
from radscore_training.statistics.logistic import fit_firth, fit_logistic, univariable_p
from radscore_training.statistics.reliability import icc
from radscore_training.statistics.stepwise import stepwise_aic

seeds = st.integers(0, 2**32 - 1)


def cohort(seed, cases=40, columns=3, effect=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(cases, columns))
    y = (random.random(cases) < expit(effect * x[:, 0])).astype(float)
    y[:4] = [0, 0, 1, 1]
    return x, y


@given(seeds)
def test_auc_is_the_share_of_ordered_pairs(seed):
    x, y = cohort(seed)
    scores = x[:, 0].round()
    pairs = np.sign(scores[y == 1, None] - scores[y == 0])
    assert roc.auc(y, scores) == pytest.approx((pairs.mean() + 1) / 2)


@given(seeds)
def test_copying_a_patients_row_does_not_narrow_the_interval(seed):
    x, y = cohort(seed)
    once = roc.auc_interval(y, x[:, 0])
    thrice = roc.auc_interval(np.tile(y, 3), np.tile(x[:, 0], 3), [str(i) for i in range(40)] * 3)
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_clustered_intervals_cover_the_true_auc():
    random, covered = np.random.default_rng(0), 0
    patients = np.repeat(np.arange(80), 3)
    for _ in range(600):
        y = (random.normal(size=80)[patients] + random.normal(size=240) > 0).astype(float)
        scores = random.normal(size=80)[patients] + 0.3 * random.normal(size=240)
        estimate = roc.auc_interval(y, scores, patients.astype(str))
        covered += estimate.low < 0.5 < estimate.high
    assert 0.92 < covered / 600 < 0.98


@given(seeds)
def test_no_threshold_beats_youdens(seed):
    x, y = cohort(seed)
    scores = x[:, 0].round(1)

    def index(threshold):
        return (scores[y == 1] >= threshold).mean() + (scores[y == 0] < threshold).mean()

    assert index(roc.youden_threshold(y, scores)) >= max(map(index, np.unique(scores)[1:])) - 1e-12


def test_youden_separates_adjacent_floats():
    scores = [0.5, np.nextafter(0.5, 1)]
    assert scores[0] < roc.youden_threshold([0, 1], scores) <= scores[1]


def test_what_cannot_be_estimated_is_nan_or_an_error():
    assert np.isnan(roc.auc_interval([1, 1], [0.2, 0.4]).value)
    assert np.isnan(roc.auc_interval([1, 0, 0], [0.5, 0.4, 0.6]).low)
    assert roc.delong_test([0, 1, 0, 1], [1, 2, 3, 4], [2, 3, 4, 5]).p == 1
    with pytest.raises(ValueError, match="needs a score"):
        roc.auc([0, 1], [0.2, np.nan])
    with pytest.raises(ValueError, match="finite"):
        fit_logistic([0.2, np.nan], [0, 1])


@given(seeds, st.integers(8, 30), st.integers(1, 5), st.booleans())
def test_separation_is_what_a_linear_program_says(seed, cases, columns, discrete):
    x, y = cohort(seed, cases, columns, effect=3)
    x = (x > 0.5).astype(float) if discrete else x
    margins = (2 * y - 1)[:, None] * np.column_stack([np.ones(cases), x])
    best = linprog(-margins.sum(axis=0), A_ub=-margins, b_ub=np.zeros(cases), bounds=(-1, 1))
    assert fit_logistic(x, y).separated == (-best.fun > 1e-7)
    firth = fit_firth(x, y)
    assert not firth.separated
    assert np.isfinite(firth.coefficients).all()


def test_an_outlier_is_not_separation():
    x, y = cohort(0, 100)
    x[2, 0] = 1e5
    fit = fit_logistic(x, y)
    assert not fit.separated
    assert_allclose(
        fit.coefficients, fit_logistic(np.delete(x, 2, 0), np.delete(y, 2)).coefficients
    )


@given(seeds, st.integers(-12, 12))
def test_units_change_nothing(seed, power):
    x, y = cohort(seed, 80)
    rescaled = (x + 1000) * 10.0**power
    assert_allclose(fit_logistic(rescaled, y).p_values, fit_logistic(x, y).p_values, rtol=1e-6)
    assert_allclose(icc(rescaled[:40], rescaled[40:]), icc(x[:40], x[40:]), atol=1e-9)
    assert stepwise_aic(rescaled, y) == stepwise_aic(x, y)


def test_redundant_and_constant_columns():
    x, y = cohort(1)
    padded = np.column_stack([x[:, 0], np.full(40, 0.1), 3 * x[:, 0] + 1, x[:, 1:]])
    fit = fit_logistic(padded, y)
    assert fit.aliased == (1, 2)
    assert fit.aic == pytest.approx(fit_logistic(x, y).aic)
    assert_allclose(fit.vif()[[0, 3, 4]], fit_logistic(x, y).vif())
    for test in (univariable_p, univariate.anova_p, univariate.mann_whitney_p):
        assert test(padded, y)[1] == 1
    assert not univariate.spearman(padded)[1].any()


def test_a_perfect_marker_is_significant_though_wald_fails():
    _, y = cohort(2)
    assert univariable_p(y, y)[0] < 1e-9


def test_ridge_is_scikit_learns():
    from sklearn.linear_model import LogisticRegression

    x, y = cohort(3)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    expected = LogisticRegression(C=0.5, tol=1e-12, solver="newton-cholesky").fit(x, y)
    assert_allclose(fit_logistic(x, y, ridge=2).coefficients, expected.coef_[0], rtol=1e-7)


def test_icc_uses_the_cases_that_were_repeated():
    first, second = cohort(4)[0], cohort(4)[0] + cohort(5)[0] / 2
    first[:, 2] = second[:, 2] = 0.1
    second[20:], second[0, 1] = np.nan, np.nan
    values = icc(first, second)
    assert values[0] == pytest.approx(icc(first[:20], second[:20])[0])
    assert values[1] == pytest.approx(icc(first[1:20], second[1:20])[1])
    assert np.isnan(values[2])
    assert np.isnan(icc(first, np.full_like(first, np.nan))).all()


def test_bootstrap_samples_keep_patients_whole():
    for rows in calibration.resamples(6, 20, seed=0, patients=list("aabccc")):
        counts = np.bincount(rows, minlength=6)
        assert counts[0] == counts[1]
        assert counts[3] == counts[4] == counts[5]
        assert counts[[0, 2, 3]].sum() == 3
