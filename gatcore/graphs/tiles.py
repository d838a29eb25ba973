"""Lists any graph's edges a few rows at a time, in plain numpy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Integers
from gatcore.graphs.graph import CsrGraph, Graph, HashedGraph
from gatcore.graphs.pair_hash import adjacency_rows, node_words

TILE_ENTRIES = 1 << 18
"""The pairs of a hashed graph, or the edges of a stored one, in a tile. A longer row is not split."""


class Tile(NamedTuple):
    rows: Integers
    degrees: Integers
    sources: Integers
    """The rows' neighbours, one row after another."""


def tiles(graph: Graph, rows: Integers) -> Iterator[Tile]:
    if not len(rows):
        return iter(())
    return _hashed_tiles(graph, rows) if isinstance(graph, HashedGraph) else _stored_tiles(graph, rows)


def to_csr(graph: Graph) -> CsrGraph:
    """The same graph, stored. A hashed one takes O(nodes²) time."""
    if isinstance(graph, CsrGraph):
        return graph
    _, degrees, sources = zip(*tiles(graph, np.arange(graph.nodes)), strict=True)
    return CsrGraph(np.concatenate([[0], *degrees]).cumsum(), np.concatenate(sources))


def _hashed_tiles(graph: HashedGraph, rows: Integers) -> Iterator[Tile]:
    words = node_words(graph.key, graph.nodes)
    step = max(1, TILE_ENTRIES // graph.nodes)
    for start in range(0, len(rows), step):
        targets = rows[start : start + step]
        places = np.flatnonzero(adjacency_rows(graph, words, targets))
        row_starts = np.arange(len(targets) + 1) * graph.nodes
        degrees = np.diff(np.searchsorted(places, row_starts))
        yield Tile(targets, degrees, (places - np.repeat(row_starts[:-1], degrees)).astype(np.int32))


def _stored_tiles(graph: CsrGraph, rows: Integers) -> Iterator[Tile]:
    tile_of_row = np.cumsum(graph.indptr[rows + 1] - graph.indptr[rows] + 1) // TILE_ENTRIES
    for targets in np.split(rows, np.flatnonzero(np.diff(tile_of_row)) + 1):
        degrees = graph.indptr[targets + 1] - graph.indptr[targets]
        shifts = graph.indptr[targets + 1] - np.cumsum(degrees)
        yield Tile(targets, degrees, graph.indices[np.arange(degrees.sum()) + np.repeat(shifts, degrees)])
