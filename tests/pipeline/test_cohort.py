"""radscore extract --cohort."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from radscore.cli.main import main
from radscore.errors import Refusal
from radscore.model.recipe import load_recipe
from radscore.phantom.study import phantom_study, write_study
from radscore.pipeline.cohort.extract import extract_cohort
from radscore.pipeline.cohort.feature_table import read_record
from radscore.tables.read import read_table
from support.imaging_cases import FEW_FEATURES, SMALL

MEAN = "original_firstorder_Mean"


def study(folder, seed, **options):
    shutil.rmtree(folder, ignore_errors=True)
    write_study(phantom_study(seed, grid=SMALL, **options), folder)


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Three patients, as the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RADSCORE_CACHE", str(tmp_path / "cache"))
    for seed, name in enumerate("abc"):
        study(tmp_path / name, seed)
    imaging = {"steps": [{"step": "n4", "iterations": [5]}], "features": FEW_FEATURES}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"name": "test", "imaging": imaging}))
    (tmp_path / "cohort.csv").write_text("id,path,outcome,age\nA,a,0,61\nB,b,1,47\nC,c,0,70\n")
    return tmp_path


def extract(*options, status=0):
    arguments = ["--cohort", "cohort.csv", "--recipe", "recipe.yaml", "--out", "features.csv"]
    assert main(["extract", *arguments, *options]) == status
    if not status:
        with Path("features.csv").open() as file:
            return {row["id"]: row for row in csv.DictReader(file)}
    return None


def add_rows(cohort, *rows):
    with (cohort / "cohort.csv").open("a") as file:
        file.writelines(f"{row}\n" for row in rows)


def test_workers_change_nothing_and_a_terminal_shows_progress(cohort, capsys, monkeypatch):
    alone = extract("--workers", "1")
    out, err = capsys.readouterr()
    assert "11 features of 3 of 3 cases" in out
    assert not err
    assert list(alone["B"])[:6] == [
        *("id", "outcome", "age", "scanner", "mask_volume_ml", "mask_diameter_mm")
    ]
    assert (alone["B"]["age"], len({row[MEAN] for row in alone.values()})) == ("47", 3)
    shutil.rmtree(cohort / "cache")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert extract("--workers", "2") == alone
    assert "3/3" in capsys.readouterr().err


def test_a_rerun_computes_only_what_changed(cohort):
    def computed():
        """An entry that is written again is another file."""
        return {(it.name, it.stat().st_ino) for it in cohort.glob("cache/steps/*")}

    first, before = extract("--workers", "1"), computed()
    assert len(before) == 3 * len(("bias field", "features"))
    (cohort / "a").rename(cohort / "moved")
    (cohort / "cohort.csv").write_text("id,path,outcome,age\nA,moved,0,61\nB,b,1,47\nC,c,0,70\n")
    study(cohort / "b", 1, reading=1)
    second = extract("--workers", "1")
    assert computed() > before
    assert len(computed() - before) == 1
    assert (second["A"], second["C"]) == (first["A"], first["C"])
    assert second["B"][MEAN] != first["B"][MEAN]


def test_bad_cases_are_listed_and_stop_nothing(cohort, capsys):
    study(cohort / "bare", 3, segments=())
    study(cohort / "t2", 4, sequences=("T2",))
    study(cohort / "two", 5, segments=("Tumour", "Oedema"))
    add_rows(cohort, "D,bare,1,50", "E,absent,1,50", "F,t2,0,50", "G,two,0,50", "H,,0,50")
    assert list(extract("--workers", "1")) == ["A", "B", "C"]
    out, err = capsys.readouterr()
    assert "3 of 8 cases" in out
    reasons = {
        "D": "no SEG or RTSTRUCT",
        "E": "absent does not exist",
        "F": "drawn on T2 (MR), and most of the cohort on T1",
        "G": "nothing says which is the lesion",
        "H": "no path",
    }
    for line, (case, reason) in zip(err.splitlines(), reasons.items(), strict=True):
        assert line.startswith(f"Left out {case}: ")
        assert reason in line


def test_a_cohort_with_no_usable_case_is_refused(cohort, capsys):
    extract("--roi", "liver", "--workers", "1", status=1)
    assert 'A: The model needs a segment "liver"' in capsys.readouterr().err
    assert not (cohort / "features.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,folder\nA,a", "needs a column 'path', with a folder of DICOM for each case, or the"),
        ("case,path\nA,a", "no column 'id'"),
        ("id,path\nA,a\na,b", "row 3, column 'id': 'a' is also in an earlier row"),
        ("id,path\nA,a\n,b", "row 3, column 'id': the ID is missing"),
        ("id,path,modality\nA,a,PET", "'PET' is neither MR nor CT"),
        ("id,image,mask,plane\nA,a,b,oblique", "'oblique' is none of sagittal"),
        ("id,image,mask,slice_thickness\nA,a,b,-2", "cannot be negative"),
    ],
)
def test_a_mistaken_cohort_file_is_refused_by_its_cell(cohort, capsys, text, message):
    (cohort / "cohort.csv").write_text(text)
    extract(status=1)
    assert message in capsys.readouterr().err


def test_the_record_keeps_settings_patients_and_repeat_readings(cohort):
    again = phantom_study(1, grid=SMALL, reading=1)[-1:]
    write_study(again, cohort / "second" / "b")
    study(cohort / "later", 0, positive=True)
    (cohort / "cohort.csv").write_text(
        ' ID ;Path;path_other_reader\nA;a;\nB;b;"""second\\b"""\nC;later;\nD;c;second/b\n'
    )
    arguments = ["--cohort", "cohort.csv", "--recipe", "recipe.yaml", "--workers", "1"]
    assert main(["extract", *arguments, "--out", "features.csv"]) == 0
    table = read_table(path := cohort / "features.csv")
    assert (table.text("id"), table.text("patient")) == (["A", "B", "C"], ["A", "B", "A"])

    record = read_record(path, table)
    assert record.phantom
    assert record.scanners["B"] == "radscore Phantom"
    assert record.patients["A"] == record.patients["C"] != record.patients["B"]
    ((case, repeat),) = record.repeats["other_reader"].items()
    first, place = table.numbers(MEAN)[1], record.columns.index(MEAN)
    assert case == "B"
    assert 0 < abs(repeat[place] / first - 1) < 0.05
    scope, imaging = record.recipe.scope, record.recipe.imaging
    assert (scope.modality, scope.body_parts) == ("MR", ("ABDOMEN",))
    assert (scope.slice_thickness_mm.min, scope.slice_thickness_mm.max) == (2.1, 4.9)
    assert all(it in scope.lesion_volume_ml for it in table.numbers("mask_volume_ml") * 1.99)
    assert imaging.images["image"].sequence == "T1"
    assert imaging.regions["lesion"].segments == ("Phantom lesion",)

    text = path.read_text()
    for old, new, cause in (
        (str(first), f"{first:.1f}", "changed or rounded"),
        (table.text("mask_volume_ml")[1], "1500", "'mask_volume_ml': the value was changed"),
        ("\nC,", "\nX,", "'X' was not"),
    ):
        path.write_text(text.replace(old, new))
        with pytest.raises(Refusal, match=cause):
            read_record(path, read_table(path))
    (cohort / "features.radscore.npz").write_bytes(b"PK\3\4")
    with pytest.raises(Refusal, match="is damaged"):
        read_record(path, table)


def test_measurements_left_from_an_earlier_table_are_made_again(cohort):
    expected = extract("--workers", "1")["A"]
    (cohort / "cohort.csv").write_text(
        f"id,path,outcome,age,mask_volume_ml,Mask_Diameter_mm,{MEAN}\nA,a,0,61,1,2,3\n"
    )
    assert extract("--workers", "1")["A"] == expected


def test_all_51_sarcoma_patients_are_extracted(real_data, tmp_path):
    patients = sorted((real_data("sarcoma-cohort") / "dicom").iterdir())
    (file := tmp_path / "cohort.csv").write_text(
        "id,path\n" + "".join(f"{it.name},{it}\n" for it in patients)
    )
    recipe = load_recipe("auto")
    features = recipe.imaging.features | {"imageType": {"Original": {}}}
    imaging = recipe.imaging.model_copy(update={"features": features})
    found = extract_cohort(file, recipe.model_copy(update={"imaging": imaging}), workers=2)
    assert found.left_out == []
    assert found.values.shape == (51, 107)
    assert np.isfinite(found.values).all()
    assert found.recipe.imaging.images["image"].sequence == "T1-UNSTATED"
