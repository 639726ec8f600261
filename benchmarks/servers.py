"""`radscore serve` and Orthanc as processes of their own, set up as the tests do it."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from radscore_service.config import SiteConfig
from radscore_service.demo import DEMO_MODEL

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from soak.hospital import Hospital, hospital

QUIET_SECONDS = SiteConfig().quiet_seconds
PHANTOM_SITE = {"model": str(DEMO_MODEL), "clinical": {"wait_seconds": 0}}


def program(name: str) -> str:
    """Not pynetdicom's scripts of the same names as dcmtk's."""
    path = shutil.which(name, path=f"/usr/local/bin:/opt/homebrew/bin:/usr/sbin:{os.defpath}")
    return path or sys.exit(f"This needs the program {name}.")


@contextmanager
def hospital_in(folder: Path, **settings: Any) -> Iterator[Hospital]:
    """Once the console is up and the workers have loaded the models."""
    with hospital(program, folder, **settings) as live:
        while not console_of(live):
            assert live.service.process.poll() is None, "".join(live.service.log)
            time.sleep(0.05)
        live.await_idle()
        yield live


def console_of(live: Hospital) -> str:
    lines = (it for it in live.service.log if "The console is at" in it)
    return next((it.split()[-1].removesuffix(".") for it in lines), "")
