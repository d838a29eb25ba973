"""Gives torch a trial's seed and threads, and afterwards gives the caller's own state back."""

import ctypes
import platform
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from gatcore import seeds
from gatcore.model import Trial

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED_BYTES = 32 << 20


@contextmanager
def seeded_torch(trial: Trial) -> Iterator[None]:
    threads, device = torch.get_num_threads(), torch.device(trial.runtime.device)
    key = seeds.key(trial.point.seed, trial.index, "weights")
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        # `torch.manual_seed` would also reset the generator of every card that the caller uses.
        torch.default_generator.manual_seed(key)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(key)
        torch.set_num_threads(trial.runtime.threads)
        try:
            with _seeded_globals(key), _reusing_memory():
                yield
        finally:
            torch.set_num_threads(threads)


def random_state(device: str) -> dict[str, Any]:
    """Of every generator that `seeded_torch` seeds, as JSON values."""
    name, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": [name, np.asarray(keys).tolist(), *rest],
        "cpu": torch.get_rng_state().tolist(),
        "cuda": torch.cuda.get_rng_state(device).tolist() if device != "cpu" else None,
    }


def set_random_state(state: dict[str, Any], device: str) -> None:
    version, words, spare = state["python"]
    random.setstate((version, tuple(words), spare))
    np.random.set_state(tuple(state["numpy"]))
    torch.set_rng_state(torch.tensor(state["cpu"], dtype=torch.uint8))
    if state["cuda"]:
        torch.cuda.set_rng_state(torch.tensor(state["cuda"], dtype=torch.uint8), device)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Keeps what one epoch frees for the next. A page's first write costs more than most work on it."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        if _GLIBC:
            # These are the thresholds that glibc reaches by itself once a large array has been freed.
            _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_REUSED_BYTES)


@contextmanager
def _seeded_globals(key: int) -> Iterator[None]:
    """gatlab never draws from these two generators, but a user's layer may."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(key)
    np.random.seed(key % 2**32)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
