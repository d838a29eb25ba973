"""The stored form of one value for each node: `DTYPE:COUNT:DATA`.

The data is deflated, and then in base64. Flags take one bit each.
"""

import base64
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Integers, Mask


def pack(values: NDArray[Any]) -> str:
    data = zlib.compress((np.packbits(values) if values.dtype == bool else values).tobytes(), level=1)
    return f"{values.dtype.str}:{len(values)}:{base64.b64encode(data).decode()}"


def unpack(text: str) -> NDArray[Any]:
    dtype, count, packed = text.split(":")
    data = zlib.decompress(base64.b64decode(packed))
    if np.dtype(dtype) == bool:
        return np.unpackbits(np.frombuffer(data, np.uint8), count=int(count)).view(bool)
    return np.frombuffer(data, dtype)


def pack_part(labels: Integers, members: Mask) -> str:
    """A set of nodes with their labels: one entry for each node of the graph, and -1 outside the set."""
    return pack(np.where(members, labels, -1).astype(np.min_scalar_type(-1 - int(labels.max()))))


@lru_cache(maxsize=4)  # Every model and metric of a trial asks for the same few.
def unpack_part(text: str) -> tuple[Integers, Integers, int]:
    """The set's nodes, their labels, and the size of the graph."""
    labels = unpack(text)
    (nodes,) = np.nonzero(labels >= 0)
    return nodes, labels[nodes].astype(np.intp), len(labels)
