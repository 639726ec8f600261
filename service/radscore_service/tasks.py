"""Steps that are repeated in a thread of their own, and woken when there is work for them."""

import logging
import sqlite3
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Self

log = logging.getLogger(__name__)

ERROR_PAUSE_SECONDS = 1
# A peer that hangs must not hold up a stop. Any step may be cut off, and is then done again.
STOP_SECONDS = 5
# After a long step the pause is longer too, so that a flood is dealt with in fewer, larger batches.
PAUSE_PER_SECOND_WORKED, LONGEST_STRETCHED_PAUSE_SECONDS = 4, 1


class Task:
    """A step that returns true has more to do, and is run again at once.

    A scheduler would not do: it drops a call that comes as a run ends, and a report then waits.
    """

    def __init__(self, name: str, step: Callable[[], object], seconds: float) -> None:
        self._step, self._seconds = step, seconds
        self._woken, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._nudged_at = 0.0
        self.finished_at = time.time()

    def wake(self) -> None:
        self._woken.set()

    def nudge(self) -> None:
        """Wakes it only after a lull, so that a stream of calls is dealt with in batches."""
        before, self._nudged_at = self._nudged_at, time.monotonic()
        if self._nudged_at - before > self._seconds:
            self.wake()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.wake()
        self._thread.join(STOP_SECONDS)

    def _repeat(self) -> None:
        logged = ""
        while True:
            self._woken.clear()
            if self._closed.is_set():
                return
            started = time.monotonic()
            try:
                more = self._step()
            except Exception as error:  # noqa: BLE001 - the service outlives any one step
                if (problem := loggable(error)) != logged:
                    log.error("%s failed, and is tried again: %s.", self._thread.name, problem)
                logged = problem
                self._closed.wait(ERROR_PAUSE_SECONDS)
            else:
                self.finished_at, logged = time.time(), ""
                self._woken.wait(0 if more else self._pause(time.monotonic() - started))

    def _pause(self, worked: float) -> float:
        stretched = min(PAUSE_PER_SECOND_WORKED * worked, LONGEST_STRETCHED_PAUSE_SECONDS)
        return max(self._seconds, stretched)


def loggable(error: BaseException) -> str:
    """Without its message, which may quote a header, unless that is the system's own."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(cause := getattr(error, "orig", None), sqlite3.OperationalError):
        return f"the ledger says '{cause}'"
    lines = {Path(it.filename).name: it.lineno for it in traceback.extract_tb(error.__traceback__)}
    where = "".join(f", {name}:{line}" for name, line in lines.items())
    return type(error).__name__ + where
