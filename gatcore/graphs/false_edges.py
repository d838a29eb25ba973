"""False edges, for the GATv2 paper's robustness test."""

import numpy as np
import scipy

from gatcore import seeds
from gatcore.graphs.graph import CsrGraph, Graph
from gatcore.graphs.tiles import to_csr


def add_random_edges(graph: Graph, share: float, directed: bool, seed: int, trial: int) -> Graph:
    """Adds `share` times as many edges as there are, drawn uniformly from the unjoined pairs."""
    if not share:
        return graph
    graph, generator = to_csr(graph), seeds.generator(seed, trial, "edge noise")
    nodes = np.arange(graph.nodes)
    targets, sources = np.repeat(nodes, np.diff(graph.indptr)), graph.indices
    # Number the possible pairs row by row. Undirected, a row's sources are the nodes before it.
    row_sizes = np.full(graph.nodes, graph.nodes - 1) if directed else nodes
    row_starts = np.cumsum(row_sizes) - row_sizes
    taken = (row_starts[targets] + sources - (sources > targets))[directed | (sources < targets)]
    free = int(row_sizes.sum()) - len(taken)
    ranks = generator.choice(free, min(round(share * len(taken)), free), replace=False)
    # The free pair of a rank lies past each taken pair that has no more free ones before it.
    pairs = ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")

    new_targets = np.searchsorted(row_starts, pairs, side="right") - 1
    places = pairs - row_starts[new_targets]
    ends = np.hstack([[targets, sources], [new_targets, places + (places >= new_targets)]])
    matrix = scipy.sparse.csr_array((np.ones(ends.shape[1], bool), ends), shape=(graph.nodes, graph.nodes))
    if not directed:
        matrix = matrix + matrix.T
    matrix.sort_indices()
    return CsrGraph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
