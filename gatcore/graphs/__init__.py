"""The graph and its samplers. Dense random graphs are hashed and never stored; sparse ones go into CSR."""

from gatcore.graphs.block_model import draw_graph, is_stored
from gatcore.graphs.graph import CsrGraph, Graph, HashedGraph
from gatcore.graphs.tiles import to_csr

__all__ = ["CsrGraph", "Graph", "HashedGraph", "draw_graph", "is_stored", "to_csr"]
