"""Each paper's recipe, from a phantom DICOM cohort to a report for a new study."""

import numpy as np
import pytest

from radscore.model.bundle import open_bundle
from radscore.model.recipe import load_recipe
from radscore.pipeline.features import feature_columns
from radscore.report import codes
from radscore_training.settings import Training
from support.made_up_tables import PAPERS, bundle_of, read_columns, run, study_of
from support.recipe_cohorts import new_study, write_cohort
from support.running_service import probabilities, results, running_service


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folders = {}

    def train(recipe):
        if recipe not in folders:
            folder = tmp_path_factory.mktemp(recipe)
            cohort = write_cohort(recipe, folder, repeats=12 * (recipe == "gist-ki67"))
            # Its own split would leave six cases, too few to tell a signal by.
            split = ["--split", "cross-validation"] * (recipe == "meningioma-ki67")
            assert run("train", recipe, "--cohort", cohort, *split, "--out", folder / "out") == 0
            folders[recipe] = folder
        return folders[recipe]

    return train


@pytest.mark.parametrize("recipe", PAPERS)
def test_recipe_finds_the_signal_and_scores_new_studies_in_the_service(recipe, trained, tmp_path):
    out = trained(recipe) / "out"
    manifest = open_bundle(out / "model").manifest
    assert manifest.phantom
    predictions = read_columns(out / "predictions.csv")
    assert len(predictions["id"]) == 24
    assert manifest.imaging_only.validation.auc > 0.85
    waits = any(not each.from_mask for each in manifest.clinical)
    code = codes.IMAGING_PROBABILITY if waits else codes.PROBABILITY
    found = []
    with running_service(out / "model", tmp_path) as service:
        for seed in (1000, 1001, 0):
            service.send(new_study(recipe, seed, bool(seed % 2)))
            report = service.next_report()
            assert len(probabilities(report, code)) == 1, results(report)
            found += probabilities(report, code)
    assert found[0] < 0.5 < found[1]
    in_training = predictions["imaging_probability" if waits else "probability"][0]
    assert found[2] == pytest.approx(float(in_training), abs=1e-6)


def test_repeat_readings_filter_features(trained):
    stages = read_columns(trained("gist-ki67") / "out" / "tables" / "selection.csv")
    names, counts = list(stages.values())[:2]
    assert 100 < int(counts[names.index("ICC > 0.8")]) < 1250


def test_an_extracted_table_trains_and_validates_as_its_cohort_does(trained, tmp_path):
    folder, table = trained("gist-ki67"), tmp_path / "features.csv"
    cohort, model = folder / "cohort.csv", folder / "out" / "model"
    assert run("extract", "--cohort", cohort, "--recipe", "gist-ki67", "--out", table) == 0
    assert run("train", "gist-ki67", "--features", table, "--out", tmp_path / "again") == 0
    assert open_bundle(tmp_path / "again" / "model").digest == open_bundle(model).digest
    expected = np.array(read_columns(folder / "out" / "predictions.csv")["probability"], float)
    assert run("validate", model, "--cohort", cohort, "--out", tmp_path / "check") == 0
    found = np.array(read_columns(tmp_path / "check" / "predictions.csv")["probability"], float)
    assert found == pytest.approx(expected, abs=1e-6)

    table.write_text(table.read_text("utf-8").replace("outcome", "relapse", 1), "utf-8")
    study = study_of("gist-ki67", table, tmp_path, outcome="relapse")
    own, recipes = (
        bundle_of(study, tmp_path / "own").manifest.scope,
        open_bundle(model).manifest.scope,
    )
    assert recipes.population
    assert own == recipes.model_copy(update={"population": None})


def test_npc_formulas_are_validated_on_a_cohort(trained, tmp_path):
    cohort = trained("npc-node-response") / "cohort.csv"
    assert run("validate", "npc-node-response", "--cohort", cohort, "--out", tmp_path) == 0
    found = read_columns(tmp_path / "predictions.csv")
    assert {"Published intra", "Published peri", "Published intra-peri"} < set(found)
    assert np.array(found["rad_score"], float).mean() == pytest.approx(-0.0335)


@pytest.mark.parametrize(
    ("name", "count"),
    [("hnscc-ki67", 2 * 1688), ("gist-ki67", 1316), ("cervical-node-metastasis", 3 * 851)],
)
def test_recipe_extracts_as_many_features_as_its_paper(name, count):
    recipe = load_recipe(name)
    columns = set(feature_columns(recipe.imaging))
    assert len(columns) == count
    assert all(set(each.weights) <= columns for each in Training.of(recipe).formulas.values())
