"""What goes wrong around the service, at random moments."""

import errno
import random
import resource
import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil

from soak.hospital import own_port
from support.service_cases import MODEL

RESERVE_BYTES = 50_000_000


class Troubles:
    def __init__(self, hospital, seed, small_disk, seconds):
        """Each trouble lasts for up to `seconds`, and so does the peace before it.

        `small_disk` is a file system that holds the service's data and may be filled. Without
        one, a limit on the size of its files makes every write of the service fail instead.
        """
        self._service, self._pacs, self._small_disk = hospital.service, hospital.pacs, small_disk
        self._random, self._seconds = random.Random(seed), seconds
        self.counts, self.faults = Counter(), []
        # Nobody gives a command while the disk is full to its last block.
        self.ledger_writable = threading.Lock()
        self.promotions, self.live_version = threading.Lock(), "1"

    def one_round(self):
        troubles = [self._kill_service, self._kill_worker] * 2
        troubles += [self._outage, self._full_disk, self._change_version]
        for trouble in self._random.sample(troubles, len(troubles)):
            self._wait()
            self.check_alive()
            trouble()

    def check_alive(self):
        if (status := self._service.process.poll()) is not None:
            self.faults.append(f"The service stopped by itself, with status {status}.")
            self._service.start()

    def _wait(self, least=0.0):
        time.sleep(self._random.uniform(least, 1) * self._seconds)

    def _kill_service(self):
        workers = self._service.workers()
        self._service.process.kill()
        self._service.process.wait()
        self.counts["kills of the service"] += 1
        self._service.start()
        # One start in four meets the next trouble.
        if self._random.random() < 0.75:
            self._service.await_listening()
        deadline = time.monotonic() + 60
        while left := [it for it in workers if _is_alive(it)]:
            if time.monotonic() > deadline:
                self.faults.append("A worker outlived the service.")
                left[0].kill()
            time.sleep(0.1)

    def _kill_worker(self):
        """One that is computing, if there is one soon."""
        self._service.await_listening()
        deadline = time.monotonic() + self._seconds
        while True:
            with suppress(psutil.NoSuchProcess):
                workers = self._service.workers()
                busy = [it for it in workers if it.status() == psutil.STATUS_RUNNING]
                if victims := busy or (workers if time.monotonic() > deadline else []):
                    victims[0].kill()
                    self.counts["kills of a worker"] += 1
                    return
            assert time.monotonic() < deadline + 60, "the service has no workers"
            time.sleep(0.02)

    def _outage(self):
        self._pacs._process.kill()
        self._pacs._process.wait()
        self.counts["PACS outages"] += 1
        with own_port(self._pacs.port), own_port(self._pacs.http_port):
            self._wait(0.5)
            if self._random.random() < 0.5:
                self._kill_service()
            self._pacs.start()

    def _full_disk(self):
        self._service.await_listening()
        self.counts["full disks"] += 1
        if not self._small_disk:
            with _no_writes(self._service):
                self._wait(0.5)
            return
        with _filled(self._small_disk / "first", leaving=RESERVE_BYTES // 2):
            self._wait(0.5)
            with self.ledger_writable, _filled(self._small_disk / "second", leaving=0):
                self._wait(0.5)

    def _change_version(self):
        with self.promotions:
            if self.live_version == "1":
                self.live_version, command = "2", ("promote", MODEL, "2", "--override=A soak")
            else:
                self.live_version, command = "1", ("rollback", MODEL)
            status, said = self._service.command("models", *command)
        assert status == 0, said
        self.counts["promotions and rollbacks"] += 1


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def _no_writes(service):
    def limit(size):
        for process in [service.process, *service.workers()]:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, usual[1]))

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit(0)
    try:
        yield
    finally:
        limit(usual[0])


@contextmanager
def _filled(ballast, leaving):
    try:
        with ballast.open("wb", buffering=0) as file:
            try:
                while (spare := shutil.disk_usage(ballast).free - leaving) > 0:
                    file.write(bytes(min(spare, 2**24)))
            except OSError as error:
                assert error.errno == errno.ENOSPC  # noqa: PT017 - the service took the last block
        yield
    finally:
        ballast.unlink()
