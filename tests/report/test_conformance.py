"""Every kind of report, in the hands of other people's programs."""

import subprocess
from pathlib import Path

import pytest
from pydicom import dcmread

from radscore.dicom.study import read_folder, read_studies
from radscore.pipeline.score import assess
from radscore.report.chain import Link
from radscore.report.pdf import build_pdf
from radscore.report.picture import build_picture
from radscore.report.sr import build_report, encode
from radscore.report.sr_classes import SR_CLASSES
from support.orthanc import orthanc
from support.report_cases import GIVEN, worked_model

PIXELMED = Path("/usr/share/java/pixelmed.jar")
DRIVER = Path(__file__).parents[1] / "support" / "ValidateReports.java"


@pytest.fixture(scope="module")
def files(kinds, tmp_path_factory):
    folder, objects = tmp_path_factory.mktemp("objects"), {}
    for name, (assessment, link) in kinds.items():
        objects[f"{name}.sr"] = build_report(assessment, link)
        objects[f"{name}.picture"] = build_picture(assessment, link)
        objects[f"{name}.pdf"] = build_pdf(assessment, link)
    for sr_class in list(SR_CLASSES)[1:]:
        for name in ("replacing", "rtstruct"):
            objects[f"{name} as {sr_class}.sr"] = build_report(*kinds[name], sr_class)
    for name, dataset in objects.items():
        (folder / name).write_bytes(encode(dataset))
    return sorted(folder.iterdir())


def output(*command):
    done = subprocess.run(command, capture_output=True, check=True)
    return (done.stdout + done.stderr).decode(errors="replace")


def assert_valid(path, program):
    verdict = output(program("dciodvfy"), path)
    assert "Error" not in verdict, (path.name, verdict)
    if path.suffix == ".sr":
        lines = output(program("dsrdump"), path).splitlines()
        # dcmtk cannot check the lengths of UTF-8 text, and says so.
        remarks = [it for it in lines if it[:2] in ("E:", "W:", "F:") and "ISO_IR 192" not in it]
        assert not remarks, path.name


def test_dciodvfy_and_dsrdump_find_no_error(files, program):
    for path in files:
        assert_valid(path, program)


@pytest.mark.parametrize(
    ("archive", "sequence", "segment"),
    [("prostate-adc-seg", "ADC", "Lesion"), ("sarcoma-ct-mr", "T1-UNSTATED", "GTV_Mass_MR*")],
)
def test_nor_do_they_in_reports_on_real_studies(
    real_data, program, tmp_path, archive, sequence, segment
):
    study = read_folder(real_data(archive))
    assessment = assess(worked_model(sequence, segments=[segment]), study, GIVEN)
    assert assessment.scored
    for name, build in {"a.sr": build_report, "a.sc": build_picture, "a.pdf": build_pdf}.items():
        (tmp_path / name).write_bytes(encode(build(assessment, Link())))
        assert_valid(tmp_path / name, program)


def test_pixelmed_finds_no_error_but_in_a_report_that_was_spoilt(files, program, tmp_path):
    if not PIXELMED.is_file():
        pytest.skip(f"needs {PIXELMED}")
    spoilt = dcmread(next(path for path in files if path.name == "withdrawn.sr"))
    del spoilt.ContentSequence[2]
    spoilt.save_as(tmp_path / "spoilt")
    reports = [path for path in files if path.suffix == ".sr"]
    limits = (f"-Djdk.xml.xpath{it}Limit=0" for it in ("ExprOp", "ExprGrp", "TotalOp"))
    java = (program("java"), "-XX:+UseSerialGC", *limits)
    printed = output(*java, "-cp", PIXELMED, DRIVER, tmp_path / "spoilt", *reports)
    _, first, *verdicts = printed.split("FILE ")
    assert "Error" in first
    for path, verdict in zip(reports, verdicts, strict=True):
        assert "Error" not in verdict, verdict
        assert "IOD validation complete" in verdict
        # It looks for templates only in the classes that can hold numbers.
        assert ("Found Root Template TID_1500" in verdict) != ("basic-text" in path.name)


def test_orthanc_stores_each_under_its_patient_and_study(files, kinds, program, tmp_path):
    with orthanc(program, tmp_path) as pacs:
        store = (program("storescu"), "--required", "-aec", "ORTHANC", "127.0.0.1", str(pacs.port))
        output(*store, *files)
        for path in files:
            sent = dcmread(path)
            (stored,) = pacs.datasets(SOPInstanceUID=sent.SOPInstanceUID)
            study = kinds[path.stem.split(" as ")[0]][0].study
            assert (stored.PatientID, stored.StudyInstanceUID) == (study.patient_id, study.uid)
            assert stored == sent


def test_none_counts_as_input_when_routed_back(files):
    assert files
    assert read_studies(files) == []
