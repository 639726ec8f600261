"""The package as users get it: built from its source distribution, and run outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

from support.manual import ROOT

PACKAGES = {
    "core/radscore": "radscore",
    "service/radscore_service": "radscore_service",
    "training/radscore_training": "radscore_training",
    "models": "radscore_models",
    "dicom_config": "radscore_dicom_config",
}


def test_the_wheel_has_every_file_and_runs_the_demo(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info"))
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    for folder, package in PACKAGES.items():
        files = (
            it.relative_to(source / folder) for it in (source / folder).rglob("*") if it.is_file()
        )
        assert [it for it in files if not (installed / package / it).exists()] == []

    script = (
        "import sys, radscore; from radscore.cli.main import main; print(radscore.__file__);"
        "sys.exit(main(['demo', '--once']))"
    )
    environment = os.environ | {"PYTHONPATH": str(installed)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert printed.startswith(str(installed))
    assert "The PACS received" in printed
