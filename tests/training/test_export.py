"""Every classifier's ONNX graph equals the fitted model, and that model is the library's."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from radscore.errors import Refusal
from radscore.tables.read import read_table
from radscore_training.export.bundle import export_graphs
from radscore_training.fitting.classifiers import CLASSIFIERS, Knn, Svm, Xgboost
from radscore_training.fitting.scorers import Pair, Scaler, vote_log_odds
from radscore_training.graph import Graph
from support.made_up_tables import made_up_table, study_of, with_clinical, write_recipe

FITTED = {name: kind() for name, (kind, _) in CLASSIFIERS.items() if name != "lasso"}
FITTED["linear svm"] = Svm(kernel="linear")


def through_onnx(scorer, scaler, x):
    graph = Graph()
    file = graph.finish("test", score=scorer.graph(scaler.apply(graph.matrix("x", x.shape[1]))))
    onnx.checker.check_model(file, full_check=True)
    return onnxruntime.InferenceSession(file).run(None, {"x": np.ascontiguousarray(x)})[0]


@pytest.fixture(scope="module")
def glioma(real_data):
    """Thirteen raw features whose scales span eight orders of magnitude."""
    table = read_table(real_data("feature-tables") / "glioma-idh-with-clinical.csv")
    values = table.matrix(table.columns[9:])
    return values[:, np.isfinite(values).all(axis=0)][:, :52:4], table.outcomes("idh_mutant")


@pytest.mark.parametrize("name", FITTED)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_graph_equals_model_on_training_and_fresh_rows(name, glioma):
    x, y = glioma
    scaler = Scaler.fit(x[:130])
    scorer = FITTED[name].fit(scaler.apply(x[:130]), y[:130], 0)
    rows = np.vstack([x, x * 3, -x])
    fitted = scorer.scores(scaler.apply(rows))
    assert fitted[130:199].std() > 0.05
    assert through_onnx(scorer, scaler, rows) == pytest.approx(fitted, abs=1e-8, rel=1e-9)


@pytest.mark.parametrize("name", FITTED)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=4)
@given(seed=st.integers(0, 999), rows=st.integers(8, 50), columns=st.integers(1, 4))
def test_graph_equals_model_on_tiny_tables_full_of_ties(name, seed, rows, columns):
    x = np.random.default_rng(seed).integers(0, 3, (rows + 30, columns)) / 3
    x[:2, 0] = 0, 1
    scaler = Scaler.fit(x[:rows])
    scorer = FITTED[name].fit(scaler.apply(x[:rows]), np.arange(rows) % 2.0, seed)
    fitted = scorer.scores(scaler.apply(x))
    assert through_onnx(scorer, scaler, x) == pytest.approx(fitted, abs=1e-8, rel=1e-9)


def test_neighbours_are_scikit_learns(glioma):
    from sklearn.neighbors import KNeighborsClassifier

    x, y = Scaler.fit(glioma[0]).apply(glioma[0]), glioma[1]
    theirs = KNeighborsClassifier(7).fit(x[:130], y[:130]).predict_proba(x)[:, 1]
    assert Knn().fit(x[:130], y[:130], 0).scores(x) == pytest.approx(vote_log_odds(theirs))


def test_boosted_sum_is_xgboosts(glioma):
    from xgboost import XGBClassifier

    x, y = Scaler.fit(glioma[0]).apply(glioma[0]), glioma[1]
    theirs = XGBClassifier(
        max_depth=3, learning_rate=0.1, base_score=0.5, max_bin=64, n_jobs=1
    ).fit(x[:130], y[:130])
    ours = expit(Xgboost(subsample=1).fit(x[:130], y[:130], 0).scores(x))
    assert ours == pytest.approx(theirs.predict_proba(x)[:, 1], abs=1e-6)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "lasso"])
def test_each_classifier_exports_as_signature_and_as_fusion(name, tmp_path):
    search = {"classifiers": {name: {}}, "folds": 2}
    training = {
        "split": {"method": "random"},
        "selection": [{"step": "mrmr", "keep": 5}],
        "signature": search,
        "fusion": search,
        "any_clinical": True,
    }
    recipe = write_recipe(tmp_path / "recipe.yaml", training=training)
    study = study_of(recipe, with_clinical(made_up_table()), tmp_path)
    assert export_graphs(study.predictor, study.training.cases).fusion
    assert export_graphs(study.predictor, study.validated[0].cases).fusion


def test_export_fails_if_the_graph_is_slightly_off(tmp_path):
    study = study_of("auto", made_up_table(), tmp_path, split="random")
    signature = study.predictor.signature
    off = Pair(signature.scorer.scores, lambda x: signature.scorer.graph(x) + 2e-5)
    predictor = replace(study.predictor, signature=replace(signature, scorer=off))
    with pytest.raises(Refusal, match="differs from the fitted model"):
        export_graphs(predictor, study.training.cases)
