"""A real Dask scheduler and workers on loopback, over TLS, started as the manual says."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from support.certificates import make_authority
from support.orthanc import free_port


class DaskCluster:
    def __init__(self, openssl, folder):
        self.folder, self.port = folder, free_port()
        self._tls = make_authority(openssl, folder / "tls", "scheduler", "worker", "client")
        self.settings = {"address": f"tls://127.0.0.1:{self.port}", **self._tls["client"]}
        self.processes = {}

    def start_scheduler(self):
        self._start("scheduler", "scheduler", "--port", str(self.port))

    def start_worker(self, name):
        own = ("--local-directory", self.folder / name / "scratch", "--nthreads", "1")
        self._start(name, "worker", self.settings["address"], "--memory-limit", "0", *own)

    def kill(self, name):
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def log(self):
        return (self.folder / "dask.log").read_text()

    def _start(self, name, role, *options):
        tls = self._tls[role]
        command = [
            *(sys.executable, "-m", "dask", role, *options, "--host", "127.0.0.1"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--protocol", "tls"),
            *("--tls-ca-file", tls["trusted"], "--tls-cert", tls["certificate"]),
            *("--tls-key", tls["key"]),
        ]
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "RADSCORE_CACHE": str(self.folder / name / "cache"),
            "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]",
            "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
        }
        with (self.folder / "dask.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, start_new_session=True
            )


@contextmanager
def dask_cluster(program, folder, workers=("first", "second")):
    cluster = DaskCluster(program("openssl"), folder)
    try:
        cluster.start_scheduler()
        for name in workers:
            cluster.start_worker(name)
        yield cluster
    finally:
        for name in list(cluster.processes):
            cluster.kill(name)
