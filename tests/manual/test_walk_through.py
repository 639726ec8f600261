"""A physicist, an administrator and a radiologist follow the manual, against a real Orthanc."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import SimpleITK as sitk

from radscore.cli.main import main
from radscore.phantom.study import phantom_study, write_study
from radscore.phantom.volumes import phantom_volumes
from radscore.report.text import as_text
from radscore.tables.read import read_table
from radscore.tables.write import write_csv
from support.certificates import make_authority
from support.manual import Page, commands, mentioned
from support.orthanc import free_port, orthanc, tls_settings
from support.recipe_cohorts import GRID
from support.running_service import eventually, probabilities
from support.service_cases import DEMO_MODEL

COHORT, LATER = range(1, 25), range(25, 37)


def study(seed, **options):
    options |= {"grid": GRID, "segments": ["GTV"], "AccessionNumber": f"A{1000 + seed}"}
    return phantom_study(seed, positive=seed % 2 == 1, **options)


def stage(seed):
    return f"T{2 + (seed % 2 == 1) + (seed % 5 == 0)}" if seed > 2 else "T3"


def write_cohort(name, seeds):
    for seed in seeds:
        write_study(study(seed), Path(f"dicom/{seed:03}"))
    rows = [(f"{it:03}", f"dicom/{it:03}", it % 2, stage(it)) for it in seeds]
    write_csv(Path(name), ["id", "path", "outcome", "t_stage"], rows)


def write_known(name, column, value_of):
    rows = [(f"PHANTOM-{it}", f"A{1000 + it}", value_of(it)) for it in COHORT]
    write_csv(Path(name), ["patient id", "accession number", column], rows)


@contextmanager
def serving(words):
    with Path("serve.log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "radscore.cli", *words[1:]], stderr=log)
    try:
        eventually(lambda: "Listening" in Path("serve.log").read_text())
        yield
    finally:
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def with_override(page):
    """The manual is for models of patients, and these are of phantoms."""
    for words in page.left:
        if words[1:3] == ["models", "promote"]:
            words += mentioned("docs/physicists.md", "--override REASON", "A test")
    return page


@pytest.fixture
def pacs(program, tmp_path):
    keys = make_authority(program("openssl"), tmp_path, "pacs", "radscore")["pacs"]
    shutil.copy(keys["trusted"], tmp_path / "authorities.crt")
    secured = tls_settings(keys)
    with orthanc(program, tmp_path / "pacs", **secured) as running:
        yield running


def test_from_a_spreadsheet_to_a_second_version_in_the_pacs(pacs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    physicist = with_override(Page("docs/physicists.md"))
    administrator = with_override(Page("docs/administrators.md"))
    write_cohort("cohort.csv", COHORT)
    write_cohort("later-cohort.csv", LATER)
    physicist.run_to("score")
    (scored,) = json.loads(Path("result/result.json").read_text())
    trained = read_table(Path("study/predictions.csv")).numbers("probability")[0]
    assert scored["probability"] == pytest.approx(trained, abs=1e-6)

    administrator.run_to("init")
    monkeypatch.setenv(*administrator.take("export")[1].split("="))
    port = free_port()
    here = {"192.0.2.10:4242": f"127.0.0.1:{pacs.port}", "192.0.2.10": "127.0.0.1"}
    here |= {"0.0.0.0": "127.0.0.1", "11112": str(port)}
    config = administrator.blocks("yaml")[0] + "quiet_seconds: 0.3\nweb: {port: 0}\n"
    for there, local in here.items():
        config = config.replace(there, local)
    Path("radscore.yaml").write_text(config)
    pacs.knows(SimpleNamespace(ae_title="RADSCORE", host="127.0.0.1", port=port), UseDicomTls=True)
    administrator.run_to("check")
    physicist.run_to("models show")

    def reports(count):
        def held():
            return pacs.datasets(Modality="SR", PatientID="PHANTOM-1")

        eventually(lambda: len(held()) == count)
        return held()[-1]

    def said(*words):
        capsys.readouterr()
        assert main(words) == 0
        return capsys.readouterr().out

    with serving(administrator.take("radscore serve")):
        write_known("values.csv", "T stage", stage)
        administrator.run_to("clinical import")
        # The contour alone: its images are fetched.
        pacs.send(pacs.upload(study(1))[-1:])
        assert probabilities(reports(1)) == [pytest.approx(trained, abs=1e-6)]
        pacs.send(pacs.upload(study(1, reading=1)[-1:]))
        assert "REPLACES" in as_text(reports(2))

        pacs.stop()
        administrator.run_to("clinical set")
        eventually(lambda: "waits after" in said("jobs", "explain", "1"))
        with monkeypatch.context() as unconfigured:
            unconfigured.delenv("RADSCORE_CONFIG")
            assert main(["check", "--data-dir=data"]) == 1
            assert "The archive" in capsys.readouterr().out
        pacs.start()
        administrator.run_to("jobs resend")
        reports(3)
        administrator.run_to("jobs withdraw")
        assert "WITHDRAWN" in as_text(reports(4))
        administrator.run_to("jobs rescore")
        assert probabilities(reports(5))

        pacs.send([it for seed in COHORT[1:] for it in pacs.upload(study(seed))])
        eventually(lambda: len(pacs.find(Modality="SR")) == 4 + len(COHORT), 180)
        write_known("outcomes.csv", "outcome", lambda seed: seed % 2)
        physicist.run_to("models shadow")
        eventually(lambda: f"scored {len(COHORT)}" in said("models", "compare", "sarcoma"), 180)
        physicist.run_to("models rollback")
        administrator.run_to("jobs list --data-dir")
    assert capsys.readouterr().out.count("PHANTOM-") == len(COHORT)
    assert physicist.left == administrator.left == []
    assert "phantom" not in Path("serve.log").read_text().casefold()
    assert "A10" not in Path("serve.log").read_text()

    readme = Page("README.md")
    readme.left = readme.left[-1:]
    monkeypatch.delenv("RADSCORE_CONFIG")
    with serving([*readme.take("radscore serve"), "--port=0", "--data-dir=plain"]):
        assert "sarcoma 1 (live)" in Path("serve.log").read_text()


def test_the_reference_pages(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dicom, recipes = Page("docs/dicom.md"), Page("docs/recipes.md")
    write_study(phantom_study(1), Path("STUDY_DIR"))
    shutil.copytree(DEMO_MODEL, "MODEL")
    Path("rules.yaml").write_text(dicom.blocks("yaml")[0])
    dicom.run_to("inspect STUDY_DIR --picture")
    assert Path("check.png").read_bytes().startswith(b"\x89PNG")
    write_cohort("cohort.csv", COHORT[:2])
    recipes.run_to("extract")
    assert len(read_table(Path("features.csv"))) == 2
    assert dicom.left == recipes.left == []

    phantom, names = phantom_volumes(1), {}
    sitk.WriteImage(phantom.images["T1"].to_sitk(), "t1.nii.gz")
    sitk.WriteImage(phantom.lesion.to_sitk(), "tumour.nii.gz")
    exec(Page("docs/features.md").blocks("python")[0], names)
    assert len(names["features"]) == 107

    (usage,) = commands("docs/features.md", "radscore extract")
    Path("params.yaml").write_text("setting: {binWidth: 10}")
    given = {"IMAGE": "t1.nii.gz", "MASK": "tumour.nii.gz", "NAME_OR_NUMBER": "1"}
    given |= {"FILE": "params.yaml", "FILE.csv": "one.csv"}
    words = (it.strip("[]") for it in usage.split()[1:])
    assert main([given.get(it, it) for it in words]) == 0
    contrast = read_table(Path("one.csv")).numbers("original_glcm_Contrast")[0]
    assert contrast == pytest.approx(names["features"]["original_glcm_Contrast"])
