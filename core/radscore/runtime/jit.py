"""The one way to compile a function with numba, and where the machine code is kept.

Kernels are serial and release the GIL, so threads can share work without changing a result. They
take numbers and arrays, and return None, a number, or a tuple of numbers of one type.
Their code is kept in the user's cache, so the installation itself may be read-only.
"""

import functools
import hashlib
import json
import os
import pickle
import platform
import sys
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

import numpy as np
from platformdirs import user_cache_path

if TYPE_CHECKING:
    from radscore.runtime.machine_code import Kind, MachineCode

P = ParamSpec("P")
R = TypeVar("R")

# Where machine_code.py's knowledge of numba's internals is tested. Elsewhere numba's cache serves.
_LOADER_TESTED_ON = {("linux", "x86_64", "0.68")}
_PYTHON_KINDS = {kind: np.dtype(kind).str for kind in (bool, int, float)}
_COMPILING = "Compiling radscore's kernels for this machine (once, under 30 s)..."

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
                    self._loaded[kinds] = self._load(kinds) or self._through_numba(args)
        return self._loaded[kinds](*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._dispatcher._numba_type_

    @functools.cached_property
    def _dispatcher(self) -> Any:
        return self._jit(no_cpython_wrapper=True)

    def _jit(self, **options: Any) -> Any:
        import numba

        fastmath = {"reassoc", "nsz"} if self._reorder else False
        options |= {"nogil": True, "no_cfunc_wrapper": True}
        return numba.njit(error_model="numpy", fastmath=fastmath, **options)(self._function)

    @functools.cached_property
    def _fingerprint(self) -> str:
        """All that is compiled in: its own code, and the constants and kernels that it names."""
        code, scope = self._function.__code__, self._function.__globals__
        if code.co_freevars or any(isinstance(it, CodeType) for it in code.co_consts):
            raise TypeError("a kernel has no closure, inner function or comprehension")
        modules = [it for name in code.co_names if isinstance(it := scope.get(name), ModuleType)]
        scopes = [scope, *(vars(it) for it in modules if it.__name__.startswith("radscore"))]
        named = [
            it._fingerprint if isinstance(it, Kernel) else pickle.dumps(it)
            for own in scopes
            for name in code.co_names
            if not isinstance(it := own.get(name), ModuleType | None)
        ]
        return repr((code.co_code, code.co_consts, code.co_names, self._reorder, named))

    def _load(self, kinds: tuple["Kind", ...]) -> Callable[..., R] | None:
        if not loads_without_numba():
            return None
        from radscore.runtime import machine_code

        key = hashlib.sha256(repr((_toolchain(), self._fingerprint, kinds)).encode()).hexdigest()
        path = cache_folder() / f"{self._function.__name__}-{key[:32]}"
        code = _read(path)
        if code is None:
            _say_once(_COMPILING)
            code = machine_code.export(self._dispatcher, kinds)
            if code is None:
                return None
            _write(path, code)
        return machine_code.load(code, kinds)

    def _through_numba(self, args: tuple[object, ...]) -> Callable[..., R]:
        import numba
        from numba.core import event

        dispatcher = self._jit()
        # numba notices changes only in the kernel's own file; the folder's name covers the rest.
        key = hashlib.sha256(repr((_toolchain(), self._fingerprint)).encode()).hexdigest()
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder() / f"numba-{key[:32]}")
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            _say_cannot_keep()
        finally:
            config.CACHE_DIR = usual

        class Announcer(event.Listener):
            def on_start(self, event: object) -> None:
                _say_once(_COMPILING)

            def on_end(self, event: object) -> None:
                pass

        signature = tuple(map(numba.typeof, args))
        with event.install_listener("numba:compile", Announcer()):
            try:
                dispatcher.compile(signature)
            except (pickle.UnpicklingError, EOFError):
                # A damaged file: this empties the index.
                dispatcher.recompile()
                dispatcher.compile(signature)
        function: Callable[..., R] = dispatcher
        return function


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compiles on first use, with arithmetic exactly as written; dividing by zero is no error."""
    return Kernel(function, reorder=False)


def summing_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose sums may be regrouped for vector instructions, alike on every run."""
    return Kernel(function, reorder=True)


def cache_folder() -> Path:
    return Path(os.environ.get("RADSCORE_KERNELS") or user_cache_path("radscore") / "kernels")


@functools.cache
def loads_without_numba() -> bool:
    """Not where numba's own variables are set, since they may change the code that it makes."""
    release = ".".join(version("numba").split(".")[:2])
    harmless = ("NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "NUMBA_CACHE_DIR")
    altered = any(name.startswith("NUMBA_") and name not in harmless for name in os.environ)
    return (sys.platform, platform.machine(), release) in _LOADER_TESTED_ON and not altered


@functools.cache
def _toolchain() -> str:
    """Names all but the kernel that decides what code is made, and where that code can run."""
    from radscore.runtime import machine_code

    compilers = [Path(file).read_bytes() for file in (__file__, machine_code.__file__)]
    own = hashlib.sha256(b"".join(compilers)).hexdigest()
    return repr((own, sys.version_info[:2], version("numba"), machine_code.host()))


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
    if checksum != _checksum(path, content):
        return None
    header, _, object_file = content.partition(b"\n")
    return MachineCode(**json.loads(header), object_file=object_file)


def _write(path: Path, code: "MachineCode") -> None:
    """Needs no care against other writers or a crash: a file that fails its checksum is remade."""
    header = json.dumps({"symbol": code.symbol, "result": code.result, "length": code.length})
    content = b"\n".join((header.encode(), code.object_file))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(b"\n".join((_checksum(path, content), content)))
    except OSError:
        _say_cannot_keep()


def _checksum(path: Path, content: bytes) -> bytes:
    """Covers the name too, so that one kernel's file cannot pass for another's."""
    return hashlib.sha256(path.name.encode() + content).hexdigest().encode()


def _say_cannot_keep() -> None:
    _say_once(f"Cannot keep kernels in {cache_folder()}: set RADSCORE_KERNELS to another folder.")


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
