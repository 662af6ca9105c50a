"""How kernels are compiled and cached, and how linear algebra is kept on one thread."""

import functools
import hashlib
import mmap
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numba
import numpy as np
import threadpoolctl
from numba.core.compiler import Compiler
from numba.extending import intrinsic

Record = Any  # one element of a NumPy array of records, whose fields kernels read as attributes

# Reordering sums lets loops vectorise. The flags that assume there is no NaN or infinity stay off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
_IMPORT = re.compile(r"^from (epigrad_ros[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
CACHE_LINE = 64  # bytes
JIT: bool = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


@functools.cache
def _source(module_name: str) -> str:
    """The text of one of this package's modules, or nothing if the name is no module's."""
    path = Path(__file__).parents[1].joinpath(*module_name.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of all that it imports from this package, however indirectly.

    Numba looks at a kernel's own file alone, and would keep stale code when a callee or a constant changed in another.
    """
    source = _source(module_name)
    imported = {
        name
        for module, members in _IMPORT.findall(source)
        for name in (module, *(f"{module}.{member}" for member in re.findall(r"\w+", members)))
    }
    parts = [source, *map(_fingerprint, sorted(filter(_source, imported)))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


class _PartCompiler(Compiler):
    """Makes no machine code: a part of a kernel is only linked into its callers.

    Numba would optimise and translate each function with all that it calls, and so repeat the work at every level.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)

        def set_aside() -> None:
            library._shared_module = library._final_module.clone()
            for module, linkage in (
                (library._shared_module, "linkonce_odr"),
                (library._final_module, "available_externally"),
            ):
                for each in module.functions:
                    if not each.is_declaration and each.linkage.name in ("external", "linkonce_odr"):
                        each.linkage = linkage

        library._optimize_final_module = set_aside
        return super().compile_extra(function)


class _KernelCompiler(Compiler):
    """Leaves only the entry's name for the cache. Every process would spend 0.2 s on reading the rest of the bitcode,
    which serves to link the function into others."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        result = super().compile_extra(function)
        entry = result.fndesc.llvm_cpython_wrapper_name
        result.library._shared_module = llvm.parse_assembly(f'define void @"{entry}"() {{ ret void }}')
        return result


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **_OPTIONS, **options)(function))  # type: ignore[call-overload]


def kernel[Function: Callable[..., Any]](function: Function, allocates: bool = True) -> Function:
    """Compile a function that Python alone calls. It releases the GIL, and is cached in the user's cache folder."""
    users_choice = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(_CACHE / "epigrad_ros" / _fingerprint(function.__module__))  # type: ignore[attr-defined]
    try:
        return _compile(function, cache=True, _nrt=allocates, pipeline_class=_KernelCompiler)
    except RuntimeError:  # numba found no folder that it may write to
        return _compile(function, _nrt=allocates)
    finally:
        numba.config.CACHE_DIR = users_choice  # type: ignore[attr-defined]


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that may not allocate, which spares it the counting of references."""
    return kernel(function, allocates=False)


def _part[Function: Callable[..., Any]](function: Function, forceinline: bool, allocates: bool = False) -> Function:
    options = {"_nrt": allocates, "no_cpython_wrapper": True, "pipeline_class": _PartCompiler}
    compiled: Any = _compile(function, forceinline=forceinline, **options)
    if JIT:  # numba would compile it again for every constant that it is called with
        typed = compiled.get_call_template
        compiled.get_call_template = lambda given, named: typed(tuple(map(numba.types.unliteral, given)), named)
    return cast(Function, compiled)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a large part of several kernels. It may not allocate, and Python cannot call it."""
    return _part(function, forceinline=False)


def allocating_routine[Function: Callable[..., Any]](function: Function) -> Function:
    """A `routine` that may allocate, for a `kernel` that may too."""
    return _part(function, forceinline=False, allocates=True)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small part of a kernel into its callers. It may not allocate, and Python cannot call it."""
    return _part(function, forceinline=True)


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A NumPy record of `fields`, each a name, a type and perhaps a shape."""
    return np.dtype((np.record, list(fields)))


def blank_record(dtype: np.dtype[Any]) -> Any:
    """An array of one zeroed record. Untouched pages cost no time or memory, whereas NumPy would ask for huge ones."""
    return np.frombuffer(mmap.mmap(-1, dtype.itemsize, access=mmap.ACCESS_COPY), dtype)


def put(record: Record, **fields: Any) -> None:
    """Write scalars, and arrays into the leading corner of their fields."""
    for name, value in fields.items():
        if np.ndim(value):
            record[name][tuple(slice(length) for length in np.shape(value))] = value
        else:
            record[name] = value


def on_stack(dtype: np.dtype[Any]) -> Callable[[], Record]:
    """A function that gives a kernel an uninitialised record of `dtype` on its own stack, at no cost."""
    if not JIT:
        return lambda: np.zeros(1, dtype)[0]

    def allocate(typing_context: Any) -> Any:
        record = numba.from_dtype(dtype)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            with builder.goto_entry_block():
                room = builder.alloca(context.get_data_type(record))
            room.align = CACHE_LINE
            return room

        return record(), generate

    return cast(Callable[[], Record], intrinsic(allocate))


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS has to be loaded to be found)

    return threadpoolctl.ThreadpoolController()


_blas_owner = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS on one thread: on small matrices, its threads cost more than they save and starve other work.

    The setting belongs to the whole process, and threadpoolctl lets only the thread that changed it change it back.
    So the first caller owns it until it leaves, and those that come meanwhile leave it alone.
    """
    with ExitStack() as stack:
        if _blas_owner.acquire(blocking=False):
            stack.callback(_blas_owner.release)
            stack.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield
