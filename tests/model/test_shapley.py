import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radscore.model.shapley import shapley_values


def tangled(x):
    return (
        np.tanh(x[:, 0] * x[:, 1] * x[:, 2]) + np.maximum(x[:, 3], x[:, 0]) + x.sum(axis=1) ** 2 / 9
    )


def test_exact_values_are_those_of_the_shap_library():
    import shap

    rows = np.random.default_rng(0).normal(size=(9, 5))
    theirs = shap.KernelExplainer(tangled, rows[1:]).shap_values(rows[0], l1_reg=0, silent=True)
    assert shapley_values(tangled, rows[0], rows[1:]) == pytest.approx(theirs, abs=1e-9)


def test_sampled_values_are_near_the_exact_ones():
    rows = np.random.default_rng(1).normal(size=(9, 13))
    exact = shapley_values(tangled, rows[0], rows[1:], budget=10**6)
    sampled = shapley_values(tangled, rows[0], rows[1:])
    assert 0 < np.abs(sampled - exact).max() < 0.02


@settings(max_examples=20)
@given(seed=st.integers(0, 999), columns=st.integers(4, 40))
def test_values_add_up_and_an_idle_player_gets_nothing(seed, columns):
    rows = np.random.default_rng(seed).normal(size=(4, columns + 1))
    players = np.maximum(np.arange(columns + 1) - 1, 0)
    values = shapley_values(lambda x: tangled(x[:, :-1]), rows[0], rows[1:], players)
    outputs = tangled(rows[:, :-1])
    assert values.sum() == pytest.approx(outputs[0] - outputs[1:].mean())
    assert (len(values), values[-1]) == (columns, 0)
