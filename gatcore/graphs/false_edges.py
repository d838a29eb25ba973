"""False edges, for the GATv2 paper's robustness test."""

import numpy as np
import scipy

from gatcore import seeds
from gatcore.arrays import Floats
from gatcore.graphs.graph import CsrGraph, Graph
from gatcore.graphs.tiles import to_csr


def add_random_edges(graph: Graph, share: float, directed: bool, seed: int, trial: int) -> Graph:
    """Adds `share` times as many edges as there are, drawn uniformly from the unjoined pairs."""
    if not share:
        return graph
    graph, generator = to_csr(graph), seeds.generator(seed, trial, "edge noise")
    nodes = np.arange(graph.nodes)
    targets, sources = graph.targets(), graph.indices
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


def features_with_false_edges(
    real: CsrGraph, features: Floats, seed: int, trial: int, noisy: CsrGraph
) -> Floats:
    """A false edge copies a random real one, so that its features do not give it away."""
    if len(noisy.indices) == len(real.indices):
        return features
    targets, sources = noisy.targets(), noisy.indices
    # Both directions of a false edge copy the same one.
    pairs = np.minimum(targets, sources) * real.nodes + np.maximum(targets, sources)
    distinct, pair_of = np.unique(pairs, return_inverse=True)
    generator = seeds.generator(seed, trial, "features of false edges")
    copied = generator.integers(len(features), size=len(distinct))[pair_of]
    copied[noisy.places_of(real.targets(), real.indices)] = np.arange(len(features))
    return features[copied]
