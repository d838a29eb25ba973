"""The formats of kept attention coefficients and predictions."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Floats, Integers, Mask
from gatcore.results.metrics import Predictions
from gatcore.results.records import ClassName

EdgeRow = tuple[int, int, str, str, float]
"""Layer, head, source, target and γ."""
PredictionRow = tuple[str, str, str, str, float | None]
"""Node, split, label, prediction and probability."""

BYTES_PER_PREDICTION = 12
"""For the estimate. With ids of a few characters, an archive takes about 8."""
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
    return _pack(arrays, node_ids)


def edge_batches(data: bytes) -> Iterator[list[EdgeRow]]:
    """The rows of a packed archive, a bounded number at a time."""
    arrays = dict(np.load(io.BytesIO(data)))
    for (layer, head), gamma in zip(arrays["heads"].tolist(), arrays["gammas"], strict=True):
        for part in _slices(len(gamma)):
            sources, targets = (_names(arrays, arrays[end][part]) for end in ("sources", "targets"))
            edges = zip(sources, targets, gamma[part].tolist(), strict=True)
            yield [(layer, head, *edge) for edge in edges]


def pack_predictions(
    predictions: Predictions,
    class_names: Sequence[ClassName],
    parts: Mapping[str, Mask],
    node_ids: NDArray[Any] | None,
    are_logits: bool = True,
) -> bytes:
    """Of every node. A single score for two classes has no scale, and so gives no probability."""
    scores, narrow = predictions.scores, np.min_scalar_type(-len(class_names) - 1)
    names = {"classes": list(map(str, class_names)), "parts": list(parts)}
    arrays: dict[str, Any] = {
        "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
        "parts": np.select(list(parts.values()), range(len(parts)), -1).astype(np.int8),
        "labels": predictions.labels.astype(narrow),
        "predictions": predictions.classes.astype(narrow),
    }
    if scores.ndim > 1 and are_logits:
        shifted = scores - scores.max(axis=1, keepdims=True)
        arrays["probabilities"] = (1 / np.exp(shifted).sum(axis=1)).astype(np.float32)
    return _pack(arrays, node_ids)


def prediction_rows(data: bytes) -> Iterator[PredictionRow]:
    """The rows of a packed archive. A node that has no label, or is in no part of the split, has "" there."""
    arrays = dict(np.load(io.BytesIO(data)))
    names = json.loads(arrays["names"].tobytes())
    # The code -1 picks the last name.
    classes, parts = (np.array([*names[kind], ""], object) for kind in ("classes", "parts"))
    for part in _slices(len(arrays["labels"])):
        nodes = np.arange(part.start, part.stop)
        chances = arrays["probabilities"][part].astype(float).round(7) if "probabilities" in arrays else None
        yield from zip(
            _names(arrays, nodes),
            parts[arrays["parts"][part]],
            classes[arrays["labels"][part]],
            classes[arrays["predictions"][part]],
            [None] * len(nodes) if chances is None else chances.tolist(),
            strict=True,
        )


def _pack(arrays: dict[str, Any], node_ids: NDArray[Any] | None) -> bytes:
    if node_ids is not None:
        # One long id would widen every element of a fixed-width text array.
        encoded = [name.encode() for name in node_ids.tolist()]
        arrays["id_bytes"] = np.frombuffer(b"".join(encoded), dtype=np.uint8)
        arrays["id_offsets"] = np.cumsum([0, *map(len, encoded)])
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _names(arrays: Mapping[str, Any], nodes: Integers) -> list[str]:
    if "id_bytes" not in arrays:
        return [str(node) for node in nodes.tolist()]
    starts, stops = arrays["id_offsets"][nodes].tolist(), arrays["id_offsets"][nodes + 1].tolist()
    text = memoryview(arrays["id_bytes"])
    return [str(text[start:stop], "utf-8") for start, stop in zip(starts, stops, strict=True)]


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, min(start + _ROWS_PER_BATCH, count)) for start in range(0, count, _ROWS_PER_BATCH))
