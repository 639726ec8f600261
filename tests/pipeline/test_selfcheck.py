import json
import shutil

import numpy as np
import pytest

from radscore.errors import Refusal
from radscore.model.bundle import checksums
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.pipeline.features import feature_columns
from radscore.pipeline.selfcheck import load_model, reference_case

DEMO = BUILT_IN / "phantom-demo" / "1"


@pytest.mark.parametrize("recipe", sorted(path.stem for path in BUILT_IN.glob("*.yaml")))
def test_the_phantom_case_suits_every_recipe(recipe):
    imaging = load_recipe(recipe).imaging
    features = list(feature_columns(imaging))[::151]
    case = reference_case(imaging, features)
    assert list(case.features) == features
    assert np.isfinite(list(case.features.values())).all()


def test_a_model_is_refused_where_preprocessing_gives_other_values(monkeypatch):
    load_model(DEMO)
    monkeypatch.setattr("radscore.preprocess.intensity.z_score", lambda image, scale: image)
    with pytest.raises(Refusal, match=r"fails its self-check: .* original_\w+ is not what it was"):
        load_model(DEMO)


def test_a_model_is_refused_if_its_probability_is_another(tmp_path):
    folder = shutil.copytree(DEMO, tmp_path / "model")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["phantom_case"]["probability"] = abs(manifest["phantom_case"]["probability"] - 0.01)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "SHA256SUMS").unlink()
    sums = checksums({path.name: path.read_bytes() for path in folder.iterdir()})
    (folder / "SHA256SUMS").write_bytes(sums)
    with pytest.raises(Refusal, match="the probability is not what it was"):
        load_model(folder)
