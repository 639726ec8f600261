"""Keeps the results of slow steps, by the content of their inputs. It holds no pixels."""

import hashlib
import json
import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

UNUSED_DAYS = 90


def digest_of(*parts: object) -> str:
    """Names any JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class StepCache:
    """With no folder, nothing is kept."""

    folder: Path | None = None

    @classmethod
    def of_user(cls) -> Self:
        return cls(Path(os.environ.get("RADSCORE_CACHE") or user_cache_path("radscore")) / "steps")

    def fetch(self, key: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if self.folder is None:
            return compute()
        path = self.folder / f"{key}.npz"
        # The archive's checksum turns a damaged entry into a miss.
        with (
            suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile),
            path.open("rb") as file,
        ):
            kept: NDArray[Any] = np.load(file)["result"]
            path.touch()
            return kept
        result = compute()
        # A full or read-only disk costs time, not the result.
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as scratch:
                np.savez(scratch, result=result)
            Path(scratch.name).replace(path)
        return result

    def prune(self) -> None:
        oldest = time.time() - UNUSED_DAYS * 86400
        for path in self.folder.glob("*") if self.folder else ():
            with suppress(OSError):
                if path.stat().st_mtime < oldest:
                    path.unlink()
