"""The fusion formulas that the papers print, through clinical encoding and ONNX."""

import numpy as np
import pytest
from scipy.special import logit

from radscore.model.clinical import encode_clinical, parse_clinical
from radscore.model.graphs import Graphs
from radscore.model.recipe import load_recipe
from radscore_training.export.graphs import fusion_graph
from radscore_training.fitting.fusion import Fusion
from radscore_training.fitting.scorers import Linear, Scaler
from radscore_training.fitting.signature import Calibration
from radscore_training.formulas import fusion_log_odds
from radscore_training.settings import Training


def probability(recipe, intercept, weights, rad_score, clinical):
    inputs = load_recipe(recipe).clinical
    unscaled = Scaler(np.zeros(len(weights)), np.ones(len(weights)))
    scorer = Linear(np.array(weights), intercept)
    graph = fusion_graph(Fusion(inputs, unscaled, None, scorer, Calibration(), 0.5, []))
    row = np.column_stack(
        [[rad_score], encode_clinical(inputs, [parse_clinical(inputs, clinical)])]
    )
    return Graphs(graph, graph).fusion(row)[0]


@pytest.mark.parametrize(
    ("log_odds", "printed", "digits", "responds"),
    [(5.739, 0.9968, 4, True), (-4.037, 0.017, 3, False)],
)
def test_npc_examples(log_odds, printed, digits, responds):
    formula = Training.of(load_recipe("npc-node-response")).formulas["intra-peri"]
    rad_score = (log_odds + 2.8790 - 0.0590 * 30) / 1.0770
    published = fusion_log_odds(formula, np.array([rad_score]), {"node_volume": np.array([30.0])})
    assert published == pytest.approx([log_odds])
    found = probability("npc-node-response", -2.879, [1.077, 0.059], rad_score, {"node_volume": 30})
    assert round(found, digits) == printed
    assert (found >= formula.fusion_threshold) == responds


@pytest.mark.parametrize(
    ("differentiation", "stage", "rad_score", "score", "metastasis"),
    [
        ("poor", "I", 0.1, 0.72273, True),
        ("moderate", "IIB", 0.1, 0.25693, False),
        ("well", "III", 0.3, 1.33519, True),
    ],
)
def test_cervical_levels_count_from_zero(differentiation, stage, rad_score, score, metastasis):
    clinical = {"differentiation": differentiation, "FIGO stage": stage}
    weights = [7.7203, -2.1410, 1.6752]
    found = logit(probability("cervical-node-metastasis", -0.0493, weights, rad_score, clinical))
    assert found == pytest.approx(score)
    assert (found >= 0.662) == metastasis


def test_the_published_formulas_have_the_stated_terms():
    npc, gist = (Training.of(load_recipe(n)).formulas for n in ("npc-node-response", "gist-ki67"))
    assert {name: len(f.weights) for name, f in npc.items()} == {
        "intra": 4,
        "peri": 4,
        "intra-peri": 5,
    }
    assert (len(gist["rad-score"].weights), gist["rad-score"].intercept) == (12, -1.198)
