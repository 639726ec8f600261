"""The options that the manual gives in sentences and tables do what it says there."""

from pathlib import Path

import pytest
from scipy.stats import zscore

from radscore.model.bundle import open_bundle
from radscore.model.recipe import load_recipe
from radscore.phantom.study import phantom_study, write_study
from radscore_training.settings import Training
from support.made_up_tables import made_up_table, read_columns, run, with_clinical, write_table
from support.manual import mentioned
from support.recipe_cohorts import GRID


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ids_by_cohort():
    found, ids = read_columns(Path("study/predictions.csv")), {}
    for case, cohort in zip(found["id"], found["cohort"], strict=True):
        ids.setdefault(cohort, []).append(case)
    return ids


def test_a_cohort_with_names_of_its_own(capsys):
    seeds = range(1, 25)
    for seed in seeds:
        study = phantom_study(seed, positive=seed % 2 == 1, grid=GRID, segments=["GTV 1", "Oedema"])
        write_study(study, Path(f"dicom/{seed}"))
    cohort = {
        "number": [f"N{it}" for it in seeds],
        "path": [f"dicom/{it}" for it in seeds],
        "relapse": [it % 2 for it in seeds],
        "date": [f"2020-01-{25 - it:02}" for it in seeds],
        "age": [50 + it % 7 for it in seeds],
        "survival": [100 - 50 * (it % 2) + it for it in seeds],
    }
    write_table(cohort, Path("cohort.csv"))
    Path("rules.yaml").write_text("sequence: [{is: T1C, description: t1}]")
    options = [
        *mentioned("docs/physicists.md", "--roi LABEL", "GTV*"),
        *mentioned("docs/physicists.md", "--outcome COLUMN", "relapse"),
        *mentioned("docs/physicists.md", "--id COLUMN", "number"),
        *mentioned("docs/physicists.md", "--ignore COLUMN", "survival"),
        *mentioned("docs/physicists.md", "--split date"),
        *mentioned("docs/physicists.md", "--rules rules.yaml"),
        *mentioned("docs/physicists.md", "--workers 1"),
    ]
    assert run("train", "auto", "--cohort=cohort.csv", "--out=study", *options) == 0
    manifest = open_bundle(Path("study/model")).manifest
    assert manifest.outcome.name == "relapse"
    assert "call it 'age (years)'" in capsys.readouterr().err
    assert [it.name for it in manifest.clinical] == ["age"]
    assert [it.sequence for it in manifest.imaging.images.values()] == ["T1C"]
    assert "GTV*" in next(iter(manifest.imaging.regions.values())).segments
    assert ids_by_cohort()["validation"] == cohort["number"][:7]


def test_a_table_from_several_centres_and_scanners():
    table = with_clinical(made_up_table(90, 20)) | {
        "centre": ["North"] * 60 + ["South"] * 30,
        "scanner": ["A", "B"] * 45,
    }
    write_table(table, Path("table.csv"))
    Path("recipe.yaml").write_text("name: trial")
    options = [
        *mentioned("docs/physicists.md", "--external CENTRE", "South"),
        *mentioned("docs/physicists.md", "--combat"),
        *mentioned("docs/training.md", "--clinical COLUMN", "age"),
        *mentioned("docs/training.md", "--subgroup", "stage"),
        *mentioned("docs/training.md", "--seed", 7),
    ]
    assert run("train", "recipe.yaml", "--features=table.csv", "--out=study", *options) == 0
    manifest = open_bundle(Path("study/model")).manifest
    assert ids_by_cohort()["external"] == table["id"][60:]
    assert manifest.scanners == ("A", "B")
    assert [it.name for it in manifest.clinical] == ["age"]
    assert manifest.training.seed == 7
    assert "III" in Path("study/tables/subgroups.csv").read_text(encoding="utf-8-sig")


def test_one_of_several_published_formulas():
    formula = Training.of(load_recipe("npc-node-response")).formulas["peri"]
    table = made_up_table(features=len(formula.weights))
    table = dict(zip(["id", "outcome", *formula.weights], table.values(), strict=True))
    write_table(table, Path("table.csv"))
    command = mentioned("docs/training.md", "radscore validate npc-node-response")
    choice = mentioned("docs/training.md", "--formula", "peri")
    assert run(*command, *choice, "--features=table.csv", "--out=study") == 0
    scores = sum(weight * zscore(table[name], ddof=1) for name, weight in formula.weights.items())
    found = read_columns(Path("study/predictions.csv"))["rad_score"]
    assert list(map(float, found)) == pytest.approx(scores + formula.intercept)
