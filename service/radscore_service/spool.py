"""Received objects on disk, under names of our own that say nothing about a patient."""

import errno
import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from radscore_service.disk import BUFFER_BYTES, close_synced, create, make_folder, sync_folder


class Spool:
    """An object goes from `partial` to `incoming` once it is safe, and then to its study."""

    def __init__(self, folder: Path, reserve_bytes: int = 0) -> None:
        self.on_kept: Callable[[], object] = lambda: None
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
        draft = self.begin()
        try:
            draft.write(content)
            draft.keep()
        except OSError:
            draft.discard()
            raise

    def begin(self) -> "SpoolDraft":
        """For an object that comes in pieces."""
        return SpoolDraft(self._partial, self._incoming, self._reserve_bytes, self.on_kept)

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

    def discard_unreadable(self, before: float) -> None:
        for path in self._unreadable.iterdir():
            if path.stat().st_mtime < before:
                path.unlink()

    def folder_of(self, study_id: int) -> Path:
        return self._studies / str(study_id // 1000) / str(study_id)


class SpoolDraft:
    def __init__(
        self, partial: Path, incoming: Path, reserve_bytes: int, on_kept: Callable[[], object]
    ) -> None:
        self._on_kept = on_kept
        self._incoming = incoming
        self._reserve_bytes = reserve_bytes
        self._path = partial / f"{uuid.uuid4().hex[:12]}.dcm"
        self._file = create(self._path)
        # What may still be written before the free space is looked at again.
        self._allowance = 0

    def write(self, piece: bytes | memoryview) -> None:
        if len(piece) > self._allowance:
            spare = shutil.disk_usage(self._incoming).free - self._reserve_bytes
            if len(piece) > spare:
                raise OSError(errno.ENOSPC, "Only the space kept for the ledger and outbox is left")
            self._allowance = min(spare, len(piece) + BUFFER_BYTES)
        self._allowance -= len(piece)
        self._file.write(piece)

    def keep(self) -> None:
        """Returns only when the object would survive a power cut."""
        close_synced(self._file)
        self._path.rename(self._incoming / f"{time.time_ns():020}-{self._path.name}")
        sync_folder(self._incoming)
        self._on_kept()

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
        # Closing writes what is buffered, which fails again on a full disk.
        with suppress(OSError):
            self._file.close()
