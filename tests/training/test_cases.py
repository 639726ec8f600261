"""Which rows and columns a study uses, and how it splits and harmonises them."""

import numpy as np
import pytest
from openpyxl import Workbook

from radscore.errors import Refusal
from radscore.model.roc import auc
from support.made_up_tables import bundle_of, made_up_table, study_of, with_clinical, write_recipe


@pytest.fixture
def table():
    return with_clinical(made_up_table())


def rows(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def as_european(table, folder):
    lines = [";".join(str(cell).replace(".", ",") for cell in row) for row in rows(table)]
    (folder / "t.csv").write_text("\r\n".join(["Our cohort;;", "", *lines]), encoding="utf-8-sig")
    return folder / "t.csv"


def as_workbook(table, folder):
    book = Workbook()
    for row in [["Our cohort"], *rows(table | {"id": list(map(int, table["id"]))})]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def as_typed(table, folder):
    names = {"id": " ID", "outcome": "Outcome ", "age": "Age"}
    table["stage"] = [f" {s.lower()}" if row % 3 else s for row, s in enumerate(table["stage"])]
    table["outcome"] = [("no", "Yes")[outcome] for outcome in table["outcome"]]
    return {names.get(column, column): values[::-1] for column, values in table.items()}


def as_pyradiomics(table, folder):
    return {
        "Image": [f"/scans/{case}.nrrd" for case in table["id"]],
        "Mask": [f"/scans/{case}-label.nrrd" for case in table["id"]],
        "diagnostics_Versions_PyRadiomics": ["v3.0.1"] * 80,
        "diagnostics_Mask-original_VoxelNum": [900 * outcome + 7 for outcome in table["outcome"]],
    } | table


@pytest.mark.parametrize("saved", [as_european, as_workbook, as_typed, as_pyradiomics])
def test_a_table_as_people_save_it_gives_the_same_model(saved, table, tmp_path):
    clean = study_of("auto", table, tmp_path, split="random").training.predictions
    other = study_of("auto", saved(table, tmp_path), tmp_path, split="random").training.predictions
    assert other.probabilities["Fusion"] == pytest.approx(clean.probabilities["Fusion"], abs=1e-9)


@pytest.mark.parametrize(
    ("column", "cell"),
    [("original_glcm_F4", "#DIV/0!"), ("outcome", "2"), ("age", "6O")],
)
def test_a_bad_cell_is_named(column, cell, table, tmp_path):
    table[column][10] = cell
    with pytest.raises(Refusal, match=f"row 12, column '{column}'"):
        study_of("auto", table, tmp_path)


def test_a_slip_in_a_category_does_not_become_a_level(table, tmp_path):
    table["stage"][10] += "."
    with pytest.raises(Refusal, match="row 12, column 'stage'"):
        study_of("auto", table, tmp_path)


def test_columns_that_nobody_asked_for_are_named(table, tmp_path):
    notes = " ".join(study_of("auto", table, tmp_path).account.notes)
    assert "taken as clinical inputs: age, stage (I, II, III)." in notes


def test_external_is_not_passed_over_where_a_column_splits(table, tmp_path):
    table |= {"split": ["train", "test"] * 40, "centre": ["A"] * 60 + ["B"] * 20}
    with pytest.raises(Refusal, match="already splits"):
        study_of("auto", table, tmp_path, external=("B",))


def test_rows_without_an_id_are_patients_of_their_own(table, tmp_path):
    table["id"][3] = table["id"][4] = table["id"][5] = table["outcome"][5] = ""
    study = study_of("auto", table, tmp_path)
    assert len(set(study.training.cases.patients)) == 79
    assert study.account.left_out == [("row 7", "no outcome")]


def test_a_row_pasted_twice_is_named(table, tmp_path):
    with pytest.raises(Refusal, match="row 82, column 'id': an earlier row"):
        study_of("auto", {name: [*cells, cells[5]] for name, cells in table.items()}, tmp_path)


def test_stage_iiic_is_the_cervical_outcome_and_is_refused(table, tmp_path):
    table["FIGO stage"] = ["IIIC1", *table["stage"][1:]]
    with pytest.raises(Refusal, match="row 2, column 'FIGO stage'"):
        study_of("cervical-node-metastasis", table, tmp_path)


def test_gaps_cost_a_case_or_a_column_and_are_listed(table, tmp_path):
    table["outcome"][0] = table["age"][1] = table["original_glcm_F8"][2] = ""
    for column in list(table)[2:30]:
        table[column][3] = "NA"
    table["weight"] = [70 + row if row % 2 else "" for row in range(80)]
    study = study_of("auto", table, tmp_path)
    assert dict(study.account.left_out) == {
        "0001": "no outcome",
        "0002": "no value for age",
        "0004": "most features have no value",
    }
    assert len(study.training.cases) == 77
    notes = " ".join(study.account.notes)
    assert "original_glcm_F8" in notes
    assert "weight was not used" in notes


def test_identifiers_and_bookkeeping_never_become_inputs(table, tmp_path):
    table |= {"MRN": list(range(80)), "biopsy_date": list(range(80)), "centre": ["A", "B"] * 40}
    study = study_of("auto", table, tmp_path, ignore=("stage",))
    assert [each.name for each in study.predictor.fusion.inputs] == ["age"]
    assert len(study.training.cases.columns) == 30


def test_a_column_that_gives_the_outcome_away_is_pointed_out(table, tmp_path):
    table["ki67"] = [40 * outcome + row / 9 for row, outcome in enumerate(table["outcome"])]
    assert "ki67 alone all but gives" in " ".join(study_of("auto", table, tmp_path).account.notes)


def test_a_feature_that_gives_the_outcome_away_is_pointed_out(table, tmp_path):
    table = {name.removeprefix("original_glcm_"): values for name, values in table.items()}
    assert "all but gives" not in " ".join(study_of("auto", table, tmp_path).account.notes)
    table["ki67"] = [-40 * outcome + row / 9 for row, outcome in enumerate(table["outcome"])]
    assert "gives the outcome: ki67." in " ".join(study_of("auto", table, tmp_path).account.notes)


def test_too_few_of_a_class_are_refused_with_the_counts(tmp_path):
    with pytest.raises(Refusal, match="4 patients with the outcome and 6 without"):
        study_of("auto", made_up_table(10), tmp_path)


def test_the_later_patients_validate(table, tmp_path):
    table["date"] = (np.datetime64("2022-01-01") - 10 * np.arange(80)).astype(str).tolist()
    study = study_of("npc-node-response", table, tmp_path)
    assert study.validated[0].cases.ids.tolist() == table["id"][:24]


def test_the_small_centre_is_external_and_the_rest_split_seven_to_three(tmp_path):
    table = made_up_table(125) | {"Center": ["Main"] * 100 + ["other", "Other "] * 12 + ["other"]}
    study = study_of("hnscc-ki67", table, tmp_path)
    sizes = {scored.role: len(scored.cases) for scored in (study.training, *study.validated)}
    assert sizes == {"training": 70, "validation": 30, "external": 25}


def test_fusion_keeps_what_matters_and_weighs_cross_fitted_scores(tmp_path):
    """In-sample, a signature of noise would swamp the one input that knows something."""
    table = with_clinical(made_up_table(200, 300, signal=0))
    table["shoe_size"] = [38 + row % 9 for row in np.argsort(np.argsort(table["outcome"]))]
    training = {"any_clinical": True, "fusion": {"p_below": 0.1, "stepwise": True, "max_vif": 10}}
    table["age_in_months"] = [12 * age for age in table["age"]]
    study = study_of(
        write_recipe(tmp_path / "r.yaml", training=training), table, tmp_path, split="random"
    )
    fusion = study.predictor.fusion
    assert [each.name for each in fusion.inputs] == ["age", "stage"]
    assert abs(fusion.scorer.coefficients[0]) < fusion.scorer.coefficients[1] / 2


def test_combat_removes_a_scanner_effect_and_refuses_another_scanner(tmp_path):
    table = made_up_table(160)
    table["scanner"] = ["Acme One", "Acme Two"] * 79 + ["Rare"] * 2
    for column in list(table)[2:-1]:
        table[column] = [value * (1 + 2 * (row % 2)) for row, value in enumerate(table[column])]
    plain, harmonised = (study_of("gist-ki67", table, tmp_path, combat=on) for on in (False, True))
    aucs = [
        auc(held.cases.outcomes, held.predictions.rad_scores)
        for held in (plain.validated[0], harmonised.validated[0])
    ]
    assert aucs[1] > max(0.85, aucs[0] + 0.1)
    assert {case for case, _ in harmonised.account.left_out} == {"0159", "0160"}

    model, held = bundle_of(harmonised, tmp_path / "model"), harmonised.validated[0]
    features = dict(zip(held.cases.columns, held.cases.values[0], strict=True))
    score = model.score(features, None, held.cases.scanners[0].upper())
    assert score.probability == pytest.approx(held.predictions.probabilities["Radiomics"][0])
    for scanner in ("Rare", None):
        with pytest.raises(Refusal, match="harmonised only for: Acme One, Acme Two"):
            model.score(features, None, scanner)
