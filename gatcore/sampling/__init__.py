"""Random block-model graphs: dense ones are hashed and never stored, sparse ones are drawn into CSR."""

from gatcore.sampling.block_model import draw_graph, is_stored
from gatcore.sampling.tiles import to_csr

__all__ = ["draw_graph", "is_stored", "to_csr"]
