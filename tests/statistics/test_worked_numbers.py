"""Numbers that the papers print, from the inputs that they print."""

import numpy as np
import pytest

from radscore.model.estimate import Z95
from radscore.model.roc import confusion
from radscore_training.statistics.baseline import compare_counts
from radscore_training.statistics.logistic import LogisticFit, fit_logistic
from radscore_training.statistics.nomogram import nomogram


def printed(intercept, *coefficients, error=1.0):
    covariance = np.eye(len(coefficients) + 1) * error**2
    return LogisticFit(intercept, np.array(coefficients), covariance, deviance=np.nan)


def test_npc_probabilities_and_threshold():
    fusion = printed(-2.8790, 0.0590, 1.0770)
    # The paper gives the two cases' logits alone: these are inputs that reach them.
    cases = [[20, 6.9062], [5, -1.3491]]
    assert fusion.logits(cases).round(3).tolist() == [5.739, -4.037]
    responder, other = fusion.probabilities(cases)
    assert (round(responder, 4), round(other, 3)) == (0.9968, 0.017)
    assert confusion([1, 0], [responder, other], 0.481).measures()["Accuracy"].value == 1


def test_cervical_sensitivity_and_specificity_count_the_cut_as_positive():
    outcomes = [1] * 22 + [0] * 64
    sums = [0.662] * 18 + [0.661] * 4 + [0.661] * 55 + [0.662] * 9
    measures = confusion(outcomes, sums, 0.662).measures()
    assert f"{measures['Sensitivity'].value:.1%}" == "81.8%"
    assert f"{measures['Specificity'].value:.1%}" == "85.9%"


def test_cervical_nomogram_adds_up_to_its_formula():
    levels, rad_scores = np.arange(3), np.array([-0.5, 0.1, 0.5])
    chart = nomogram(-0.0493, [-2.1410 * levels, 7.7203 * rad_scores, 1.6752 * levels])
    risk = printed(-0.0493, -2.1410, 7.7203, 1.6752).probabilities([[1, 0.1, 2]])
    total = chart.points[0][1] + chart.points[1][1] + chart.points[2][2]
    assert chart.total_for(risk) == pytest.approx([total])
    assert chart.points[0][2] == 0, "well differentiated tumours score least"


def test_cervical_chi_squared():
    test = compare_counts([15, 22 - 15], [23, 64 - 23])
    assert (test.method, round(test.p, 3)) == ("Yates", 0.017)


def test_odds_ratio_of_a_two_by_two_table_is_its_cross_product():
    exposed = [1] * 15 + [0] * 7 + [1] * 23 + [0] * 41
    (odds,) = fit_logistic(exposed, [1] * 22 + [0] * 64).odds_ratios()
    error = np.sqrt(1 / 15 + 1 / 7 + 1 / 23 + 1 / 41)
    assert odds.value == pytest.approx(15 * 41 / (7 * 23))
    assert odds.high == pytest.approx(odds.value * np.exp(Z95 * error))


@pytest.mark.parametrize(
    ("odds", "low", "high", "p"), [(3.715, 1.580, 8.737, 0.003), (2.836, 1.195, 6.729, 0.018)]
)
def test_hnscc_odds_ratios(odds, low, high, p):
    fit = printed(0, np.log(odds), error=np.log(high / odds) / Z95)
    assert round(fit.odds_ratios()[0].low, 3) == low
    assert round(fit.p_values[0], 3) == p
