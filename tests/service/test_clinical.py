import pytest
from openpyxl import Workbook
from sqlalchemy import func, select

from radscore.dicom.study import read_folder
from radscore.errors import Refusal
from radscore.model.clinical import ClinicalInput
from radscore.phantom.study import phantom_study, write_study
from radscore.pipeline.header_values import header_values
from radscore_service.clinical.entries import Value, check, entries_by_patient, split_unit
from radscore_service.clinical.folder import WatchedFolder
from radscore_service.clinical.keys import StudyKey
from radscore_service.clinical.tables import import_values
from radscore_service.ledger.tables import ClinicalEntry
from radscore_service.studies.actions import give_values
from support.running_service import eventually, probabilities, results, running_service
from support.service_cases import DEMO_MODEL, new_study

AGE = ClinicalInput(name="age", unit="years", limits={"min": 1, "max": 110})
SEX = ClinicalInput(name="Sex", levels=["F", "M"])
WEIGHT = ClinicalInput(name="weight", unit="kg")


@pytest.mark.parametrize(
    ("headers", "inputs", "expected"),
    [
        ({"PatientAge": "061Y", "PatientSex": "M"}, [AGE, SEX], {"age": 61, "Sex": "M"}),
        (
            {"PatientBirthDate": "19600102", "PatientWeight": 70},
            [AGE, WEIGHT],
            {"age": 59, "weight": 70},
        ),
        ({"PatientAge": "030M"}, [AGE], {"age": 2}),
        ({"PatientAge": "061Y", "PatientBirthDate": "19900505"}, [AGE], {}),
        (
            {"PatientAge": "000Y", "PatientBirthDate": "19700101", "PatientWeight": 0},
            [AGE, WEIGHT],
            {},
        ),
        ({"PatientAge": "150Y", "PatientSex": "O"}, [AGE, SEX], {}),
        ({"PatientAge": "061Y"}, [ClinicalInput(name="age", unit="months")], {}),
        ({"PatientAge": "061Y"}, [ClinicalInput(name="age")], {}),
        ({"PatientAge": "061Y"}, [ClinicalInput(name="Age [y]", unit="y")], {"Age [y]": 61}),
        ({"PatientAge": "061Y"}, [ClinicalInput(name="Age (onset)", unit="y")], {}),
    ],
)
def test_headers_give_only_what_is_beyond_doubt(tmp_path, headers, inputs, expected):
    write_study(phantom_study(1, segments=(), **headers), tmp_path)
    assert header_values(inputs, read_folder(tmp_path).stacks) == expected


def test_a_unit_must_be_the_models():
    inputs = {"psa": [ClinicalInput(name="psa", unit=it) for it in ("ng/ml", "nmol/l")]}
    assert check(inputs, *split_unit("PSA [ng/mL]", inputs), "4,5") == Value("psa", "4.5", "ng/ml")
    with pytest.raises(Refusal, match="must be in ng/ml or nmol/l"):
        check(inputs, *split_unit("PSA (mg)", inputs), "4")
    with pytest.raises(Refusal, match="differ in the unit"):
        check(inputs, "psa", "", "4")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinical")
    (folder / "watched").mkdir()
    clinical = {"folder": folder / "watched", "wait_seconds": 4}
    with running_service(DEMO_MODEL, folder, clinical=clinical) as it:
        yield it


def test_values_that_come_first_give_one_fusion_report_that_names_their_source(live, tmp_path):
    images, mask, _ = new_study()
    workbook = Workbook()
    workbook.active.append(["Tumour board"])
    workbook.active.append(["PatientID", "Study date", "T-Stage", "Comment"])
    workbook.active.append([mask.PatientID, "2020-01-01", 3, "=1+1"])
    workbook.active.append([mask.PatientID, "2021-06-30", 1, "Another study"])
    workbook.active["D3"].data_type = "s"
    workbook.save(tmp_path / "board.xlsx")
    imported = import_values(live.service.site, "test", tmp_path / "board.xlsx")
    assert (imported.values, imported.unmatched, imported.unused_columns) == (2, 2, ["Comment"])
    live.send([*images, mask])
    assert live.settled(mask, "scored").chains[0].results[0]["clinical"] == {"t_stage": "T3"}
    (report,) = live.held_by_pacs(mask)
    assert "from board.xlsx" in str(report.to_json())


def test_missing_values_are_awaited_and_the_watched_folder_then_brings_the_fusion(live):
    images, mask, _ = new_study()
    live.send([*images, mask])
    assert "T stage" in eventually(lambda: live.view(mask).chains[0].reason)
    assert live.held_by_pacs(mask) == []
    study = live.settled(mask, "imaging only").id

    table = live.config.clinical.folder / "stages.csv"
    note = table.with_name("stages.csv.refused.txt")
    table.write_text(
        f"patient id;accession number;T stage\n{mask.PatientID};{mask.AccessionNumber};T7\n"
    )
    eventually(note.exists)
    assert "row 2, column 'T stage'" in note.read_text()
    assert "refused" in live.service.status().problems[0]
    table.write_text(table.read_text().replace("T7", "T2"))
    live.settled(mask, "scored")
    alone, fused = live.held_by_pacs(mask)
    assert "IMAGING ONLY" in results(alone)
    assert "IMAGING ONLY" not in results(fused)
    assert probabilities(alone) != probabilities(fused)
    assert not note.exists()

    # Saving the table again must not undo a later correction, and importing it on purpose must.
    live.command("clinical", "set", study, "t_stage=T4")
    assert import_values(live.service.site, "test", table, watched=True).values == 0
    assert import_values(live.service.site, "test", table).values == 1


@pytest.mark.parametrize("arrived", [True, False])
def test_a_watched_table_that_repeats_a_value_does_not_undo_its_correction(live, tmp_path, arrived):
    images, mask, _ = new_study()
    site, key = live.service.site, StudyKey(mask.PatientID, accession=mask.AccessionNumber)
    if arrived:
        live.send(images[:1])
        live.view(mask)

    def after(name, stage):
        row = f"{key.patient_id},{key.accession},{stage}"
        (tmp_path / name).write_text(f"patient id,accession,T stage\n{row}\n")
        import_values(site, "test", tmp_path / name, watched=True)
        with site.ledger.read() as session:
            newest = entries_by_patient(session, {key.patient_id})[key.patient_id][-1]
        return newest.value, newest.source

    assert after("monday.csv", "T1") == ("T1", "from monday.csv")
    give_values(site, "ada", live.view(mask).id if arrived else key, {"T stage": "T3"})
    assert after("tuesday.csv", "T1") == after("copy.csv", "T1") == ("T3", "entered by ada")
    assert after("friday.csv", "T2") == ("T2", "from friday.csv")
    # As when the service starts again.
    assert after("tuesday.csv", "T1") == ("T2", "from friday.csv")


def test_a_watched_table_that_cannot_be_read_gets_a_note(live, tmp_path):
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    watched = WatchedFolder(live.service.site, tmp_path)
    watched.look()
    watched.look()
    assert "XLSX" in (tmp_path / "old.xls.refused.txt").read_text().upper()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient id,t_stage\nA,T1\n", "one of 'accession number'"),
        ("patient id,accession,t_stage\nA,1,T1\nB,,T1\n", "row 3.*the study by its"),
        ("patient id,accession,t_stage\nA,1,T1\n,2,T1\n", "row 3.*ID is missing"),
        ("patient id,accession,t_stage\nA,1,T1\nA,1,T2\n", "row 3.*another t_stage"),
        ("patient id,accession,grade\nA,1,2\n", "no column that an installed model takes"),
        ("patient id,accession,t_stage\nA,1.93592E+15,T1\n", "row 2.*spreadsheet has rounded"),
        ("patient id,study date,t_stage\nA,01/02/2020,T1\n", "day or the month first"),
        ("patient id,accession,t_stage\nA,1,T1\n123,{accession},T1\n", "row 3.*is of patient"),
    ],
)
def test_a_faulty_table_imports_nothing(live, tmp_path, text, message):
    images, mask, _ = new_study()
    live.send(images[:1])
    live.view(mask)
    (tmp_path / "values.csv").write_text(text.format(accession=mask.AccessionNumber))
    with pytest.raises(Refusal, match=message):
        import_values(live.service.site, "test", tmp_path / "values.csv")
    with live.service.site.ledger.read() as session:
        assert not session.scalar(select(func.count()).where(ClinicalEntry.patient_id == "A"))
