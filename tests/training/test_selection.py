import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import spearmanr

from radscore.errors import Refusal
from radscore_training.fitting.folds import fold_numbers
from radscore_training.fitting.lasso import fit_lasso
from radscore_training.fitting.scorers import Scaler
from radscore_training.fitting.selection import Pool
from radscore_training.fitting.signature import calibrate
from radscore_training.settings import Training

OUTCOMES = np.arange(100) % 2.0


def noise(columns, seed=0):
    return np.random.default_rng(seed).normal(size=(100, columns))


def choose(step, x, repeats=None):
    selector = Training.from_data({"selection": [step]}, "test").selection[0]
    return selector.choose(Pool(x, OUTCOMES, np.arange(100), repeats or {}, 0))


def test_icc_must_hold_within_and_between_readers():
    x = noise(3)
    same, other = x + noise(3, 1) * [0.1, 3, 0.1], x + noise(3, 2) * [0.1, 0.1, 3]
    same[20:] = other[:70] = np.nan
    choice = choose({"step": "icc", "above": 0.8}, x, {"same_reader": same, "other_reader": other})
    assert choice.kept.tolist() == [0]


def test_icc_without_repeats_keeps_all_and_says_so():
    choice = choose({"step": "icc", "above": 0.8}, noise(3))
    assert len(choice.kept) == 3
    assert "no repeat readings" in choice.note


def test_variance_is_taken_before_standardising():
    assert choose({"step": "variance", "above": 0.8}, noise(3) * [0.1, 5, 0.5]).kept.tolist() == [1]


@pytest.mark.parametrize(
    "step",
    [
        {"step": "anova", "p_below": 0.001},
        {"step": "anova", "p_below": 0.9, "at_most": 2},
        {"step": "mann-whitney", "p_below": 0.001},
        {"step": "mrmr", "keep": 2},
        {"step": "lasso", "penalty": "1se"},
        {"step": "stepwise"},
    ],
    ids=str,
)
def test_selector_finds_the_planted_features(step):
    x = noise(5)
    x[:, [1, 3]] += 1.3 * OUTCOMES[:, None]
    assert choose(step, x).kept.tolist() == [1, 3]


def test_mrmr_prefers_a_weaker_feature_to_a_twin():
    x = noise(4)
    x[:, 0] += 2 * OUTCOMES
    x[:, 1] = x[:, 0] + x[:, 1] / 20
    x[:, 2] += OUTCOMES
    assert choose({"step": "mrmr", "keep": 2}, x).kept[1] == 2


def test_spearman_leaves_no_alike_pair_and_drops_nothing_else():
    x = noise(700) / 3 + np.tile(noise(70, 1), 10)
    kept = choose({"step": "spearman", "above": 0.9}, x).kept
    alike = np.abs(spearmanr(x).statistic) > 0.9
    assert 70 < len(kept) < 600
    assert alike[np.ix_(kept, kept)].sum() == len(kept)
    assert alike[:, kept].any(axis=1).all()


@pytest.mark.parametrize(
    "step", [{"step": "anova", "p_below": 1e-9}, {"step": "lasso", "penalty": "1se"}]
)
def test_a_step_that_finds_nothing_keeps_one_feature_and_says_so(step):
    # Each row comes once in each class, all but unchanged.
    choice = choose(step, np.repeat(noise(8)[:50], 2, axis=0) + noise(8, 1) / 100)
    assert len(choice.kept) == 1
    assert choice.note


@settings(max_examples=25)
@given(seed=st.integers(0, 999), columns=st.integers(1, 150), signal=st.floats(0, 6))
def test_lasso_meets_its_optimality_conditions(seed, columns, signal):
    x = noise(columns, seed) + noise(1, seed + 1) + signal * OUTCOMES[:, None]
    x = Scaler.fit(x).apply(x)
    lasso = fit_lasso(x, OUTCOMES, np.arange(100) % 3)
    residuals = OUTCOMES - expit(lasso.coefficients @ x.T + lasso.intercepts[:, None])
    pull, penalty = residuals @ x / 100, lasso.penalties[:, None]
    entered = lasso.coefficients != 0
    assert np.abs(residuals.mean(axis=1)).max() < 1e-4
    assert (np.abs(pull) < penalty + 1e-3).all()
    assert (np.abs(pull - np.sign(lasso.coefficients) * penalty)[entered] < 1e-3).all()


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=8), st.integers(2, 10))
def test_folds_never_part_a_patient_or_hold_out_a_whole_class(rows, count):
    rows = [*rows, (40, False), (41, False), (42, True), (43, True)]
    patients, outcomes = np.array(rows).T
    folds = fold_numbers(outcomes * 1.0, patients, count, 0)
    assert all(len(set(folds[patients == patient])) == 1 for patient in patients)
    assert all(set(outcomes[folds != fold]) == {0, 1} for fold in folds)


def test_calibration_recovers_the_line_and_never_inverts_it():
    random = np.random.default_rng(0)
    scores = random.normal(size=20_000)
    outcomes = (random.random(20_000) < expit(0.4 * scores - 1)) * 1.0
    line = calibrate(scores, outcomes)
    assert (line.intercept, line.slope) == pytest.approx((-1, 0.4), abs=0.05)
    assert calibrate(-scores, outcomes).slope > 0


@pytest.mark.parametrize(
    ("training", "message"),
    [
        ({"signature": {"classifiers": {"svn": {}}}}, "'svn' is none of the classifiers"),
        ({"signature": {"classifiers": {"svm": {"cost": 1}}}}, "cost: unknown setting"),
        ({"signature": {"classifiers": {"svm": {"c": [1, -1]}}}}, "greater than 0"),
        ({"signature": {"classifiers": {"svm": {"c": {"low": 1, "high": 2}}}}}, "bayesian"),
        ({"signature": {"classifiers": {"lasso": {}}}}, "last selection step"),
        ({"selection": [{"step": "boruta"}]}, "boruta"),
    ],
)
def test_a_slip_in_a_recipe_is_named(training, message):
    with pytest.raises(Refusal, match=message):
        Training.from_data(training, "recipe")
