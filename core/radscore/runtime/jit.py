"""The one way to compile a function with numba, and where the machine code is kept.

Kernels are serial and release the GIL, so threads can share work without changing a result.
Numba is imported on the first call, which keeps modules that hold kernels quick to import.
"""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_lock = threading.RLock()


class Kernel(Generic[P, R]):
    def __init__(self, function: Callable[P, R], reorder: bool) -> None:
        self._function = function
        self._reorder = reorder
        self._dispatcher: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = (self._dispatcher or self._compiled())(*args, **kwargs)
        return result

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled()._numba_type_

    def _compiled(self) -> Any:
        with _lock:
            if self._dispatcher is None:
                self._dispatcher = _dispatcher(self._function, self._reorder)
            return self._dispatcher


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compiles on first use, with arithmetic exactly as written; dividing by zero is no error."""
    return Kernel(function, reorder=False)


def summing_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel whose sums may be regrouped for vector instructions, alike on every run."""
    return Kernel(function, reorder=True)


def _dispatcher(function: Callable[..., Any], reorder: bool) -> Any:
    import numba

    _announce_compilation()
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(fastmath={"reassoc", "nsz"} if reorder else False, **options)(function)
    try:
        # Beside the source or, if that is read-only, in the user's cache folder.
        dispatcher.enable_caching()
    except RuntimeError:
        _say_once("radscore has nowhere to keep compiled code: set NUMBA_CACHE_DIR to a folder.")
    return dispatcher


@functools.cache
def _announce_compilation() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("radscore"):
                _say_once("Compiling radscore's kernels for this machine (once, under 30 s)...")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
