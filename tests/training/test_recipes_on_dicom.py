"""Each paper's recipe, from a phantom DICOM cohort to a score for a new study."""

import pytest

from radscore.model.bundle import open_bundle
from support.made_up_tables import PAPERS, run
from support.recipe_cohorts import write_cohort


@pytest.mark.parametrize("recipe", PAPERS)
def test_recipe_finds_the_planted_signal(recipe, tmp_path):
    cohort = write_cohort(recipe, tmp_path / "cohort")
    assert run("train", recipe, "--cohort", cohort, "--out", tmp_path / "out") == 0
    manifest = open_bundle(tmp_path / "out" / "model").manifest
    print(manifest.imaging_only, manifest.features, manifest.clinical)
    assert manifest.imaging_only.validation.auc > 0.85
