"""Received objects on disk, under names of our own that say nothing about a patient."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterable
from pathlib import Path


class Spool:
    """An object goes from `partial` to `incoming` once it is safe, and then to its study."""

    def __init__(self, folder: Path, reserve_bytes: int = 0) -> None:
        self._reserve_bytes = reserve_bytes
        self._partial = folder / "partial"
        self._incoming = folder / "incoming"
        self._studies = folder / "studies"
        self._unreadable = folder / "unreadable"
        for part in (folder, self._partial, self._incoming, self._studies, self._unreadable):
            make_folder(part)

    def discard_partial(self) -> None:
        """For a start: these were never acknowledged, so their senders still have them."""
        for leftover in self._partial.iterdir():
            leftover.unlink()

    def store(self, content: bytes) -> None:
        """Returns only when the object would survive a power cut."""
        if shutil.disk_usage(self._partial).free - len(content) < self._reserve_bytes:
            raise OSError(errno.ENOSPC, "Only the space kept for the ledger and outbox is left")
        partial = self._partial / f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.dcm"
        try:
            write_synced(partial, content)
            partial.rename(self._incoming / partial.name)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        sync_folder(self._incoming)

    def incoming(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._incoming.iterdir())

    def file_under(self, study_id: int, paths: Iterable[Path]) -> None:
        folder = self.folder_of(study_id)
        make_folder(folder.parent)
        make_folder(folder)
        for path in paths:
            path.rename(folder / path.name)
        sync_folder(folder)

    def set_aside(self, path: Path) -> None:
        path.rename(self._unreadable / path.name)

    def folder_of(self, study_id: int) -> Path:
        return self._studies / str(study_id // 1000) / str(study_id)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync_folder(folder.parent)


def write_synced(path: Path, content: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
