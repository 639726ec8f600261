"""One way to run jobs, on this machine or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from importlib.util import find_spec

from radscore.errors import Refusal
from radscore.runtime.cluster import Cluster, ClusterUnavailable
from radscore.runtime.cores import usable_cores
from radscore.runtime.workers import (
    JOB_TIMEOUT_SECONDS,
    BaseExecutor,
    Crashed,
    Executor,
    Item,
    Prepare,
    Result,
)


def open_executor(
    workers: int,
    timeout: float = JOB_TIMEOUT_SECONDS,
    prepare: Prepare | None = None,
    *,
    memory_bytes: int | None = None,
    cluster: Cluster | None = None,
) -> BaseExecutor:
    """A cluster has its own number of workers, which load what they need with their first job."""
    if cluster is None:
        return Executor(workers, timeout, prepare, memory_bytes=memory_bytes)
    if not find_spec("distributed"):
        raise Refusal("A cluster needs Dask: install radscore with its 'cluster' extra.")
    for file in (cluster.certificate, cluster.key, cluster.trusted):
        if file and not os.access(file, os.R_OK):
            raise Refusal(f"Cannot read {file}, which the cluster's settings name.")
    from radscore.runtime.dask_executor import ClusterExecutor

    return ClusterExecutor(cluster, timeout, memory_bytes)


def describe_failure(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "The computation ran past its time limit."
    if isinstance(error, MemoryError):
        return "The computation ran out of memory."
    if isinstance(error, Crashed):
        return "The computation crashed or ran out of memory."
    if isinstance(error, Refusal | OSError):
        return str(error)
    return f"radscore failed with an internal error ({type(error).__name__}: {error})."


def run_each(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> Iterator[tuple[int, Result | Refusal]]:
    """Gives each item's index and outcome as it finishes, on the user's cluster if there is one.

    An item's failure does not stop the rest. A lost cluster does, since no item is to blame.
    """
    if not items:
        return
    workers = min(workers or usable_cores(), len(items))
    with open_executor(workers, cluster=Cluster.of_user()) as executor:
        indices = {executor.submit(function, item): index for index, item in enumerate(items)}
        for future in as_completed(indices):
            if isinstance(error := future.exception(), ClusterUnavailable):
                raise error
            outcome = future.result() if error is None else Refusal(describe_failure(error))
            yield indices.pop(future), outcome
