"""'make test-deployment' runs these. They install from the package mirrors, on a Debian apart."""

import shutil
from functools import cache

import pytest

from support.debian import bootstrap


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    """Gives a minimal system's folder, by the name of its release."""
    folder = tmp_path_factory.mktemp("debian")
    yield cache(lambda suite: bootstrap(suite, folder / suite))
    shutil.rmtree(folder)
