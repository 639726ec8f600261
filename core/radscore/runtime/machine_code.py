"""Turns a function that numba compiled into an object file, and calls it without numba.

Importing numba and reading its own cache takes over half a second and 100 MB in every process,
which is more than a whole extraction. An object file needs only LLVM's loader.

The calls follow "Calling conventions" in numba's developer manual: a status is returned, the
first two arguments point to the result and to an exception, and arrays are passed field by field.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import llvmlite.binding as llvm
import numpy as np

# An argument's dtype and, for an array, its dimensions and its layout in numba's terms.
Kind = tuple[str, int, Literal["C", "A", ""]]

# What kernels need of numba's runtime: memory for their own arrays. It starts with numba's record
# of a reference count, a destructor and its argument, the address of the data, and the size.
_ALLOCATOR = """
declare ptr @malloc(i64)
declare void @free(ptr)

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %total = add i64 %size, 128
  %record = call ptr @malloc(i64 %total)
  %failed = icmp eq ptr %record, null
  br i1 %failed, label %done, label %fill
fill:
  %address = ptrtoint ptr %record to i64
  %beyond = add i64 %address, 127
  %data = and i64 %beyond, -64
  %slot = getelementptr i64, ptr %record, i64 3
  store i64 1, ptr %record
  store i64 %data, ptr %slot
  br label %done
done:
  ret ptr %record
}

define void @NRT_MemInfo_call_dtor(ptr %record) {
  call void @free(ptr %record)
  ret void
}
"""
# Statuses for a result, and for None.
_FINE = (0, -2)


@dataclass(frozen=True)
class MachineCode:
    symbol: str
    # The dtype of the result, and its length if it is a tuple. No dtype means None.
    result: str
    length: int
    object_file: bytes


def host() -> str:
    """Names the machines that can run the same code."""
    cpu = f"{llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
    return f"{llvm.get_process_triple()} {cpu} {llvm.llvm_version_info}"


def export(dispatcher: Any, kinds: Sequence[Kind]) -> MachineCode | None:
    """Compiles for these arguments. None if the code cannot run apart from numba."""
    import numba

    elements = [numba.from_dtype(np.dtype(code)) for code, _, _ in kinds]
    signature = tuple(
        numba.types.Array(element, ndim, layout) if layout else element
        for element, (_, ndim, layout) in zip(elements, kinds, strict=True)
    )
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    returned, length = compiled.signature.return_type, 0
    if isinstance(returned, numba.types.UniTuple):
        returned, length = returned.dtype, len(returned)
    if not isinstance(returned, numba.types.Number | numba.types.NoneType):
        raise TypeError("a kernel returns None, a number, or a tuple of numbers of one type")

    symbol = compiled.fndesc.llvm_func_name
    module = llvm.parse_assembly(dispatcher.inspect_llvm(signature))
    module.link_in(llvm.parse_assembly(_ALLOCATOR))
    needed = [it.name for it in (*module.functions, *module.global_variables) if it.is_declaration]
    arguments = list(module.get_function(symbol).arguments)
    if len(arguments) != len(_c_types(kinds)) or not all(map(_always_there, needed)):
        return None
    module.triple = llvm.get_process_triple()
    result = "" if returned == numba.types.none else str(numba.types.unliteral(returned))
    return MachineCode(symbol, result, length, _target().emit_object(module))


def load(code: MachineCode, kinds: Sequence[Kind]) -> Callable[..., Any]:
    """The function, which takes arguments of these kinds and drops the GIL."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    address = engine.get_function_address(code.symbol)
    function = ctypes.CFUNCTYPE(ctypes.c_int32, *_c_types(kinds))(address)
    # The code lives for as long as its engine does, and is needed until the process ends.
    engine.detach()
    results = _c_type(code.result or "int64") * (code.length or 1)

    def call(*arguments: Any) -> Any:
        result, error = results(), ctypes.c_void_p()
        fields: list[Any] = [result, ctypes.byref(error)]
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                fields += (None, None, argument.size, argument.itemsize, argument.ctypes.data)
                fields += argument.shape + argument.strides
            else:
                fields.append(argument)
        if function(*fields) not in _FINE:
            raise MemoryError(f"{code.symbol} could not make an array")
        return tuple(result) if code.length else result[0] if code.result else None

    return call


def _c_type(dtype: str) -> Any:
    return np.ctypeslib.as_ctypes_type(np.dtype(dtype))


def _c_types(kinds: Sequence[Kind]) -> list[Any]:
    pointer, size = ctypes.c_void_p, ctypes.c_ssize_t
    types = [pointer, pointer]
    for code, ndim, layout in kinds:
        array: list[Any] = [pointer, pointer, size, size, pointer, *[size] * (2 * ndim)]
        types += array if layout else [_c_type(code)]
    return types


def _always_there(name: str) -> bool:
    """Whether a process without numba has this symbol: a missing one would abort it."""
    if name.startswith("llvm."):
        # This one becomes a call into a compiler's own library.
        return not name.startswith("llvm.powi")
    return hasattr(ctypes.CDLL("libm.so.6"), name) and hasattr(ctypes.CDLL(None), name)


def _target() -> Any:
    _initialise()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        reloc="static",
        codemodel="jitdefault",
        jit=True,
    )


@functools.cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
