"""Keeps a copy of every bundle that was installed, since a chain stays with its first version."""

import shutil
import tempfile
from functools import lru_cache
from pathlib import Path

from radscore.errors import Refusal
from radscore.model.bundle import Model, open_bundle
from radscore.model.manifest import CHECKSUMS, Manifest
from radscore_service.disk import make_folder, sync_folder, write_synced


class ModelStore:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder
        self.open = lru_cache(maxsize=32)(self._open)

    def path_of(self, digest: str) -> Path:
        return self._folder / digest

    def manifest_of(self, digest: str) -> Manifest | None:
        """None for a damaged bundle, which is when people most need to see its studies."""
        try:
            return self.open(digest).manifest
        except Refusal:
            return None

    def is_phantom(self, digest: str) -> bool:
        return bool((manifest := self.manifest_of(digest)) and manifest.phantom)

    def add(self, model: Model) -> None:
        """Also mends a copy that has been damaged."""
        listed = [line.split()[1] for line in (model.path / CHECKSUMS).read_text().splitlines()]
        files = {name: (model.path / name).read_bytes() for name in (CHECKSUMS, *listed)}
        kept = self.path_of(model.digest)
        if all((kept / it).is_file() and (kept / it).read_bytes() == files[it] for it in files):
            return
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            make_folder(partial := Path(scratch, "bundle"))
            for name, content in files.items():
                write_synced(partial / name, content)
            sync_folder(partial)
            target = self.path_of(open_bundle(partial).digest)
            shutil.rmtree(target, ignore_errors=True)
            partial.rename(target)
        sync_folder(self._folder)

    def _open(self, digest: str) -> Model:
        return open_bundle(self.path_of(digest))
