"""Files and folders that only their owner can read, and that survive a power cut."""

import os
from pathlib import Path
from typing import BinaryIO

BUFFER_BYTES = 1 << 20


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync_folder(folder.parent)


def write_synced(path: Path, content: bytes) -> None:
    with create(path) as file:
        file.write(content)
        close_synced(file)


def create(path: Path) -> BinaryIO:
    return open(path, "xb", BUFFER_BYTES, opener=lambda name, flags: os.open(name, flags, 0o600))


def close_synced(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
