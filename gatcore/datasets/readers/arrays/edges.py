"""Edges that are given as arrays: an adjacency matrix, or pairs of node numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gatcore.datasets.readers.arrays.arrays import NUMBERS, Arrays
from gatcore.datasets.readers.arrays.edge_features import features_of_list, features_of_matrix
from gatcore.datasets.readers.draft import ListedEdges
from gatcore.datasets.readers.edge_features import OPTION
from gatcore.datasets.report import counted, shown


def choose_edges(arrays: Arrays) -> list[str]:
    """One array, or the sources and the targets."""
    options, report = arrays.reading.options, arrays.reading.report
    source = arrays.choose(options.source_column, "source_column", "source")
    target = arrays.choose(options.target_column, "target_column", "target")
    if source and target:
        report.columns.update(source=source, target=target)
        return [source, target]
    name = source or arrays.guess("edges")
    if name is None and not target:
        squares = [name for name in arrays.unused if _is_square(arrays.peek(name))]
        name = squares[0] if len(squares) == 1 else None
    if name is None or target:
        raise arrays.lacking(
            "array that is plainly the edges (name one with source_column, or two with target_column too)"
        )
    arrays.roles[name], report.columns["edges"] = "edges", name
    return [name]


def read_edges(arrays: Arrays, names: list[str]) -> ListedEdges:
    name, found = names[0], [arrays.read(name, NUMBERS) for name in names]
    if len(found) == 2:
        if any(map(sparse.issparse, found)) or found[0].size != found[1].size:
            raise arrays.fault(name, f"and {shown(names[1])} must be two lists of the same length")
        return _from_ends(arrays, name, np.stack([values.ravel() for values in found]))
    values = found[0]
    if sparse.issparse(values) or (_is_square(values) and name not in arrays.edge_lists):
        return _from_adjacency(arrays, name, values)
    if not values.size:
        return _from_ends(arrays, name, np.empty((2, 0), dtype=np.int32))
    if values.ndim != 2 or 2 not in values.shape:
        raise arrays.fault(name, f"must hold two node numbers for each edge; its shape is {values.shape}")
    # The array's name settles which way round a 2 x 2 array is.
    usual = values if name.lower() == "edge_index" else values.T
    return _from_ends(arrays, name, usual if len(usual) == 2 else usual.T)


def _from_adjacency(arrays: Arrays, name: str, adjacency: Any) -> ListedEdges:
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise arrays.fault(name, f"has the shape {adjacency.shape}, but an adjacency matrix is square")
    arrays.agree(name, adjacency.shape[0])
    if sparse.issparse(adjacency):
        adjacency = adjacency.tocoo()
    weights = adjacency.data if sparse.issparse(adjacency) else adjacency[adjacency != 0]
    if np.isnan(weights).any():
        raise arrays.fault(name, "has NaN, which could mean an edge or none. Replace it with 0 or 1")
    sources, targets = adjacency.nonzero()
    features = features_of_matrix(arrays, name, adjacency, sources, targets)
    report = arrays.reading.report
    if (weights != 1).any() and name not in report.edge_feature_columns:
        report.notes.append(
            f"{arrays.source.name}: every non-zero entry of {shown(name)} is one edge. To import the values "
            f"as edge weights, set {OPTION} to {shown(name)}."
        )
    return ListedEdges(sources, targets, features)


def _from_ends(arrays: Arrays, name: str, ends: NDArray[Any]) -> ListedEdges:
    """`ends` has the shape (2, edges)."""
    report = arrays.reading.report
    if ends.dtype == bool or not np.isfinite(ends).all():
        raise arrays.fault(name, "must hold node numbers")
    features = features_of_list(arrays, ends.shape[1])
    first = arrays.first_number({name: ends})
    if arrays.nodes is None:
        arrays.agree("", int(ends.max()) + 1 - first if ends.size else 0)
        if ends.size and ends.min() > first:
            report.warn(f"{arrays.source.name}: the nodes count from 0, although no edge names the node 0.")
    last = (arrays.nodes or 0) - 1 + first
    unknown = ((ends < first) | (ends > last) | (ends != np.floor(ends))).any(axis=0)
    if count := int(np.count_nonzero(unknown)):
        tally = f"the nodes are numbered from {first} to {last}, so {counted(count, 'edge')} cannot be placed"
        if ends.min() == 1 and ends.max() == last + 1:
            raise arrays.fault(name, f"seems to count the nodes from 1, but {tally}. Subtract 1 from it")
        if arrays.reading.options.unknown_edges != "drop" or unknown.all():
            edge = int(unknown.argmax())
            way_on = ". To go on without such edges, set unknown_edges to drop" * (not unknown.all())
            raise arrays.fault(
                name, f"joins {ends[0, edge]} and {ends[1, edge]} in edge {edge}, but {tally}{way_on}"
            )
        report.unknown_edges_dropped = count
        report.warn(f"{arrays.source.name}: {tally}. Such edges are dropped.")
        ends, features = ends[:, ~unknown], None if features is None else features[~unknown]
    return ListedEdges(ends[0].astype(np.int32) - first, ends[1].astype(np.int32) - first, features)


def _is_square(values: Any) -> bool:
    return values is not None and values.ndim == 2 and values.shape[0] == values.shape[1] > 1
