"""Damaged tables, recipes and bundles give a sound model or a plain refusal, never a crash."""

import json
import shutil
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radscore.errors import Refusal
from radscore.model.bundle import checksums, open_bundle
from radscore.model.recipe import load_recipe
from radscore_training.settings import Training
from support.made_up_tables import (
    PAPERS,
    bundle_of,
    made_up_table,
    study_of,
    with_clinical,
    write_recipe,
)

CELLS = st.sampled_from(
    ["", "NA", "-", "0", "1", "-1", "2,5", "1e308", "-1e200", "1e-320", "inf", "x", "=1", "train"]
)
ODD_VALUES = st.sampled_from([None, True, -1, 0, 0.5, 1, 2, 1e300, 10**30, "", "x", [], [1], {}])


def few(count):
    return settings(max_examples=count * settings.default.max_examples // 100)


def small_table():
    table = with_clinical(made_up_table(30, 4))
    dates = (np.datetime64("2020-01-01") + np.arange(30)).astype(str).tolist()
    return table | {"date": dates, "centre": ["A", "A", "B"] * 10, "scanner": ["C", "D"] * 15}


def assert_sound(study, folder):
    model, cases = bundle_of(study, folder / "model"), study.training.cases
    expected = study.training.predictions.probabilities["Fusion"]
    for row, clinical in enumerate(cases.clinical_rows()):
        features = dict(zip(cases.columns, cases.values[row], strict=True))
        assert model.unlike_training(features) is None
        score = model.score(features, clinical, cases.scanners[row])
        assert score.probability == pytest.approx(expected[row], abs=1e-6)


@st.composite
def changed(draw, document):
    """The document with one value, at any depth, replaced or removed."""
    document, path = json.loads(json.dumps(document)), []
    while isinstance(part := reduce(getitem, path, document), dict | list) and part:
        path.append(
            draw(st.sampled_from(list(part if isinstance(part, dict) else range(len(part)))))
        )
        if draw(st.integers(0, 4)) == 4:
            break
    parent = reduce(getitem, path[:-1], document)
    if draw(st.booleans()):
        del parent[path[-1]]
    else:
        parent[path[-1]] = draw(ODD_VALUES)
    return document


@few(40)
@given(
    edits=st.lists(
        st.tuples(st.sampled_from(list(small_table())), st.slices(30), CELLS), max_size=2
    ),
    recipe=st.sampled_from(["auto", "npc-node-response", "cervical-node-metastasis"]),
    split=st.sampled_from(["random", "date", "centre"]),
    combat=st.booleans(),
)
def test_any_table_trains_a_model_that_scores_its_own_rows(
    tmp_path_factory, edits, recipe, split, combat
):
    table, folder = small_table(), tmp_path_factory.mktemp("table")
    for column, rows, cell in edits:
        table[column][rows] = [cell] * len(table[column][rows])
    try:
        study = study_of(recipe, table, folder, split=split, combat=combat)
    except Refusal:
        return
    assert_sound(study, folder)


def fitting_half(name):
    training = Training.of(load_recipe(name)).model_dump(mode="json", exclude={"formulas"})
    for search in (training["signature"], training["fusion"]):
        search |= {"folds": 2, "trials": 2}
    return training | {"any_clinical": True}


@few(40)
@given(st.sampled_from(PAPERS).flatmap(lambda name: changed(fitting_half(name))))
def test_any_recipe_is_followed_or_refused(tmp_path_factory, training):
    folder = tmp_path_factory.mktemp("recipe")
    recipe = write_recipe(folder / "recipe.yaml", training=training)
    try:
        study = study_of(recipe, small_table(), folder, split="random")
    except Refusal:
        return
    assert_sound(study, folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    study = study_of("auto", small_table(), folder, split="random", combat=True)
    return bundle_of(study, folder / "model")


def damaged(content, name):
    if name.endswith(".json"):
        return changed(json.loads(content)).map(lambda document: json.dumps(document).encode())
    return st.integers(0, len(content) - 1).map(lambda end: content[:end])


@few(150)
@given(data=st.data(), resealed=st.booleans())
def test_a_damaged_bundle_is_refused_or_still_scores(model, tmp_path_factory, data, resealed):
    """Resealed, it is what someone gets who edits a bundle and then runs sha256sum."""
    folder = shutil.copytree(model.path, tmp_path_factory.mktemp("copy") / "model")
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix}
    name = data.draw(st.sampled_from(sorted(files)))
    files[name] = data.draw(damaged(files[name], name))
    (folder / name).write_bytes(files[name])
    if not resealed:
        with pytest.raises(Refusal):
            open_bundle(folder)
        return
    (folder / "SHA256SUMS").write_bytes(checksums(files))
    case = model.cohort.typical[0]
    features = dict(zip(model.manifest.features, case.features, strict=True))
    with suppress(Refusal):
        opened = open_bundle(folder)
        score = opened.score(features, case.clinical, case.scanner)
        assert score.probability == pytest.approx(case.probability)
        opened.unlike_training(features)
        opened.feature_contributions(features, case.scanner)
