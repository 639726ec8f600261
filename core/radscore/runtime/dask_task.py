"""What runs on a Dask worker: one packed job, in a process that can fail alone."""

import logging
import multiprocessing.util
import pickle
import tempfile
import threading
import warnings
from concurrent.futures import CancelledError
from importlib.metadata import version
from pathlib import Path

from distributed import Status, get_worker
from distributed.utils import thread_state  # type: ignore[attr-defined]

from radscore.errors import Refusal
from radscore.runtime.cache import StepCache
from radscore.runtime.cluster import ClusterUnavailable
from radscore.runtime.parcel import Parcel, unpack
from radscore.runtime.workers import Executor

VERSION = version("radscore")

Limits = tuple[float, int | None]

# Each of the Dask worker's threads keeps one process, warm for the next job.
_own = threading.local()


def run_parcel(parcel: Parcel, limits: Limits, sender_version: str) -> bytes:
    """Gives the pickled result and error. Dask would write an error that is raised to its log."""
    try:
        if sender_version != VERSION:
            raise ClusterUnavailable(
                f"A worker has radscore {VERSION}, and this is {sender_version}. Install the same."
            )
        return pickle.dumps((_run(parcel, limits), None))
    except BaseException as error:  # noqa: BLE001 - the sender raises it again
        return pickle.dumps((None, error))


def _run(parcel: Parcel, limits: Limits) -> object:
    worker, key = get_worker(), thread_state.key

    def unwanted() -> bool:
        task = worker.state.tasks.get(key)
        closing = worker.status in (Status.closing, Status.closed)
        return closing or task is None or task.state == "cancelled"

    # Dask removes this folder when the worker stops or, if it was killed, when the next starts.
    home = Path(worker.local_directory)
    with tempfile.TemporaryDirectory(prefix="radscore-job-", dir=home) as scratch:
        try:
            function, item = unpack(parcel, Path(scratch), home)
        except OSError as error:
            raise ClusterUnavailable(f"A worker cannot store a job: {error.strerror}.") from None
        try:
            return _executor(limits).run(function, item, unwanted)
        except Refusal as refusal:
            raise type(refusal)(str(refusal).replace(scratch, "")) from None
        except CancelledError:
            raise ClusterUnavailable("The worker gave the job up.") from None


def _executor(limits: Limits) -> Executor:
    if getattr(_own, "limits", None) != limits:
        if hasattr(_own, "close"):
            _own.close()
        # Dask's nanny makes its worker a daemon, which may start no process. Ours exit with it.
        multiprocessing.current_process().daemon = False
        timeout, memory_bytes = _own.limits = limits
        _own.executor = Executor(1, timeout, _prepare, memory_bytes=memory_bytes)
        # The worker runs no atexit handlers, and would wait for our process for ever as it ends.
        _own.close = multiprocessing.util.Finalize(None, _own.executor.close, exitpriority=100)
    executor: Executor = _own.executor
    return executor


def _prepare() -> None:
    # Libraries quote header values, which do not belong in another machine's log.
    warnings.simplefilter("ignore")
    logging.disable()
    StepCache.of_user().prune()
