"""train, evaluate and validate on tables, as a user runs them."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import zscore

from radscore.model.bundle import open_bundle
from radscore.model.imaging import Imaging
from radscore.model.recipe import load_recipe
from radscore.model.roc import auc
from radscore_training.export.bundle import Naming, write_bundle
from radscore_training.settings import Training
from radscore_training.validation import measure_alike
from support.made_up_tables import (
    PAPERS,
    bundle_of,
    made_up_table,
    read_columns,
    run,
    study_of,
    with_clinical,
    write_recipe,
    write_table,
)
from support.manual import mentioned


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    table = write_table(with_clinical(made_up_table()), folder / "table.csv")
    assert run("train", "auto", "--features", table, "--out", folder, "--version", "2.1") == 0
    return folder


def numbers(columns, name):
    return np.array(columns[name], float)


def test_train_writes_a_bundle_a_report_and_predictions(trained):
    manifest, found = (
        open_bundle(trained / "model").manifest,
        read_columns(trained / "predictions.csv"),
    )
    assert (manifest.name, manifest.version, manifest.imaging) == ("auto", "2.1", None)
    assert found["id"] == made_up_table()["id"]
    outcomes = numbers(found, "outcome")
    assert manifest.validation.auc == pytest.approx(
        auc(outcomes, numbers(found, "validated_probability"))
    )
    assert 0.8 < manifest.validation.auc < auc(outcomes, numbers(found, "probability"))
    assert f"{manifest.validation.auc:.2f}"[:3] in (trained / "report.html").read_text()
    assert "For research use only" in (trained / "model" / "model-card.md").read_text()


def test_the_report_of_a_forest_has_its_lassos_weights_and_a_nomogram_for_its_scores(tmp_path):
    training = {
        "split": {"method": "random"},
        "selection": [{"step": "lasso"}],
        "signature": {"classifiers": {"forest": {"trees": 20}}},
        "any_clinical": True,
    }
    recipe = write_recipe(tmp_path / "recipe.yaml", training=training)
    table = write_table(with_clinical(made_up_table()), tmp_path / "table.csv")
    assert run("train", recipe, "--features", table, "--out", tmp_path) == 0
    signature = read_columns(tmp_path / "tables" / "signature.csv")
    assert set(signature["Feature"][:3]) == {f"original_glcm_F{n}" for n in range(3)}
    assert (numbers(signature, "LASSO coefficient")[:3] > 0).all()
    assert (tmp_path / "figures" / "coefficients.svg").is_file()
    rulers = {}
    for label in ElementTree.parse(tmp_path / "figures" / "nomogram.svg").findall(".//{*}text"):
        if "middle" in label.get("style"):
            rulers.setdefault(float(label.get("y")), []).append(label.text.replace("\u2212", "-"))
    ticks = np.array(rulers[sorted(rulers)[1]], float)
    scores = numbers(read_columns(tmp_path / "predictions.csv"), "rad_score")
    assert ticks.min() <= scores.min() < scores.max() <= ticks.max()


def test_a_model_is_not_replaced_unasked(trained, capsys):
    before = open_bundle(trained / "model").digest
    assert run("train", "auto", "--features", trained / "table.csv", "--out", trained) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert open_bundle(trained / "model").digest == before


def test_a_missing_system_library_is_named(trained, tmp_path, monkeypatch, capsys):
    def load(library):
        raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("radscore_training.fitting.search.import_module", load)
    assert run("train", "hnscc-ki67", "--features", trained / "table.csv", "--out", tmp_path) == 1
    assert "install the package libgomp1" in capsys.readouterr().err


def test_cases_come_from_one_source(trained):
    assert run("train", "auto", "--out", trained / "x") == 2
    assert run("train", "auto", "--cohort", "a", "--features", "b", "--out", trained / "x") == 2


@pytest.mark.parametrize("name", ["meningioma-ki67", "gist-ki67"])
def test_the_seed_decides_the_bundle_and_the_thread_count_does_not(name, tmp_path, monkeypatch):
    table, digests = with_clinical(made_up_table(50, 12)), []
    for threads, seed in ((2, 7), (1, 7), (2, 8)):
        monkeypatch.setattr(
            "radscore_training.fitting.folds.usable_cores", lambda count=threads: count
        )
        study = study_of(name, table, tmp_path, seed=seed, clinical=("age",))
        digests.append(bundle_of(study, tmp_path / "model").digest)
    assert digests[0] == digests[1] != digests[2]


def test_bundles_that_differ_at_all_differ_in_version(tmp_path):
    study, versions = study_of("auto", made_up_table(), tmp_path, split="random"), []
    for methods in (["One way."], ["One way."], ["Another way."]):
        write_bundle(study, Naming(), methods, tmp_path / "model")
        versions.append(open_bundle(tmp_path / "model").manifest.version)
    assert versions[0] == versions[1] != versions[2]


@pytest.mark.parametrize(
    ("column", "predicts", "named"),
    [
        ("outcome", None, "Ki-67 of 10% or more"),
        ("relapse", None, "relapse"),
        ("outcome", "early relapse", "early relapse"),
    ],
)
def test_a_model_claims_only_the_outcome_that_it_learned(column, predicts, named, tmp_path):
    table = made_up_table()
    table[column] = table.pop("outcome")
    study = study_of("gist-ki67", table, tmp_path, outcome=column)
    write_bundle(study, Naming(predicts=predicts), [], tmp_path / "model")
    assert open_bundle(tmp_path / "model").manifest.outcome.name == named
    assert ("Ki-67" in (tmp_path / "model" / "model-card.md").read_text()) == ("Ki-67" in named)


def test_evaluate_follows_the_given_folds(tmp_path):
    table = made_up_table() | {"k": [row % 4 + 1 for row in range(80)]}

    def evaluate():
        path, out = write_table(table, tmp_path / "t.csv"), tmp_path / "out.csv"
        command = mentioned("docs/training.md", "evaluate", "auto")
        folds = mentioned("docs/training.md", "--folds", "k")
        assert run(*command, *folds, "--features", path, "--out", out) == 0
        return read_columns(out)

    first = evaluate()
    assert list(first) == ["id", "outcome", "fold", "probability"]
    assert (first["id"], list(map(int, first["fold"]))) == (table["id"], table["k"])
    assert auc(numbers(first, "outcome"), numbers(first, "probability")) > 0.8
    table["outcome"][::4] = [1 - outcome for outcome in table["outcome"][::4]]
    second = evaluate()
    assert second["probability"][::4] == first["probability"][::4]
    assert second["probability"][1::4] != first["probability"][1::4]


def test_evaluate_does_not_write_over_its_input(trained):
    table = trained / "table.csv"
    assert run("evaluate", "auto", "--features", table, "--out", table) == 1


def test_validate_applies_the_frozen_model(trained, tmp_path, capsys):
    table = with_clinical(made_up_table(60, seed=5), 5)
    table["age"][0], table["stage"][1] = 999, ""
    path = write_table(table, tmp_path / "new.csv")
    assert run("validate", trained / "model", "--features", path, "--out", tmp_path) == 0
    found, said = read_columns(tmp_path / "predictions.csv"), capsys.readouterr().err
    assert found["id"] == table["id"][2:]
    assert "0001" in said
    assert "was trained on" not in said
    case = {name: values[2] for name, values in table.items()}
    expected = open_bundle(trained / "model").score(case, case).probability
    assert float(found["probability"][0]) == pytest.approx(expected, abs=1e-12)


def test_validate_notices_the_training_cohort(trained, tmp_path, capsys):
    table = trained / "table.csv"
    assert run("validate", trained / "model", "--features", table, "--out", tmp_path) == 0
    assert "was trained on" in capsys.readouterr().err


@pytest.mark.parametrize("column", ["age", "original_glcm_F3"])
def test_validate_names_a_missing_column(column, trained, tmp_path, capsys):
    table = with_clinical(made_up_table())
    del table[column]
    path = write_table(table, tmp_path / "new.csv")
    assert run("validate", trained / "model", "--features", path, "--out", tmp_path) == 1
    assert column in capsys.readouterr().err


@pytest.mark.parametrize(
    ("image", "region", "alike"),
    [
        ({"b_value": 995}, {"segments": "another label"}, True),
        ({"b_value": 0}, {}, False),
        ({"b_value": 1500}, {}, False),
        ({"plane": "coronal"}, {}, False),
        ({"plane": None}, {}, True),
        ({"scaling": "philips-fp"}, {}, False),
        ({"steps": [{"step": "n4"}]}, {}, False),
        ({}, {"drawn_on": "dwi"}, False),
    ],
)
def test_a_table_validates_a_model_only_if_it_was_measured_alike(image, region, alike):
    def imaging(image, region):
        dwi = {"sequence": "DWI", "b_value": 1000, "plane": "axial"}
        images = {"dwi": dwi | image, "t2": {"sequence": "T2"}}
        return Imaging(images=images, regions={"lesion": {"drawn_on": "t2"} | region})

    assert measure_alike(imaging({}, {}), imaging(image, region)) is alike


def test_a_published_formula_is_restandardised_on_the_site(tmp_path):
    formula = Training.of(load_recipe("gist-ki67")).formulas["rad-score"]
    table = made_up_table(features=12)
    table = dict(zip(["id", "outcome", *formula.weights], table.values(), strict=True))
    path = write_table(table, tmp_path / "t.csv")
    command = mentioned("docs/training.md", "radscore validate gist-ki67")
    assert run(*command, "--features", path, "--out", tmp_path) == 0
    scores = sum(weight * zscore(table[name], ddof=1) for name, weight in formula.weights.items())
    found = numbers(read_columns(tmp_path / "predictions.csv"), "probability")
    assert found == pytest.approx(expit(scores - 1.198))
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("name", ["auto", *PAPERS])
def test_each_chain_learns_from_real_tables_and_fuses(name, real_data, tmp_path):
    tables = real_data("feature-tables")
    prostate = study_of(name, tables / "Song2020.csv", tmp_path, split="random")
    assert bundle_of(prostate, tmp_path / "a").manifest.validation.auc > 0.85
    glioma = study_of(
        name,
        tables / "glioma-idh-with-clinical.csv",
        tmp_path,
        outcome="idh_mutant",
        split="cohort",
        clinical=("age", "sex", "who_grade"),
    )
    manifest = bundle_of(glioma, tmp_path / "b").manifest
    assert "age" in [each.name for each in manifest.clinical]
    assert not {"age", "sex", "who_grade"} & set(manifest.features)
    assert manifest.outcome.name == "idh_mutant"
    assert manifest.validation.better_than_chance
