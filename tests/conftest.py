"""Fixtures for what tests need from outside the project: real data and system programs."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from platformdirs import user_cache_path

import radscore  # noqa: F401 - before any test imports onnxruntime, whose telemetry it turns off

ARCHIVES = Path(os.environ.get("RADSCORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
UNPACKED = user_cache_path("radscore-test-data")

# These run only when they are named, as by 'make test-deployment' and 'make test-bench'.
collect_ignore = ["deploy/slow", "manual/slow"]
# These take a minute or more. Started last, each would leave a core idle.
LONGEST = (
    "training/test_recipes_on_dicom.py",
    "report/test_conformance.py",
    "service/test_models.py",
    "features/test_against_pyradiomics.py",
    "manual/test_walk_through.py",
    "service/test_sarcoma_cohort.py",
    "service/test_chains.py",
    "service/test_with_orthanc.py",
    "console/test_browser.py",
    "soak/test_soak.py",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_step_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RADSCORE_CACHE", str(tmp_path_factory.mktemp("step-cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Gives the folder of a public data set, by its archive's name."""

    def unpack(name):
        archive = ARCHIVES / f"{name}.tar.xz"
        if not archive.is_file():
            pytest.skip(f"needs {archive}")
        if not (UNPACKED / name).is_dir():
            UNPACKED.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=UNPACKED) as scratch, tarfile.open(archive) as tar:
                # Debian 12's Python has no filters yet.
                tar.extraction_filter = getattr(tarfile, "data_filter", None)
                tar.extractall(scratch)
                # Another test process may have been quicker.
                if not (UNPACKED / name).is_dir():
                    Path(scratch, name).rename(UNPACKED / name)
        return UNPACKED / name

    return unpack


@pytest.fixture(scope="session")
def program():
    """Gives the path of a system program."""

    def find(name):
        # Not pynetdicom's scripts of the same names as dcmtk's.
        path = shutil.which(name, path=f"/usr/local/bin:/opt/homebrew/bin:/usr/sbin:{os.defpath}")
        return path or pytest.skip(f"needs the program {name}")

    return find


@pytest.fixture(scope="session")
def pyradiomics():
    return pytest.importorskip("radiomics", reason="needs pyradiomics: see 'make reference'")


def pytest_collection_modifyitems(items):
    rank = {Path(__file__).parent / name: at for at, name in enumerate(LONGEST)}
    items.sort(key=lambda item: rank.get(item.path, len(rank)))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("RADSCORE_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nRADSCORE_NO_SKIPS is set, and tests were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
