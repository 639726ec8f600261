"""Measures time and peak memory, for every benchmark. It needs Linux, and no package.

A peak is the sum of the resident high-water marks of a process and of its descendants that live at
one time. That errs high, since each process counts the libraries that they share.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

RADSCORE = Path(sys.executable).with_name("radscore")
# Only to see the workers that end early: the kernel keeps each process's peak in between.
SAMPLE_SECONDS = 0.2
_ENDED = (FileNotFoundError, ProcessLookupError)


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float
    said: str = ""

    def __str__(self) -> str:
        taken = f"{self.seconds * 1000:.3g} ms" if self.seconds < 0.1 else f"{self.seconds:.2f} s"
        return f"{taken}, {self.megabytes:,.0f} MB"


def _family(pid: int) -> Iterator[Path]:
    yield (own := Path(f"/proc/{pid}"))
    with suppress(*_ENDED):
        for thread in (own / "task").iterdir():
            with suppress(*_ENDED):
                for child in (thread / "children").read_text().split():
                    yield from _family(int(child))


def _high_water(pid: int) -> float:
    kilobytes = 0
    for process in _family(pid):
        with suppress(*_ENDED):
            status = (process / "status").read_text(errors="replace")
            kilobytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return kilobytes / 1024


class Meter:
    """The time of a `with` block, and the peak memory of a process and its workers during it."""

    def __init__(self, pid: int) -> None:
        self._pid, self._done = pid, threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def __enter__(self) -> "Meter":
        for process in _family(self._pid):
            with suppress(*_ENDED):
                # Resets the high-water mark.
                (process / "clear_refs").write_text("5")
        self._before = self._peak = _high_water(self._pid)
        self._sampler.start()
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        seconds = time.perf_counter() - self._start
        self._done.set()
        self._sampler.join()
        self.total = Cost(seconds, max(self._peak, _high_water(self._pid)))
        self.added = Cost(seconds, self.total.megabytes - self._before)

    def _sample(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            self._peak = max(self._peak, _high_water(self._pid))


def calls(*jobs: Callable[[], object], repeats: int = 3) -> list[Cost]:
    """Each job's shortest time, and what its last call added to this process's memory.

    They take turns, so that a busy moment hits them alike.
    """
    costs: list[list[Cost]] = [[] for _ in jobs]
    for left in reversed(range(repeats)):
        for job, own in zip(jobs, costs, strict=True):
            if not left:
                # Or the job would fill memory that an earlier one freed, and seem to need none.
                ctypes.CDLL(None).malloc_trim(0)
            with Meter(os.getpid()) as meter:
                job()
            own.append(meter.added)
    return [replace(own[-1], seconds=min(own).seconds) for own in costs]


def command(line: Sequence[object], environment: Mapping[str, str] | None = None) -> Cost:
    """Through a small process, because Linux counts a parent's memory in its child's peak."""
    launcher = [sys.executable, "-I", __file__, *map(str, line)]
    env = {**os.environ, **(environment or {})}
    return Cost(*json.loads(subprocess.check_output(launcher, env=env)))


def _launch(line: Sequence[str]) -> None:
    with Meter(os.getpid()) as meter:
        done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(line)} failed: {done.stdout}{done.stderr}")
    # The samples miss a peak in a process's last moment.
    largest = getrusage(RUSAGE_CHILDREN).ru_maxrss / 1024
    print(json.dumps([meter.added.seconds, max(meter.added.megabytes, largest), done.stdout]))


if __name__ == "__main__":
    _launch(sys.argv[1:])
