"""Every statistic against the answers that reference/record.R recorded."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from radscore.model import roc
from radscore.model.estimate import Z95, proportion
from radscore_training.statistics import baseline, calibration, univariate, usefulness
from radscore_training.statistics.logistic import fit_firth, fit_logistic, univariable_p
from radscore_training.statistics.nomogram import nomogram
from radscore_training.statistics.reliability import icc
from radscore_training.statistics.stepwise import stepwise_aic

REFERENCE = Path(__file__).parent / "reference"
R = json.loads((REFERENCE / "r.json").read_text())
X, Y, NEW, OLD = (np.array(R["data"][name], float) for name in ("x", "y", "new", "old"))
SCORES = {"new": NEW, "old": OLD, "inverted": -NEW}
SCORES["tied"] = np.array(R["hosmer_lemeshow_tied"]["risks"])
TERMS = [[0], [1], [2, 3], [4], [5], [6]]


def same(ours, theirs, tolerance=1e-9):
    assert_allclose(ours, np.array(theirs, float), rtol=tolerance, atol=1e-13)


@pytest.mark.parametrize("name", R["roc"])
def test_auc_interval_and_curve(name):
    expected = R["roc"][name]
    estimate = roc.auc_interval(Y, SCORES[name])
    same([estimate.low, estimate.value, estimate.high], expected["interval"])
    same(roc.auc(Y, SCORES[name]), expected["interval"][1])
    thresholds, sensitivities, specificities = roc.roc_curve(Y, SCORES[name])
    same(thresholds[1:-1], expected["thresholds"])
    same(sensitivities, expected["sensitivities"])
    same(specificities, expected["specificities"])


@pytest.mark.parametrize("name", R["youden"])
def test_youden(name):
    same([roc.youden_threshold(Y, SCORES[name])], R["youden"][name])


def test_delong():
    test = roc.delong_test(Y, NEW, OLD)
    same(test.p, R["delong"]["p"])
    same([test.estimate.low, test.estimate.high], R["delong"]["interval"])


@pytest.mark.parametrize(("count", "total", "low", "high"), R["exact"])
def test_exact_intervals(count, total, low, high):
    estimate = proportion(count, total)
    same([estimate.low, estimate.high], [low, high])


def test_icc():
    readings = np.array(R["icc"]["readings"])
    same(icc(*readings[:2]), R["icc"]["two"])
    same(icc(*readings), R["icc"]["three"])


def test_logistic_regression():
    fit, expected = fit_logistic(X, Y), R["logistic"]
    same([fit.intercept, *fit.coefficients], expected["coefficients"])
    same(fit.aic, expected["aic"])
    same(fit.covariance, expected["covariance"], 1e-7)
    same(fit.p_values, expected["p"], 1e-7)
    same([[o.value, o.low, o.high] for o in fit.odds_ratios()], expected["odds"], 1e-7)
    same(fit.vif(), expected["vif"], 1e-7)
    same(univariable_p(X, Y, TERMS), R["univariable"], 1e-7)


def test_firth_under_separation():
    x = np.column_stack([X[:, 0], Y * X[:, 5]])
    assert fit_logistic(x, Y).separated
    fit = fit_firth(x, Y)
    same([fit.intercept, *fit.coefficients], R["firth"]["coefficients"], 1e-6)
    same(fit.covariance, R["firth"]["covariance"], 1e-6)


@pytest.mark.parametrize("case", R["stepwise"])
def test_stepwise_aic(case):
    x = np.array(case["x"])
    for direction in ("backward", "both", "forward"):
        assert stepwise_aic(x, case["y"], TERMS, direction) == case[direction]
    assert stepwise_aic(x, case["y"], TERMS, keep=[5]) == case["keeping_noise"]


@pytest.mark.parametrize(("name", "rows"), [("all", 160), ("first_30", 30)])
def test_feature_tests(name, rows):
    same(univariate.anova_p(X[:rows], Y[:rows]), R["features"][name]["anova"])
    same(univariate.mann_whitney_p(X[:rows], Y[:rows]), R["features"][name]["mann_whitney"])


def test_spearman():
    same(univariate.spearman(X), R["features"]["spearman"])


def test_baseline_numbers():
    groups = X[Y == 0, 6], X[Y == 1, 6]
    same(baseline.compare_numbers(*groups, normal=True).p, R["welch"])
    same(baseline.compare_numbers(*groups, normal=False).p, R["features"]["all"]["mann_whitney"][6])
    assert [baseline.looks_normal(X[:, i]) for i in (0, 1)] == [p > 0.05 for p in R["shapiro"]]


@pytest.mark.parametrize(
    ("index", "method"), list(enumerate(["Yates", "Chi-squared", "Fisher", "Fisher", "Fisher"]))
)
def test_baseline_counts(index, method):
    case = R["counts"][index]
    result = baseline.compare_counts(*case["table"])
    assert result.method == method
    same(result.p, case["fisher" if method == "Fisher" else "chi_squared"])


def test_fisher_on_many_levels_is_within_simulation_error():
    case = R["counts"][5]
    result = baseline.compare_counts(*case["table"])
    assert result.method == "Fisher, simulated"
    assert abs(result.p - case["fisher"]) < 4 * np.sqrt(case["fisher"] / 100_000)


@pytest.mark.parametrize("fitted", [True, False])
def test_hosmer_lemeshow(fitted):
    risks = fit_logistic(X, Y).probabilities(X) if fitted else SCORES["tied"]
    expected = R["hosmer_lemeshow" if fitted else "hosmer_lemeshow_tied"]
    test = calibration.hosmer_lemeshow(Y, risks, fitted=fitted)
    assert test.degrees == expected["degrees"]
    same([test.statistic, test.p], [expected["statistic"], expected["p"]])


def test_calibration_line_and_brier():
    intercept, slope = calibration.calibration_line(Y, NEW**1.5)
    expected = R["val_prob"]
    same([intercept.value, slope.value], [expected["Intercept"], expected["Slope"]], 1e-6)
    same(calibration.brier(Y, NEW**1.5), expected["Brier"])


@pytest.mark.parametrize("name", R["lowess"])
def test_lowess(name):
    same(calibration.smooth(Y, SCORES[name], np.sort(SCORES[name])), R["lowess"][name]["y"], 1e-6)


def test_bootstrap_calibration_on_the_same_samples():
    expected = R["calibrate"]
    curve = calibration.bootstrap_calibration(X[:, :4], Y, np.array(expected["samples"]))
    same(curve.predicted, expected["predicted"])
    same(curve.apparent, expected["apparent"], 1e-6)
    assert_allclose(curve.corrected, expected["corrected"], atol=1e-5)


def test_nomogram():
    fit, expected = fit_logistic(X[:, :4], Y), R["nomogram"]
    rad, volume, *stage = fit.coefficients
    marks = {name: np.array(values) for name, values in expected["marks"].items()}
    effects = [rad * marks["rad"], volume * marks["volume"], np.array([0, *stage])]
    chart = nomogram(fit.intercept, effects)
    same(np.concatenate(chart.points), np.concatenate(expected["points"]))
    # rms interpolates this scale on a grid.
    assert_allclose(chart.total_for(marks["risks"]), expected["totals"], atol=0.001)


def test_nri_and_idi():
    ours = {
        "continuous": usefulness.continuous_nri(Y, OLD, NEW),
        "categorical": usefulness.categorical_nri(Y, OLD, NEW, [0.3, 0.6]),
        "idi": usefulness.idi(Y, OLD, NEW),
    }
    for name, (value, error) in R["reclassification"].items():
        same([ours[name].estimate.value, ours[name].estimate.high], [value, value + Z95 * error])


def test_net_benefit():
    expected = json.loads((REFERENCE / "dcurves.json").read_text())
    thresholds = np.array(expected["thresholds"])
    assert np.isin(OLD, thresholds).any(), "some risks must lie on a threshold"
    for name, risks in {"old": OLD, "new": NEW, "all": np.ones(len(Y))}.items():
        same(usefulness.net_benefit(Y, risks, thresholds), expected[name])
