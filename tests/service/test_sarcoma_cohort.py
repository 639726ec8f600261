"""The main job on real patients: train, serve, and find each score in a real PACS."""

import json
import subprocess

import pytest
from pydicom import dcmread

from radscore.cli.main import main
from radscore.tables.read import read_table
from radscore.tables.write import write_csv
from support.orthanc import orthanc
from support.running_service import eventually, probabilities, results, running_service


@pytest.fixture(scope="module")
def trained(real_data, tmp_path_factory):
    data, folder = real_data("sarcoma-cohort"), tmp_path_factory.mktemp("sarcoma")
    labels = read_table(data / "labels.csv")
    cases = zip(labels.text("patient_id"), labels.text("lung_metastasis"), strict=True)
    rows = [(patient, data / "dicom" / patient, outcome) for patient, outcome in cases]
    write_csv(folder / "cohort.csv", ["id", "path", "outcome"], rows)
    assert main(["train", "auto", f"--cohort={folder / 'cohort.csv'}", f"--out={folder}/out"]) == 0
    return folder / "out"


def test_every_patient_gets_the_probability_of_training(real_data, program, trained, tmp_path):
    predictions = read_table(trained / "predictions.csv")
    expected = dict(zip(predictions.text("id"), predictions.numbers("probability"), strict=True))
    assert len(expected) == 51
    with orthanc(program, tmp_path / "pacs") as pacs:
        # These contours cite images that do not exist, which are awaited before geometry decides.
        settings = {"destinations": {"pacs": {"address": pacs.address, "picture": False}}}
        settings |= {"workers": 2, "wait_seconds": 2, "quiet_seconds": 1}
        with running_service(trained / "model", tmp_path, **settings) as live:
            pacs.knows(live.address)
            studies = {}
            for patient in expected:
                files = sorted((real_data("sarcoma-cohort") / "dicom" / patient).rglob("*.dcm"))
                studies[patient] = dcmread(files[0]).StudyInstanceUID
                pacs.send(pacs.upload(files))
            eventually(lambda: len(pacs.find(Modality="SR")) >= 51, 300)
        assert (len(pacs.get("/patients")), len(pacs.get("/studies"))) == (51, 51)
        for patient, study in studies.items():
            (report,) = pacs.datasets(Modality="SR", PatientID=patient, StudyInstanceUID=study)
            assert probabilities(report) == [pytest.approx(expected[patient], abs=1e-6)]
            report.save_as(tmp_path / "report.dcm")
            command = [program("dciodvfy"), tmp_path / "report.dcm"]
            verdict = subprocess.run(command, capture_output=True, text=True).stderr
            assert "ComprehensiveSR" in verdict
            assert "Error" not in verdict


def test_a_prostate_adc_is_not_scored(real_data, trained, tmp_path, capsys):
    prostate = real_data("prostate-adc-seg")
    assert main(["score", str(trained / "model"), str(prostate), f"--out={tmp_path}"]) == 1
    (result,) = json.loads((tmp_path / "result.json").read_text())
    assert (result["status"], result["probability"]) == ("not scored", None)
    assert "needs axial T1" in result["reason"]
    assert result["reason"] in capsys.readouterr().err
    with running_service(trained / "model", tmp_path, wait_seconds=0.5) as live:
        live.send([dcmread(it) for it in prostate.rglob("*.dcm")])
        report = live.next_report()
    assert "NOT SCORED" in results(report)
    assert not probabilities(report)
