import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from radscore.errors import Incomplete, Refusal
from radscore.model.bundle import checksums, open_bundle
from support.made_up_tables import bundle_of, made_up_table, study_of, with_clinical

CLINICAL = {"age": "61", "stage": "ii"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    table = with_clinical(made_up_table(120))
    return study_of("auto", table, tmp_path_factory.mktemp("study"), split="random")


@pytest.fixture(scope="module")
def model(study, tmp_path_factory):
    return bundle_of(study, tmp_path_factory.mktemp("bundle") / "model")


@pytest.fixture
def copy(model, tmp_path):
    return Path(shutil.copytree(model.path, tmp_path / "model"))


def rows_of(cases):
    return [dict(zip(cases.columns, values, strict=True)) for values in cases.values]


@pytest.fixture
def features(study):
    return rows_of(study.validated[0].cases)[0]


def test_scores_are_those_of_training(study, model):
    held = study.validated[0]
    cases, expected = held.cases, held.predictions.probabilities
    fused = [model.score(*case) for case in zip(rows_of(cases), cases.clinical_rows(), strict=True)]
    alone = [model.score(row, None) for row in rows_of(cases)]
    assert [s.probability for s in fused] == pytest.approx(expected["Fusion"], abs=1e-9)
    assert [s.probability for s in alone] == pytest.approx(expected["Radiomics"], abs=1e-9)
    assert (fused[0].imaging_only, alone[0].imaging_only) == (False, True)
    assert fused[0].threshold == study.predictor.thresholds["Fusion"]
    assert alone[0].threshold == study.predictor.thresholds["Radiomics"] != fused[0].threshold
    assert model.manifest.imaging_only.validation.auc != model.manifest.validation.auc


def test_contributions_add_up_and_point_the_right_way(model, features):
    old, young = (model.score(features, CLINICAL | {"age": age}) for age in (80, 35))
    assert list(old.contributions) == ["Rad-score", "age", "stage"]
    assert old.baseline + sum(old.contributions.values()) == pytest.approx(old.probability)
    assert old.contributions["age"] > 0 > young.contributions["age"]


def test_the_planted_features_contribute_most(study, model):
    parts = [model.feature_contributions(row) for row in rows_of(study.validated[0].cases)[:8]]
    sizes = np.abs([list(part.values()) for part in parts]).mean(axis=0)
    assert set(np.argsort(-sizes)[:3]) == {0, 1, 2}


def test_nothing_is_imputed_or_guessed(model, features):
    with pytest.raises(Incomplete, match="Stage"):
        model.score(features, {"age": 50})
    with pytest.raises(Refusal, match="age is 610"):
        model.score(features, CLINICAL | {"age": 610})
    with pytest.raises(Refusal, match="original_glcm_F7"):
        model.score(features | {"original_glcm_F7": float("nan")}, CLINICAL)


def test_a_case_unlike_training_is_told_apart(study, model, features):
    assert not any(map(model.unlike_training, rows_of(study.validated[0].cases)))
    assert "unlike the training" in model.unlike_training({n: 4 * v for n, v in features.items()})


def test_recorded_deciles_are_those_of_new_cases(tmp_path):
    """On noise, the fitted model all but separates its own rows, and no others."""
    study = study_of("auto", made_up_table(200, 400, signal=0), tmp_path, split="random")
    deciles = bundle_of(study, tmp_path / "model").cohort.probability_deciles
    own, new = (
        np.ptp(np.quantile(scored.predictions.probabilities["Fusion"], [0.1, 0.9]))
        for scored in (study.training, study.validated[0])
    )
    assert abs(np.ptp(deciles) - new) < abs(np.ptp(deciles) - own)


def test_no_id_or_row_of_a_patient_is_in_the_documents(study, model):
    cases = study.training.cases
    text = "".join(path.read_text() for path in model.path.glob("*.json"))
    assert not any(f'"{case}"' in text for case in cases.ids)
    assert not {tuple(row) for row in cases.values} & {c.features for c in model.cohort.typical}


@pytest.mark.parametrize("name", ["signature.onnx", "fusion.onnx", "manifest.json", "cohort.json"])
def test_an_edited_or_missing_file_is_refused(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    with pytest.raises(Refusal, match=name):
        open_bundle(copy)
    (copy / name).unlink()
    with pytest.raises(Refusal, match=name):
        open_bundle(copy)


def test_a_later_format_asks_for_an_upgrade(copy):
    (copy / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(Refusal, match="Upgrade radscore"):
        open_bundle(copy)


def test_graphs_that_do_not_give_the_recorded_answers_are_refused(copy):
    cohort = json.loads((copy / "cohort.json").read_text())
    cohort["typical"][3]["probability"] += 1e-5
    (copy / "cohort.json").write_text(json.dumps(cohort))
    (copy / "SHA256SUMS").unlink()
    (copy / "SHA256SUMS").write_bytes(checksums({p.name: p.read_bytes() for p in copy.iterdir()}))
    with pytest.raises(Refusal, match="recorded answers"):
        open_bundle(copy)


def test_scoring_and_explaining_load_no_training_library(model, features):
    script = f"""
import sys
from radscore.model.bundle import open_bundle
model, features = open_bundle({str(model.path)!r}), {json.dumps(features)}
assert model.score(features, {CLINICAL}).contributions and model.feature_contributions(features)
assert not {{"sklearn", "onnx", "shap", "xgboost", "radscore_training"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
