"""Steps that the scheduler repeats, and that can be woken when there is work for them."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.schedulers.base import BaseScheduler

# Between two runs that follow each other, so that a stream of arrivals is taken in batches.
BREATH_SECONDS = 0.05


class Task:
    """A step that returns true has more to do, and is run again at once."""

    def __init__(
        self, scheduler: BaseScheduler, step: Callable[[], object], seconds: float
    ) -> None:
        self._scheduler = scheduler
        self._step = step
        self._woken = self._running = False
        self.finished_at = time.time()
        self._job = scheduler.add_job(
            self._run, "interval", seconds=seconds, next_run_time=datetime.now(UTC)
        )

    def wake(self) -> None:
        """A call that just misses the end of a run is made good by the next interval."""
        was_woken, self._woken = self._woken, True
        if not (was_woken or self._running) and self._scheduler.running:
            self._job.modify(next_run_time=datetime.now(UTC))

    def _run(self) -> None:
        self._running = True
        try:
            while self._scheduler.running:
                self._woken = False
                more = self._step()
                self.finished_at = time.time()
                if not (more or self._woken):
                    return
                time.sleep(0 if more else BREATH_SECONDS)
        finally:
            self._running = False
