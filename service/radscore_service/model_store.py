"""Keeps a copy of every bundle that was served, since a chain stays with its first version."""

import shutil
from pathlib import Path

from radscore.model.bundle import Model, open_bundle
from radscore.model.manifest import CHECKSUMS
from radscore_service.spool import make_folder, sync_folder, write_synced


class ModelStore:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder

    def path_of(self, digest: str) -> Path:
        return self._folder / digest

    def install(self, model: Model) -> None:
        if self.path_of(model.digest).is_dir():
            return
        partial = self._folder / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        make_folder(partial)
        listed = [line.split()[1] for line in (model.path / CHECKSUMS).read_text().splitlines()]
        for name in (CHECKSUMS, *listed):
            write_synced(partial / name, (model.path / name).read_bytes())
        sync_folder(partial)
        partial.rename(self.path_of(open_bundle(partial).digest))
        sync_folder(self._folder)
