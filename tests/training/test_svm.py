import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from radscore_training.fitting.classifiers import Svm
from radscore_training.fitting.linear_svm import fit_linear_svm


def cases(seed, rows, columns, coarse=False):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    y = (random.logistic(size=rows) < x[:, :3].sum(axis=1) - 1).astype(float)
    y[:2] = 0, 1
    return (x.round()[:, random.integers(0, columns, columns)] if coarse else x), y


def reference(x, y, c):
    return SVC(C=c, kernel="linear", class_weight="balanced", tol=1e-8, max_iter=200_000).fit(x, y)


@pytest.mark.parametrize("shape", [(200, 10), (30, 80)])
def test_it_is_scikit_learns(shape):
    x, y = cases(0, *shape)
    expected = reference(x, y, 0.3).decision_function(x)
    assert fit_linear_svm(x, y, 0.3).scores(x) == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Solver terminated")
@settings(max_examples=300)
@given(st.integers(0, 99), st.integers(2, 60), st.integers(1, 70), st.floats(-5, 5), st.booleans())
def test_libsvm_finds_no_lower_loss(seed, rows, columns, log_c, coarse):
    (x, y), c = cases(seed, rows, columns, coarse), 10**log_c
    svm, ours = reference(x, y, c), fit_linear_svm(x, y, c)

    def loss(weights, scores):
        hinge = np.maximum(1 - (2 * y - 1) * scores, 0)
        return weights @ weights / 2 + c * svm.class_weight_[y.astype(int)] @ hinge

    lowest = loss(svm.coef_[0], svm.decision_function(x))
    assert loss(ours.coefficients, ours.scores(x)) <= lowest * (1 + 1e-6)


def test_the_radial_machine_scores_new_cases_as_scikit_learn_does():
    (x, y), (new, _) = cases(0, 120, 8), cases(1, 40, 8)
    expected = SVC(C=3, gamma=2 / 8, class_weight="balanced").fit(x, y).decision_function(new)
    assert Svm(c=3, gamma=2).fit(x, y, 0).scores(new) == pytest.approx(expected, abs=1e-12)
