"""How this back end's functions are compiled."""

from typing import cast

from numba import njit

from gatcore.simd.caching import Function, compiled_from

# The kernels allocate nothing, so they can do without numba's runtime, whose atomic reference
# counting on every array argument would cost more than a short row does.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_with_sources = compiled_from(
    "kernels/cpu/*.py",
    "kernels/totals.py",
    "graphs/pair_hash.py",
    "graphs/edge_features.py",
    "results/attention.py",
)


def kernel(function: Function) -> Function:
    """Called from Python, on any thread."""
    return cast(Function, njit(cache=True, nogil=True, **OPTIONS)(_with_sources(function)))


def inlined(function: Function) -> Function:
    """Called from kernels only."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))
