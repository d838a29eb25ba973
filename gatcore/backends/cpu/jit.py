"""How this back end's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernels allocate nothing, so they can do without numba's runtime, whose atomic reference
# counting on every array argument would cost more than a short row does.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Called from Python, on any thread."""
    return cast(Function, njit(cache=True, nogil=True, **OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Called from kernels only."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))
