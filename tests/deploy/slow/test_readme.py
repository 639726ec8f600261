"""The README, for an ordinary user of a Debian 12 that has only the packages that it names."""

import re

import pytest
from pydicom import dcmread

from radscore.phantom.study import phantom_study, write_study
from radscore.tables.write import write_csv
from support.debian import machine
from support.manual import commands
from support.recipe_cohorts import GRID
from support.running_service import eventually, probabilities


@pytest.fixture(scope="module")
def bare(debian, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    packages = "make python3-venv libgomp1"
    with machine(debian("bookworm"), folder, packages, "newcomer") as running:
        yield running


def test_the_demo_runs_and_the_tests_skip_what_is_missing(bare):
    demo, test = commands("README.md", "make demo")
    with bare.started(demo, until="Ctrl-C") as printed:
        assert "The PACS received" in printed
        assert "Open the console at" in printed
    printed = bare.run(test)
    assert re.search(r"\d+ passed, \d+ skipped", printed)
    reasons = re.findall(r"^SKIPPED \S+ \S+ (.*)", printed, re.MULTILINE)
    assert "needs the program Orthanc" in reasons
    assert [it for it in reasons if not it.startswith("needs ")] == []


def test_an_installed_radscore_trains_and_serves(bare):
    for seed in range(24):
        study = phantom_study(seed, positive=seed % 2 == 1, grid=GRID)
        write_study(study, bare.checkout / "dicom" / str(seed))
    rows = [(seed, f"dicom/{seed}", seed % 2) for seed in range(24)]
    write_csv(bare.checkout / "cohort.csv", ["id", "path", "outcome"], rows)
    (bare.checkout / "cohort.csv").chmod(0o644)

    lines = commands("README.md", "python3 -m venv")
    with bare.started(*lines, until="The console is at") as printed:
        assert "The PACS received" in printed
        bare.run(
            lines[1],
            "storescp --ae-title PACS --output-directory pacs 4242 >/dev/null 2>&1 &",
            "storescu --called-aet RADSCORE --required-contexts --recurse 127.0.0.1 11112 dicom/1",
        )
        # The picture follows the report.
        eventually(lambda: list(bare.checkout.glob("pacs/SC.*")), 300)
    (report,) = (it for it in map(dcmread, bare.checkout.glob("pacs/*")) if it.Modality == "SR")
    (probability,) = probabilities(report)
    assert probability > 0.5
