"""Copies a data folder so that the copy can be served from."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from radscore.errors import Refusal
from radscore_service.config import CONFIG_NOTE
from radscore_service.disk import make_folder, sync_folder
from radscore_service.ledger.audit import audit
from radscore_service.ledger.database import FILE_NAME
from radscore_service.site import Site

_PASSING = shutil.ignore_patterns(
    f"{FILE_NAME}*", CONFIG_NOTE, "lock", "make-way", "cache", "partial"
)


def back_up(site: Site, who: str, folder: Path) -> None:
    source = site.config.data_dir
    if folder.exists() or folder.resolve().is_relative_to(source.resolve()):
        raise Refusal(f"Name a new folder, outside {source}.")
    # Under its final name only when it is whole.
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    make_folder(partial)
    (partial / FILE_NAME).touch(mode=0o600)
    with site.ledger.begin() as session:
        audit(session, who, "backed up", f"to {folder.absolute()}")
    with (
        closing(sqlite3.connect(source / FILE_NAME)) as ledger,
        closing(sqlite3.connect(partial / FILE_NAME)) as copy,
    ):
        ledger.backup(copy)
    # In the order that objects travel in, so that one on the move is copied at least once.
    incoming = Path("spool", "incoming")
    shutil.copytree(source / incoming, partial / incoming, copy_function=_copy)
    shutil.copytree(source, partial, ignore=_PASSING, copy_function=_copy, dirs_exist_ok=True)
    os.sync()
    partial.rename(folder)
    sync_folder(folder.parent)


def _copy(source: str, target: str) -> None:
    # With its time, which says when the object arrived.
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)
