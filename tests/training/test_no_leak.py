"""Validation data teaches nothing."""

from dataclasses import replace

import numpy as np
import pytest

from radscore.errors import Refusal
from radscore.model.recipe import load_recipe
from radscore.model.roc import auc
from radscore_training.options import Options
from radscore_training.study import read_source, run_evaluation, run_study
from support.made_up_tables import (
    PAPERS,
    bundle_of,
    made_up_table,
    study_of,
    with_clinical,
    write_table,
)

RECIPES = ("auto", *PAPERS)


@pytest.mark.parametrize("name", RECIPES)
def test_outcomes_unrelated_to_features_give_chance(name, tmp_path):
    """Selecting on all rows would give about 0.9 here. benchmarks/training_leak.py goes further."""
    recipe, options, aucs = load_recipe(name), Options(folds="fold"), []
    for seed in range(3):
        table = made_up_table(70, 400, signal=0, seed=seed)
        table["fold"] = (np.argsort(np.argsort(table["outcome"], kind="stable")) % 2).tolist()
        source = read_source(recipe, options, None, write_table(table, tmp_path / "table.csv"))
        scored, _ = run_evaluation(recipe, source, options)
        aucs.append(auc(scored.cases.outcomes, scored.predictions.probabilities["Fusion"]))
    # Three standard errors of the mean of three.
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("name", RECIPES)
def test_other_validation_rows_leave_the_predictor_as_it_was(name, tmp_path):
    def table(validation_seed, validation_cases):
        training = with_clinical(made_up_table(60))
        held = with_clinical(made_up_table(validation_cases, seed=validation_seed), validation_seed)
        held["id"] = [f"v{case}" for case in held["id"]]
        held["original_glcm_F9"][0] = "" if validation_seed == 2 else 1e9
        held["stage"][1] = "IV" if validation_seed == 2 else "I"
        return {column: training[column] + held[column] for column in training} | {
            "split": ["training"] * 60 + ["validation"] * validation_cases,
            "scanner": ["A", "B"] * (30 + validation_cases // 2),
        }

    first, second = (
        bundle_of(
            study_of(name, table(*held), tmp_path, clinical=("age", "stage"), combat=True),
            tmp_path / str(held[0]),
        )
        for held in ((1, 30), (2, 44))
    )
    for file in [*first.path.glob("*.onnx"), first.path / "cohort.json"]:
        assert file.read_bytes() == (second.path / file.name).read_bytes()
    for part in ("threshold", "features", "clinical", "scanners"):
        assert getattr(first.manifest, part) == getattr(second.manifest, part)
    assert first.manifest.imaging_only.threshold == second.manifest.imaging_only.threshold
    assert first.manifest.validation != second.manifest.validation


def twice_over(table, jitter):
    """Every patient has a second row, much like the first."""
    return {
        column: values + [v * (1 + jitter) if isinstance(v, float) else v for v in values]
        for column, values in table.items()
    }


@pytest.mark.parametrize("told_by", ["patient", "id", "features"])
def test_a_patients_second_row_does_not_give_the_first_away(told_by, tmp_path):
    table = twice_over(made_up_table(60, 200, signal=0), 0 if told_by == "features" else 1e-3)
    if told_by == "patient":
        table["Patient ID"] = table["id"][:60] + [case.lstrip("0") for case in table["id"][60:]]
    if told_by != "id":
        table["id"] = [f"lesion {row}" for row in range(120)]
    scored = study_of("auto", table, tmp_path).validated[0]
    assert len(set(scored.cases.patients)) == 60
    assert auc(scored.cases.outcomes, scored.predictions.probabilities["Fusion"]) < 0.7


@pytest.mark.parametrize("split", ["random", "date", "centre"])
def test_no_split_parts_a_patient(split, tmp_path):
    table = twice_over(made_up_table(60), 1e-3)
    days = np.random.default_rng(0).integers(0, 900, 120)
    table["date"] = (np.datetime64("2020-01-01") + days).astype(str).tolist()
    table["centre"] = np.where(days % 7, "North", "South").tolist()
    study = study_of("auto", table, tmp_path, split=split)
    training, held = study.training.cases, study.validated[0].cases
    assert len(training) + len(held) == 120
    assert not set(training.ids) & set(held.ids)


def test_a_column_that_parts_a_patient_is_refused(tmp_path):
    table = twice_over(made_up_table(30), 1e-3) | {"split": ["train"] * 45 + ["test"] * 15}
    with pytest.raises(Refusal, match="row 47, column 'split': row 17 is the same patient"):
        study_of("auto", table, tmp_path)


def test_a_copy_of_a_training_row_cannot_validate(tmp_path):
    table = twice_over(made_up_table(30), 0) | {"split": ["train"] * 45 + ["test"] * 15}
    with pytest.raises(Refusal, match="row 17 is the same patient"):
        study_of("auto", table | {"id": list(range(60))}, tmp_path)


@pytest.mark.parametrize(
    ("id_column", "stated", "in_dicom", "patients"),
    [
        ("id", None, [row // 2 for row in range(60)], 30),
        ("Patient ID", None, [row // 2 for row in range(60)], 30),
        ("id", ["A", ""] + [""] * 58, [row // 2 for row in range(60)], 30),
        ("id", [row // 3 for row in range(60)], ["Anonymous"] * 60, 20),
    ],
)
def test_dicom_patient_ids_hold_unless_a_column_says_otherwise(
    id_column, stated, in_dicom, patients, tmp_path
):
    table, recipe = made_up_table(60), load_recipe("auto")
    table[id_column] = table.pop("id")
    path = write_table(table | ({"patient": stated} if stated else {}), tmp_path / "table.csv")
    source = replace(read_source(recipe, Options(), None, path), patients=list(map(str, in_dicom)))
    scored = run_study(recipe, source, Options()).validated[0]
    assert len(set(zip(scored.cases.patients, scored.folds, strict=True))) == patients
