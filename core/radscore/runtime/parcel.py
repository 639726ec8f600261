"""Packs a job with the files that it names, for a machine that shares no disk with this one."""

import dataclasses
import glob
import hashlib
import io
import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radscore.errors import Refusal
from radscore.runtime.cache import StepCache

MAX_PARCEL_BYTES = 2_000_000_000
# Metadata for a job's field that names a folder with no patient data, such as a bundle. A worker
# keeps that under a path that follows from its content, so what it loaded from there stays valid.
REUSABLE = {"reusable": True}
# These formats keep the header and the voxels in two files of one stem.
_PAIRED = (".hdr", ".img", ".mhd", ".nhdr")

# Each file's content and modification time, by its path. None stands for a folder.
Tree = dict[str, tuple[bytes, int] | None]


@dataclass(frozen=True, repr=False)
class Parcel:
    job: bytes
    files: Tree
    # By digest.
    reusable: dict[str, Tree]


def pack(function: object, item: Any) -> Parcel:
    fields = dataclasses.fields(item) if dataclasses.is_dataclass(item) else ()
    marked = {getattr(item, field.name) for field in fields if field.metadata.get("reusable")}
    files: Tree = {}
    reusable: dict[str, Tree] = {}
    reader = _Reader()

    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> tuple[str, str] | None:
            if isinstance(value, StepCache):
                return "cache", "kept" if value.folder else ""
            if not isinstance(value, Path):
                return None
            path = Path(os.path.normpath(value.parent.resolve() / value.name))
            if value in marked and path.exists():
                tree = reader.read(path, path.parent)
                reusable[digest := _digest(tree)] = tree
                return "reusable", f"{digest}/{path.name}"
            files.update(reader.read(path, Path(path.anchor)))
            return "file", str(path.relative_to(path.anchor))

    Packer(job := io.BytesIO()).dump((function, item))
    return Parcel(job.getvalue(), files, reusable)


def unpack(parcel: Parcel, scratch: Path, kept: Path) -> tuple[Any, Any]:
    """Gives the function and its item, whose paths then lie under `scratch` or `kept`."""
    _write(parcel.files, scratch)
    for digest, tree in parcel.reusable.items():
        if not (kept / digest).exists():
            with tempfile.TemporaryDirectory(dir=kept) as draft:
                _write(tree, whole := Path(draft, digest))
                # Another job may have been quicker.
                with suppress(OSError):
                    whole.rename(kept / digest)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, reference: tuple[str, str]) -> object:
            kind, name = reference
            if kind == "cache":
                return StepCache.of_user() if name else StepCache()
            return (scratch if kind == "file" else kept) / name

    function, item = Unpacker(io.BytesIO(parcel.job)).load()
    return function, item


class _Reader:
    def __init__(self) -> None:
        self._size = 0

    def read(self, path: Path, root: Path) -> Tree:
        """What is missing is left out, and the job then says so in its own words."""
        paths = list(_under(path, set()))
        if path.name.lower().removesuffix(".gz").endswith(_PAIRED):
            stem = Path(path.name.removesuffix(".gz")).stem
            paths += [it for it in path.parent.glob(f"{glob.escape(stem)}.*") if it != path]
        self._size += sum(it.stat().st_size for it in paths if it.is_file())
        if self._size > MAX_PARCEL_BYTES:
            raise Refusal(
                f"Its files are over the limit of {MAX_PARCEL_BYTES:,} bytes for a cluster job."
            )
        return {
            str(it.relative_to(root)): (
                (it.read_bytes(), it.stat().st_mtime_ns) if it.is_file() else None
            )
            for it in paths
        }


def _under(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in seen:
        seen.add(real)
        yield path
        for child in sorted(path.iterdir()):
            yield from _under(child, seen)


def _digest(tree: Tree) -> str:
    named = [(name, file and hashlib.sha256(file[0]).digest()) for name, file in tree.items()]
    return hashlib.sha256(repr(named).encode()).hexdigest()


def _write(tree: Tree, root: Path) -> None:
    for name, file in tree.items():
        path = root / name
        (path.parent if file else path).mkdir(parents=True, exist_ok=True)
        if file:
            content, modified = file
            path.write_bytes(content)
            os.utime(path, ns=(modified, modified))
