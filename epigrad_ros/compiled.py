"""How kernels are compiled and cached, and how linear algebra is kept on one thread."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import threadpoolctl

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. The flags that assume there is no NaN or infinity stay off.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of every module whose kernels it imports by name.

    Numba looks at a kernel's own file alone, and would keep stale code for a callee that changed in another.
    """
    module = sys.modules[module_name]
    wrapped = {value.__module__ for value in vars(module).values() if hasattr(value, "__wrapped__")}
    callees = {name for name in wrapped if name.startswith("epigrad_ros.")}
    parts = [Path(str(module.__file__)).read_text("utf-8"), *map(_fingerprint, sorted(callees - {module_name}))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def _compile(function: Function, **options: bool) -> Function:
    return cast(Function, numba.njit(no_cfunc_wrapper=True, **_OPTIONS, **options)(function))  # type: ignore[call-overload]


def kernel(function: Function, allocates: bool = True) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached in the user's cache folder."""
    users_choice = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(_CACHE / "epigrad_ros" / _fingerprint(function.__module__))  # type: ignore[attr-defined]
    try:
        return _compile(function, cache=True, _nrt=allocates)
    except RuntimeError:  # numba found no folder that it may write to
        return _compile(function, _nrt=allocates)
    finally:
        numba.config.CACHE_DIR = users_choice  # type: ignore[attr-defined]


def lean_kernel(function: Function) -> Function:
    """A `kernel` that may not allocate, which spares it the counting of references."""
    return kernel(function, allocates=False)


def routine(function: Function) -> Function:
    """Compile a large part of several kernels. It may not allocate, and Python cannot call it."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """Compile a small part of a kernel into its callers. It may not allocate, and Python cannot call it."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS has to be loaded to be found)

    return threadpoolctl.ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Keep BLAS on one thread: on small matrices, its threads cost more than they save and starve other work."""
    return _thread_pools().limit(limits=1, user_api="blas")
