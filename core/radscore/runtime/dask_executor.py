"""Runs jobs on a Dask cluster, and finds the cluster again after losing it."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import dask.config
from distributed import Client, KilledWorker, Security

from radscore.runtime.cluster import Cluster, ClusterUnavailable
from radscore.runtime.dask_task import VERSION, run_parcel
from radscore.runtime.parcel import pack
from radscore.runtime.workers import BaseExecutor, Crashed, Item, Result, stop_if

log = logging.getLogger(__name__)

MAX_SLOTS = 256
CHECK_SECONDS = 0.5
# How long the scheduler may take to answer, and a job may wait for a cluster with no workers.
PATIENCE_SECONDS = 20.0


class ClusterExecutor(BaseExecutor):
    def __init__(self, cluster: Cluster, timeout: float, memory_bytes: int | None) -> None:
        super().__init__(MAX_SLOTS)
        # Tasks carry their data on purpose: scattered data would die with its worker.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        self._cluster = cluster
        self._limits = timeout, memory_bytes
        self._client: Any = None
        self._slots = 0
        self._problem = "has not answered"
        self._turns = threading.Condition()
        self._waiting: list[object] = []
        self._running = 0
        self._keeper = threading.Thread(target=self._keep_connected, daemon=True)
        self._keeper.start()

    @property
    def slots(self) -> int:
        """Zero while the scheduler cannot be reached."""
        return self._slots

    def run(
        self, function: Callable[[Item], Result], item: Item, unwanted: Callable[[], bool]
    ) -> Result:
        with self._turn(unwanted) as client:
            # In a partial, Dask neither searches the job nor prints it.
            task = partial(run_parcel, pack(function, item), self._limits, VERSION)
            answer = self._answer(client, task, unwanted)
        result: Result
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result

    def close(self) -> None:
        super().close()
        # It may be in the middle of an attempt to connect, which holds nothing worth waiting for.
        self._keeper.join(PATIENCE_SECONDS if self._client else 0)

    @contextmanager
    def _turn(self, unwanted: Callable[[], bool]) -> Iterator[Any]:
        """A job's files are read only when a worker is free, so memory follows the slots."""
        with self._turns:
            self._waiting.append(ticket := object())
            try:
                for _ in self._while_there_are_workers(unwanted):
                    if self._waiting[0] is ticket and self._running < self._slots:
                        break
                    self._turns.wait(CHECK_SECONDS)
                self._running += 1
                client = self._client
            finally:
                self._waiting.remove(ticket)
                self._turns.notify_all()
        try:
            yield client
        finally:
            with self._turns:
                self._running -= 1
                self._turns.notify_all()

    def _answer(
        self, client: Any, task: Callable[[], bytes], unwanted: Callable[[], bool]
    ) -> bytes:
        done = threading.Event()
        with self._blaming_the_cluster():
            future = client.submit(task, pure=False)
            future.add_done_callback(lambda _: done.set())
        try:
            for _ in self._while_there_are_workers(unwanted):
                if done.wait(CHECK_SECONDS) or client is not self._client:
                    break
            with self._blaming_the_cluster():
                answer: bytes = future.result(PATIENCE_SECONDS)
                return answer
        finally:
            # The scheduler then forgets the job's data, and a worker stops running it.
            future.release()

    def _while_there_are_workers(self, unwanted: Callable[[], bool]) -> Iterator[None]:
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < PATIENCE_SECONDS:
            stop_if(unwanted)
            yield
            if self._slots:
                last_seen = time.monotonic()
        raise ClusterUnavailable(f"The cluster at {self._cluster.address} {self._problem}.")

    @contextmanager
    def _blaming_the_cluster(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise Crashed from None
        except Exception as error:  # noqa: BLE001 - a job's own errors come back as its answer
            raise ClusterUnavailable(
                f"The cluster at {self._cluster.address} lost the job ({_cause(error)})."
            ) from None

    def _keep_connected(self) -> None:
        while not self._closed.is_set():
            try:
                self._client = self._client or self._connect()
                if self._client.status != "running":
                    raise ConnectionError("the connection was lost")
                threads = self._client.nthreads(callback_timeout=PATIENCE_SECONDS)
                self._found(min(sum(threads.values()), MAX_SLOTS), "has no workers")
            except Exception as error:  # noqa: BLE001 - Dask raises many kinds, bare ones too
                self._found(0, f"cannot be reached ({_cause(error)})")
                self._disconnect()
            self._closed.wait(CHECK_SECONDS)
        self._disconnect()

    def _found(self, slots: int, problem: str) -> None:
        if self._slots and not slots:
            log.warning("The cluster at %s %s.", self._cluster.address, problem)
        with self._turns:
            self._slots, self._problem = slots, problem
            self._turns.notify_all()

    def _connect(self) -> Any:
        cluster, security = self._cluster, Security(require_encryption=False)
        if cluster.trusted:
            security = Security(
                require_encryption=True,
                tls_ca_file=str(cluster.trusted),
                tls_client_cert=str(cluster.certificate),
                tls_client_key=str(cluster.key),
            )
        return Client(
            cluster.address,
            security=security,
            timeout=PATIENCE_SECONDS / 4,
            set_as_default=False,
            # A worker may be in a network that only the scheduler reaches.
            direct_to_workers=False,
        )

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.close(timeout=CHECK_SECONDS)


def _cause(error: BaseException) -> str:
    error = error.__cause__ or error
    return " ".join(str(error).split()) or type(error).__name__
