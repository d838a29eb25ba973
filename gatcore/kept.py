"""The format of kept attention coefficients."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Floats, Integers

EdgeRow = tuple[int, int, str, str, float]
"""Layer, head, source, target and γ."""

_ROWS_PER_BATCH = 20_000


def pack_edges(
    sources: Integers,
    targets: Integers,
    gammas: Mapping[tuple[int, int], Floats],
    node_ids: NDArray[Any] | None = None,
) -> bytes:
    """Packs γ by (layer, head), self-loops included. Without ids, nodes are named by their index."""
    arrays: dict[str, Any] = {
        "sources": sources.astype(np.int32),
        "targets": targets.astype(np.int32),
        "heads": np.array(list(gammas), dtype=np.int32),
        "gammas": np.stack(list(gammas.values())),
    }
    if node_ids is not None:
        # One long id would widen every element of a fixed-width text array.
        encoded = [name.encode() for name in node_ids.tolist()]
        arrays["id_bytes"] = np.frombuffer(b"".join(encoded), dtype=np.uint8)
        arrays["id_offsets"] = np.cumsum([0, *map(len, encoded)])
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def edge_batches(data: bytes) -> Iterator[list[EdgeRow]]:
    """The rows of a packed archive, a bounded number at a time."""
    arrays = dict(np.load(io.BytesIO(data)))
    id_bytes = arrays["id_bytes"].tobytes() if "id_bytes" in arrays else None

    def names(nodes: Integers) -> list[str]:
        if id_bytes is None:
            return [str(node) for node in nodes.tolist()]
        starts, stops = arrays["id_offsets"][nodes].tolist(), arrays["id_offsets"][nodes + 1].tolist()
        return [id_bytes[start:stop].decode() for start, stop in zip(starts, stops, strict=True)]

    for (layer, head), gamma in zip(arrays["heads"].tolist(), arrays["gammas"], strict=True):
        for start in range(0, len(gamma), _ROWS_PER_BATCH):
            part = slice(start, start + _ROWS_PER_BATCH)
            sources, targets = names(arrays["sources"][part]), names(arrays["targets"][part])
            edges = zip(sources, targets, gamma[part].tolist(), strict=True)
            yield [(layer, head, *edge) for edge in edges]
