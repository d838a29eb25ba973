"""What the training kernels share: how they are compiled, their threads, their memory and dropout's hash."""

import math
import threading
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
import torch
from numba import njit, types

from gatcore.kernels.operands import HEAD_STEP, MIX_FIRST, MIX_SECOND, SOURCE_STEP, Dropout
from gatcore.simd.caching import Function, compiled_from
from gatcore.simd.lanes import where

BLOCK_ROWS = 64
"""Sums over rows are taken block by block, so their order does not depend on the threads."""

Hash = tuple[int, int, float]
"""Dropout's seed, threshold and scale."""
HASH = types.Tuple((types.int64, types.int64, types.float64))

_this_thread = threading.local()


def _inner(**options: bool) -> Callable[[Function], Function]:
    """For functions that only kernels call."""
    compile_ = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
    return cast(Callable[[Function], Function], compile_)


allocating = _inner()
# Without numba's runtime, no array argument has its references counted, which costs more than a short row.
inner = _inner(_nrt=False)
inlined = _inner(forceinline=True, _nrt=False)


def threaded(*argument_types: Any) -> Callable[[Function], Function]:
    """Called from Python, after `follow_torch_threads`.

    With the types given, one compiled function serves both whole arrays and slices of their columns.
    """
    with_sources = compiled_from(
        "kernels/operands.py", "kernels/cpu/threaded.py", "kernels/cpu/operator_rows.py"
    )
    compile_ = njit(types.void(*argument_types), parallel=True, nogil=True, cache=True)
    return cast(Callable[[Function], Function], lambda function: compile_(with_sources(function)))


def follow_torch_threads() -> int:
    """Gives numba as many threads as torch uses, and says how many that is."""
    count: int = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    if getattr(_this_thread, "count", None) != count:
        _this_thread.count = count
        numba.set_num_threads(count)
    return count


def _start_pool() -> None:
    """Before a kernel's loading does: that resets the OpenMP thread count, which torch shares."""
    wanted = torch.get_num_threads()
    numba.get_num_threads()
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)


_start_pool()


def blocks(rows: int) -> int:
    return math.ceil(rows / BLOCK_ROWS)


@inlined
def steps(stop: int, step: int = 1) -> range:
    # Unsigned, so that numba does not test each index for counting from the end.
    return range(np.uint64(0), np.uint64(stop), np.uint64(step))


@inlined
def rows_of(block: int, rows: int) -> range:
    return range(np.uint64(block * BLOCK_ROWS), np.uint64(min((block + 1) * BLOCK_ROWS, rows)))


def hash_of(dropout: Dropout) -> Hash:
    return dropout.seed, dropout.threshold, dropout.scale


@inlined
def _mix(x: Any) -> Any:
    x = (x ^ x >> 16) * MIX_FIRST
    x = (x ^ x >> 13) * MIX_SECOND
    return x ^ x >> 16


@inlined
def dropout_factors(dropout: Hash, targets: Any, sources: Any, head: int) -> Any:
    seed, threshold, scale = dropout
    bits = _mix(_mix(targets ^ seed) + sources * SOURCE_STEP + head * HEAD_STEP)
    return where(bits >> 8 < threshold, 0, scale)
