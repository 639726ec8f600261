"""LASSO against glmnet and ComBat against sva, as reference/record.R recorded them."""

import json
from pathlib import Path

import numpy as np
import pytest

from radscore_training.fitting.combat import fit_combat
from radscore_training.fitting.lasso import fit_lasso
from radscore_training.fitting.scorers import Scaler

RECORDED = json.loads((Path(__file__).parent / "reference" / "r.json").read_text())


def recorded(name):
    return {key: np.array(value) for key, value in RECORDED[name].items()}


def in_own_units(lasso, place, scaler):
    slopes = lasso.coefficients[place] / scaler.deviations
    return np.array([lasso.intercepts[place] - slopes @ scaler.means, *slopes])


@pytest.mark.parametrize("name", ["tall", "wide"])
def test_lasso_path_and_cross_validation_are_glmnets(name):
    r = recorded(name)
    scaler = Scaler.fit(r["x"])
    lasso = fit_lasso(scaler.apply(r["x"]), r["y"] * 1.0, r["folds"], 1e-14, patience=100)
    steps = len(r["penalties"])
    assert lasso.penalties[:steps] == pytest.approx(r["penalties"], rel=1e-8)
    assert lasso.loss[:steps] == pytest.approx(r["loss"], rel=1e-4)
    assert lasso.loss_error[:steps] == pytest.approx(r["loss_error"], rel=1e-4)
    for rule in ("min", "1se"):
        found = in_own_units(lasso, lasso.choose(rule), scaler)
        assert found == pytest.approx(r[f"at_{rule}"], rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("name", ["tall", "wide"])
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_quick_default_picks_glmnets_penalty_and_features(name, rule):
    r = recorded(name)
    scaler = Scaler.fit(r["x"])
    lasso = fit_lasso(scaler.apply(r["x"]), r["y"] * 1.0, r["folds"])
    place = lasso.choose(rule)
    assert lasso.penalties[place] == pytest.approx(r[rule][0], rel=1e-8)
    assert np.array_equal(lasso.coefficients[place] != 0, r[f"at_{rule}"][1:] != 0)
    expected = r[f"at_{rule}"][1:] * scaler.deviations
    assert lasso.coefficients[place] == pytest.approx(expected, abs=5e-3)


def test_combat_is_svas():
    r = recorded("combat")
    scanners = r["scanner"].astype(str)
    combat = fit_combat(r["x"], scanners, ("1", "2", "3"))
    # sva stops iterating at a relative change of 1e-4.
    assert combat.apply(r["x"], scanners) == pytest.approx(r["harmonised"], rel=1e-4)
