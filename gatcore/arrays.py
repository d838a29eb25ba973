"""Names for the numpy array types that the package passes around, and the kernels' way to make one."""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

CACHE_LINE = 64


def empty_floats(*shape: int) -> Floats:
    """Starts on a cache line, since a vector that straddles two takes two loads.

    Unlike torch, numpy asks for huge pages, which make a large array's first write several times as quick.
    """
    size = 4 * math.prod(shape)
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(
        shape, np.float32, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % CACHE_LINE
    )
