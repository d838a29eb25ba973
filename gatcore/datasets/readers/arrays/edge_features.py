"""The arrays that the option `edge_feature_columns` names."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gatcore.arrays import Floats, Integers
from gatcore.datasets.readers.arrays.arrays import NUMBERS, Arrays
from gatcore.datasets.readers.edge_features import OPTION, check_size
from gatcore.datasets.report import counted, shown

MATRIX_VALUES = "weight"
"""A name for the values of an adjacency matrix, whatever its file calls the matrix."""

_LIKE_EDGE_DATA = re.compile(r"edge.?(attr|feat|weight)|^weights?$", re.IGNORECASE)


def features_of_list(arrays: Arrays, edges: int) -> Floats | None:
    """For edges that are pairs of nodes. Each array has a row for each pair."""
    arrays.edge_shape = (edges,)
    blocks: dict[str, Any] = {}
    for wanted in arrays.reading.options.edge_features_among(arrays.roles):
        name = arrays.assign(wanted, OPTION, "edge_feature")
        values = arrays.read(name, NUMBERS)
        if values.ndim not in (1, 2) or values.shape[0] != edges or 0 in values.shape[1:]:
            raise arrays.fault(
                name, f"has the shape {values.shape}, not a row for each of the {counted(edges, 'edge')}"
            )
        blocks[name] = values.reshape(edges, 1) if values.ndim == 1 else values
    return _joined(arrays, blocks, edges)


def features_of_matrix(
    arrays: Arrays, own_name: str, adjacency: Any, sources: Integers, targets: Integers
) -> Floats | None:
    """A matrix gives its edges no order, so each array is a matrix too, such as that very one."""
    arrays.edge_shape = adjacency.shape
    blocks: dict[str, Any] = {}
    for wanted in arrays.reading.options.edge_features_among(arrays.roles):
        is_own = wanted == own_name or (
            wanted not in arrays.roles and wanted.casefold() in (own_name.casefold(), MATRIX_VALUES)
        )
        name = own_name if is_own else arrays.assign(wanted, OPTION, "edge_feature")
        matrix = adjacency if is_own else arrays.read(name, NUMBERS)
        if matrix.shape != adjacency.shape:
            raise arrays.fault(
                name,
                f"has the shape {matrix.shape}. The edges are the matrix {shown(own_name)}, so an edge "
                f"feature must have its shape, {adjacency.shape}",
            )
        blocks[name] = values_at(matrix, sources, targets)[:, None]
    return _joined(arrays, blocks, len(sources), (sources + arrays.first_id, targets + arrays.first_id))


def values_at(matrix: Any, rows: Integers, columns: Integers) -> Floats:
    """Where a sparse matrix lists an entry twice, its value is the sum, as in SciPy and MATLAB."""
    if not len(rows):
        return np.empty(0)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix.astype(np.float64))
    return np.asarray(matrix[rows, columns])


def unused_edge_data(arrays: Arrays) -> Iterator[str]:
    """Names come first, which spares reading a large array only to mention it."""
    for name in arrays.unused:
        if _LIKE_EDGE_DATA.search(name) or _fits(arrays.peek(name), arrays.edge_shape):
            yield name


def _fits(values: Any, shape: tuple[int, ...]) -> bool:
    return values is not None and values.shape[: len(shape)] == shape and values.dtype.kind in NUMBERS


def _joined(
    arrays: Arrays, blocks: dict[str, Any], edges: int, entries: tuple[Integers, Integers] | None = None
) -> Floats | None:
    """`entries` says where each edge lies in a matrix, for messages."""
    if not blocks:
        return None
    check_size(edges, sum(block.shape[1] for block in blocks.values()), arrays.reading.limits)
    dense = {name: block.toarray() if sparse.issparse(block) else block for name, block in blocks.items()}
    for name, block in dense.items():
        if not (is_finite := np.abs(block) <= np.finfo(np.float32).max).all():
            row, column = np.unravel_index(is_finite.argmin(), block.shape)
            place = f"row {entries[0][row]}, column {entries[1][row]}" if entries else f"row {row}"
            raise arrays.fault(
                name, f"has {block[row, column]} in {place}; edge features must be finite in float32"
            )
    arrays.reading.report.edge_feature_columns = list(blocks)
    return np.hstack(list(dense.values()), dtype=np.float32)
