"""The one way to compile a function with numba, and where the machine code is kept.

Kernels are serial and release the GIL, so threads can share work without changing a result. They
take numbers and arrays, and return None, a number, or a tuple of numbers of one type.
Their code is kept in the user's cache, so the installation itself may be read-only.
"""

import functools
import hashlib
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

import numpy as np
from platformdirs import user_cache_path

if TYPE_CHECKING:
    from radscore.runtime.machine_code import Kind, MachineCode

P = ParamSpec("P")
R = TypeVar("R")

# Changes with the layout of a cached file, or with how kernels are compiled or called.
_FORMAT = 1
_PYTHON_KINDS = {kind: np.dtype(kind).str for kind in (bool, int, float)}

_lock = threading.RLock()


class Kernel(Generic[P, R]):
    def __init__(self, function: Callable[P, R], reorder: bool) -> None:
        self._function = function
        self._reorder = reorder
        self._loaded: dict[tuple[Kind, ...], Callable[..., R]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        kinds = tuple(map(_kind, args))
        if kinds not in self._loaded:
            with _lock:
                if kinds not in self._loaded:
                    self._loaded[kinds] = self._load(kinds)
        return self._loaded[kinds](*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._dispatcher._numba_type_

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        options: dict[str, Any] = {
            "nogil": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "nsz"} if self._reorder else False,
            "no_cfunc_wrapper": True,
            "no_cpython_wrapper": True,
        }
        return numba.njit(**options)(self._function)

    @functools.cached_property
    def _fingerprint(self) -> str:
        """All that is compiled in: its own code, and the constants and kernels that it names."""
        code, scope = self._function.__code__, self._function.__globals__
        modules = [it for name in code.co_names if isinstance(it := scope.get(name), ModuleType)]
        scopes = [scope, *(vars(it) for it in modules if it.__name__.startswith("radscore"))]
        named = [own.get(name) for own in scopes for name in code.co_names]
        used = [it._fingerprint for it in named if isinstance(it, Kernel)]
        constants = [it for it in named if isinstance(it, int | float | tuple | np.generic)]
        return repr((code.co_code, code.co_consts, code.co_names, self._reorder, constants, used))

    def _load(self, kinds: tuple["Kind", ...]) -> Callable[..., R]:
        from radscore.runtime import machine_code

        key = repr((_FORMAT, sys.version_info[:2], machine_code.host(), self._fingerprint, kinds))
        name = f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        path = cache_folder() / name
        code = _read(path)
        if code is None:
            _say_once("Compiling radscore's kernels for this machine (once, under 30 s)...")
            code = machine_code.export(self._dispatcher, kinds)
            if code is None:
                return self._through_numba()
            _write(path, code)
        return machine_code.load(code, kinds)

    def _through_numba(self) -> Callable[..., R]:
        import numba

        options = self._dispatcher.targetoptions | {"no_cpython_wrapper": False}
        function: Callable[..., R] = numba.jit(**options)(self._function)
        return function


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compiles on first use, with arithmetic exactly as written; dividing by zero is no error."""
    return Kernel(function, reorder=False)


def summing_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose sums may be regrouped for vector instructions, alike on every run."""
    return Kernel(function, reorder=True)


def cache_folder() -> Path:
    return Path(os.environ.get("RADSCORE_KERNELS") or user_cache_path("radscore") / "kernels")


def _kind(argument: Any) -> "Kind":
    if isinstance(argument, np.ndarray):
        return argument.dtype.str, argument.ndim, "C" if argument.flags.c_contiguous else "A"
    return _PYTHON_KINDS.get(type(argument)) or argument.dtype.str, 0, ""


def _read(path: Path) -> "MachineCode | None":
    from radscore.runtime.machine_code import MachineCode

    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum.decode("latin-1") != hashlib.sha256(content).hexdigest():
        return None
    header, _, object_file = content.partition(b"\n")
    return MachineCode(**json.loads(header), object_file=object_file)


def _write(path: Path, code: "MachineCode") -> None:
    """Needs no care against other writers or a crash: a file that fails its checksum is remade."""
    header = json.dumps({"symbol": code.symbol, "result": code.result, "length": code.length})
    content = b"\n".join((header.encode(), code.object_file))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(b"\n".join((hashlib.sha256(content).hexdigest().encode(), content)))
    except OSError:
        _say_once(f"Cannot keep them in {path.parent}: set RADSCORE_KERNELS to another folder.")


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
