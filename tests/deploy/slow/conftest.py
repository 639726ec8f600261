"""'make test-deployment' runs these. They install from the package mirrors, on a Debian apart."""

import os
import shutil
from functools import cache

import pytest

from support.debian import bootstrap

PROGRAMS = ("debootstrap", "systemd-nspawn", "slirp4netns")


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    """Gives a minimal system's folder, by the name of its release."""
    missing = [it for it in PROGRAMS if not shutil.which(it)] + ["root"] * (os.geteuid() != 0)
    if missing:
        pytest.fail(f"needs {', '.join(missing)}", pytrace=False)
    folder = tmp_path_factory.mktemp("debian")
    yield cache(lambda suite: bootstrap(suite, folder / suite))
    shutil.rmtree(folder)
