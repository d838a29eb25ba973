"""Two classes, estimated from the graph alone (Section 3.2.1 and Lemma 12 of the first paper)."""

from functools import partial

import numpy as np
import scipy

from gatcore.arrays import Floats
from gatcore.graphs import CsrGraph, Graph
from gatcore.kernels.interface import Backend

_TOLERANCE = 1e-4
"""Well above the rounding of the kernels' float32 sums."""
_LANCZOS_VECTORS = 12


def estimate_signs(graph: Graph, backend: Backend) -> Floats:
    """The signs of an eigenvector of (A − ddᵀ/Σd)_ij / √((d_i + d̄)(d_j + d̄)).

    It is the one whose eigenvalue is largest in size. Unscaled, it would sit on the nodes of highest degree.
    """
    nodes = graph.nodes
    times_adjacency = partial(backend.neighbour_sum, graph)
    if isinstance(graph, CsrGraph):
        times_adjacency = partial(CsrGraph.undirected(graph.adjacency()).adjacency().astype(float).dot)
    degrees = times_adjacency(np.ones((nodes, 1)))[:, 0]
    if not degrees.any():
        return np.ones(nodes)
    scales = (degrees + degrees.mean()) ** -0.5

    def product(vector: Floats) -> Floats:
        scaled = scales * vector.ravel()
        centred = times_adjacency(scaled[:, None])[:, 0] - degrees * (
            np.sum(degrees * scaled) / degrees.sum()
        )
        result: Floats = scales * centred
        return result

    _, vectors = scipy.sparse.linalg.eigsh(
        scipy.sparse.linalg.LinearOperator((nodes, nodes), product, dtype=np.float64),
        k=1,
        v0=np.random.default_rng(0).standard_normal(nodes),
        ncv=min(_LANCZOS_VECTORS, nodes),
        tol=_TOLERANCE,
    )
    return np.where(vectors[:, 0] * (degrees > 0) > 0, 1.0, -1.0)
