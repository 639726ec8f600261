"""Runs jobs in spawned processes, so that one that crashes, hangs or overeats fails alone."""

import logging
import multiprocessing
import os
import queue
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
from pebble import ProcessExpired, ProcessPool

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
Prepare = Callable[[], object]

JOB_TIMEOUT_SECONDS = 900.0
WATCH_SECONDS = 0.05


class Crashed(Exception):
    """The process that ran a job is gone."""


class BaseExecutor(ABC):
    """Jobs start in the order given. Cancelling a job's future stops it, even once it runs."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, "radscore-job")
        self._closed = threading.Event()

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many jobs can run at once."""

    @abstractmethod
    def run(
        self, function: Callable[[Item], Result], item: Item, unwanted: Callable[[], bool]
    ) -> Result:
        """Waits for the result, and raises CancelledError as soon as it is `unwanted`."""

    def submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        future: Future[Result] = Future()

        def unwanted() -> bool:
            return future.cancelled() or self._closed.is_set()

        def settle() -> None:
            # The future may be cancelled at any moment.
            with suppress(InvalidStateError):
                try:
                    stop_if(unwanted)
                    future.set_result(self.run(function, item, unwanted))
                except CancelledError:
                    future.cancel()
                except BaseException as error:  # noqa: BLE001 - the future raises it again
                    future.set_exception(error)
            if future.cancelled():
                future.set_running_or_notify_cancel()

        self._threads.submit(settle)
        return future

    def close(self) -> None:
        """Cancels the jobs that are not done."""
        self._closed.set()
        self._threads.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Executor(BaseExecutor):
    """`prepare` runs once in each worker as it starts, to load what jobs will need.

    A job fails when its worker's resident memory passes `memory_bytes`.
    """

    def __init__(
        self,
        workers: int,
        timeout: float = JOB_TIMEOUT_SECONDS,
        prepare: Prepare | None = None,
        *,
        memory_bytes: int | None = None,
    ) -> None:
        super().__init__(workers)
        self._workers = [_Worker(timeout, prepare, memory_bytes) for _ in range(workers)]
        # The worker that finished last has the warmest caches.
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    @property
    def slots(self) -> int:
        return len(self._workers)

    def run(
        self, function: Callable[[Item], Result], item: Item, unwanted: Callable[[], bool]
    ) -> Result:
        worker = self._idle.get()
        try:
            return worker.run(function, item, unwanted)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        super().close()
        with ThreadPoolExecutor(self.slots) as together:
            together.map(_Worker.stop, self._workers)


class _Worker:
    """A pool of one: in a shared pool, the death of an idle worker fails every other's job."""

    def __init__(self, timeout: float, prepare: Prepare | None, memory_bytes: int | None) -> None:
        self._timeout = timeout
        self._prepare = prepare
        self._memory_bytes = memory_bytes
        self._start()

    def run(
        self, function: Callable[[Item], Result], item: Item, unwanted: Callable[[], bool]
    ) -> Result:
        try:
            return self._attempt(function, item, unwanted)
        except BrokenProcessPool:
            # The worker died while it had no job, which is not this one's fault.
            try:
                return self._attempt(function, item, unwanted)
            except BrokenProcessPool:
                raise Crashed from None

    def stop(self) -> None:
        self._pool.stop()
        self._pool.join()

    def _start(self) -> None:
        # Forking after numba or OpenMP have started their threads kills the child.
        spawn: Any = multiprocessing.get_context("spawn")
        self._pool = ProcessPool(1, initializer=_set_up, initargs=[self._prepare], context=spawn)
        # This also starts the process, which Pebble would otherwise leave until the first job.
        self._pid = self._pool.schedule(os.getpid)

    def _attempt(
        self, function: Callable[[Item], Result], item: Item, unwanted: Callable[[], bool]
    ) -> Result:
        job: Future[Result] | None = None
        try:
            if not self._pool.active:
                raise BrokenProcessPool
            job = self._pool.schedule(function, args=[item], timeout=self._timeout)
            while not wait([job], WATCH_SECONDS).done:
                stop_if(unwanted)
                self._watch_memory()
            return job.result()
        except (
            BrokenProcessPool,
            CancelledError,
            MemoryError,
            ProcessExpired,
            TimeoutError,
        ) as end:
            if job and not job.done() and (process := self._process()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.stop()
            self._start()
            if isinstance(end, ProcessExpired):
                raise Crashed from None
            raise

    def _process(self) -> psutil.Process | None:
        if self._pid.done() and not self._pid.exception():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(self._pid.result())
                # The number of a dead worker may have gone to another process.
                return process if process.ppid() == os.getpid() else None
        return None

    def _watch_memory(self) -> None:
        # Not an rlimit, which also counts what thread pools reserve and never touch.
        if self._memory_bytes and (process := self._process()):
            with suppress(psutil.NoSuchProcess):
                if process.memory_info().rss > self._memory_bytes:
                    raise MemoryError


def stop_if(unwanted: Callable[[], bool]) -> None:
    if unwanted():
        raise CancelledError


def _set_up(prepare: Prepare | None) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Python's handlers wait for compiled code to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # When the machine runs out of memory, Linux then kills a worker and spares its parent.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        if prepare:
            prepare()
    except Exception as error:  # noqa: BLE001 - only the jobs that need it fail, with their reason
        log.warning("A worker could not prepare for its jobs (%s).", type(error).__name__)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
