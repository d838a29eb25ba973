"""Packing arrays into an `.npz` that the server imports, without importing torch and without pickles."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gatcore.datasets.readers.arrays.edge_features import MATRIX_VALUES, values_at
from gatcore.datasets.splits import part_of_array
from gatlab.errors import UsageError


def write_archive(
    path: Path,
    edge_index: Any,
    features: Any,
    others: Mapping[str, Any],
    of_edges: Mapping[str, Any] | None = None,
) -> None:
    """Writes PyTorch Geometric's layout. `others` are its remaining arrays by name, None where absent.

    The arrays `of_edges` follow the form of `edge_index`: they are matrices if it is one.
    """
    edges = _from_tensor(edge_index)
    arrays: dict[str, Any] = {} if edges is None else _edges(edges)
    for name, values in (of_edges or {}).items():
        arrays[name] = _per_edge(_from_tensor(values), edges)
    if features is not None:
        arrays |= _features(_from_tensor(features))
    arrays |= {name: _dense(name, _from_tensor(value)) for name, value in others.items() if value is not None}
    np.savez(path, allow_pickle=False, **arrays)


def write_edges(path: Path, edges: Any, with_values: bool) -> None:
    """The values of a matrix that are not asked for are sent empty, so that the report mentions them."""
    edges = _from_tensor(edges)
    is_matrix = sparse.issparse(edges)
    if is_matrix and with_values:
        write_archive(path, edges, None, {}, {MATRIX_VALUES: edges})
    else:
        has_values = is_matrix and (edges.tocoo().data != 1).any()
        write_archive(path, edges, None, {MATRIX_VALUES: [] if has_values else None})


def write_pyg(path: Path, data: Any, named: Container[str]) -> None:
    """An attribute that cannot be used, and is not `named`, is sent empty, so that the report lists it."""
    others = {"num_nodes": data.num_nodes}
    for name in sorted(set(data.keys()) - {"edge_index", "x", "num_nodes"}):
        is_used = name == "y" or name in named or part_of_array(name) is not None
        # The report's name for it must work as an option too.
        listed = f"data.{name}"
        others |= {name: data[name]} if is_used else {listed: data[name] if listed in named else []}
    write_archive(path, data.edge_index, data.x, others)


def _edges(edges: Any) -> dict[str, Any]:
    if sparse.issparse(edges):
        if edges.shape[0] != edges.shape[1]:
            raise UsageError(f"an adjacency matrix must be square, not of shape {edges.shape}")
        return {"edge_index": np.stack(edges.nonzero()), "num_nodes": edges.shape[0]}
    edges = _dense("edge_index", edges)
    # Taking E x 2 as well would misread a graph of two edges.
    if edges.ndim != 2 or len(edges) != 2:
        raise UsageError(
            f"edge_index must have two rows, sources and targets, not the shape {edges.shape}: "
            "transpose a list of pairs, and give an adjacency matrix as a sparse one"
        )
    return {"edge_index": edges if edges.size else edges.astype(np.int64)}


def _per_edge(values: Any, edges: Any) -> NDArray[Any]:
    if not sparse.issparse(edges):
        return _dense("edge_features", values.toarray() if sparse.issparse(values) else values)
    matrix = values if sparse.issparse(values) else _dense("edge_features", values)
    if matrix.shape != edges.shape:
        raise UsageError(
            f"an adjacency matrix gives its edges no order, so edge_features must have its shape, "
            f"{edges.shape}, and not {matrix.shape}"
        )
    return values_at(matrix, *edges.nonzero())


def _features(features: Any) -> dict[str, Any]:
    if not sparse.issparse(features):
        return {"x": _dense("features", features)}
    rows = features.tocsr()
    return {f"x_{part}": getattr(rows, part) for part in ("data", "indices", "indptr", "shape")}


def _from_tensor(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy has no bfloat16.
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sparse.coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tuple(tensor.shape))


def _dense(name: str, value: Any) -> NDArray[Any]:
    """An array of numbers or of text. Among words, None and NaN become the empty text: no label."""
    try:
        array = np.asarray(value, dtype=None if hasattr(value, "dtype") else object)
        if array.dtype != object:
            return array
        # The missing value of pandas cannot be compared.
        missing = (
            value.isna() if hasattr(value, "isna") else np.equal(array, np.array(None)) | (array != array)
        )
        if any(isinstance(item, str) for item in array.flat):
            return np.where(missing, "", array).astype(str)
        return np.array(np.where(missing, np.nan, array).tolist())
    except (TypeError, ValueError):
        raise UsageError(f"{name} is not a rectangular array of numbers or text") from None
