"""Runs jobs in spawned processes, so that one that crashes or hangs fails alone."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from typing import Any, Self, TypeVar

from pebble import ProcessExpired, ProcessPool

from radscore.errors import Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")

JOB_TIMEOUT_SECONDS = 900.0


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_workers() -> int:
    # A job on a large study holds a few GB, so many cores do not mean as many workers.
    return min(usable_cores(), 8)


class Executor:
    """`prepare` runs once in each worker as it starts, to load what jobs will need."""

    def __init__(
        self,
        workers: int,
        timeout: float = JOB_TIMEOUT_SECONDS,
        prepare: Callable[[], object] | None = None,
    ) -> None:
        self._timeout = timeout
        # Forking after numba or OpenMP have started their threads kills the child.
        spawn: Any = multiprocessing.get_context("spawn")
        self._pool = ProcessPool(
            workers, initializer=_start_worker, initargs=[prepare], context=spawn
        )
        # Asking starts the workers, which Pebble would otherwise leave until the first job.
        _ = self._pool.active

    def submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        return self._pool.schedule(function, args=[item], timeout=self._timeout)

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def describe_failure(error: BaseException) -> str:
    if isinstance(error, Refusal | OSError) and not isinstance(
        error, ProcessExpired | TimeoutError
    ):
        return str(error)
    if isinstance(error, TimeoutError):
        return "The computation ran past its time limit."
    if isinstance(error, ProcessExpired | MemoryError):
        return "The computation crashed or ran out of memory."
    return f"radscore failed with an internal error ({type(error).__name__}: {error})."


def run_each(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> Iterator[tuple[int, Result | Refusal]]:
    """Gives each item's index and outcome as it finishes. A failure does not stop the rest."""
    if not items:
        return
    with Executor(min(workers or default_workers(), len(items))) as executor:
        indices = {executor.submit(function, item): index for index, item in enumerate(items)}
        for future in as_completed(indices):
            error = future.exception()
            outcome = future.result() if error is None else Refusal(describe_failure(error))
            yield indices.pop(future), outcome


def _start_worker(prepare: Callable[[], object] | None) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
