"""The public test data, unpacked where the tests keep it."""

import os
import tarfile
from pathlib import Path

from platformdirs import user_cache_path

ARCHIVES = Path(os.environ.get("RADSCORE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data(name: str) -> Path:
    unpacked = user_cache_path("radscore-test-data")
    if not (unpacked / name).is_dir():
        with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
            archive.extractall(unpacked, filter="data")
    return unpacked / name
