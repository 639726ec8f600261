"""Jobs for the executors' tests. Workers import this module, so it stays light."""

import ctypes
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from radscore.errors import Incomplete
from radscore.runtime.cache import StepCache
from radscore.runtime.parcel import REUSABLE

MEMORY_BYTES = 300 * 2**20


def act(how):
    if how == "crash":
        os.abort()
    if how == "hang":
        # With the interpreter's lock held, like a loop in compiled code.
        ctypes.PyDLL(None).sleep(600)
    if how == "overeat":
        held = b"x" * (MEMORY_BYTES + 2**20)
        time.sleep(600)
        return held
    if how == "refuse":
        raise Incomplete("A slice is missing.")
    if how == "bug":
        return {}["key"]
    return os.getpid()


def wait_for(flag):
    """Says that it has started, and ends when the flag is there. A text path is not shipped."""
    Path(f"{flag}.{os.getpid()}.started").touch()
    while not Path(flag).exists():
        time.sleep(0.01)
    return os.getpid()


def started(flag, count=1):
    """The processes that have started waiting for the flag."""
    eventually(lambda: len(list(flag.parent.glob(f"{flag.name}.*.started"))) >= count)
    return [int(it.name.split(".")[-2]) for it in flag.parent.glob(f"{flag.name}.*.started")]


def eventually(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)


@dataclass(frozen=True)
class Look:
    paths: dict
    cache: StepCache
    bundle: Path | None = field(default=None, metadata=REUSABLE)


def look(job):
    """What the job sees of its files."""
    for path in job.paths.values():
        if not path.exists():
            raise Incomplete(f"{path} does not exist.")
    return {
        "files": {name: contents(path) for name, path in job.paths.items()},
        "places": [str(path) for path in job.paths.values()],
        "bundle": job.bundle and (str(job.bundle), contents(job.bundle)),
        "cache": str(job.cache.folder),
    }


def contents(path):
    files = [path] if path.is_file() else [it for it in path.rglob("*") if it.is_file()]
    return {
        str(it.relative_to(path.parent)): (it.read_bytes(), it.stat().st_mtime_ns) for it in files
    }
