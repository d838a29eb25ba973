"""Chooses the sampler. The choice decides which graph a seed gives, so it never depends on the device."""

from gatcore.arrays import Integers
from gatcore.graphs import Graph, HashedGraph

MAX_STORED_PROBABILITY = 0.01
"""About where hashing every pair becomes cheaper than drawing and storing the edges."""
MAX_STORED_EDGES = 500_000_000


def is_stored(n: int, p: float, q: float) -> bool:
    """Whether `draw_graph` gives a `CsrGraph`."""
    return max(p, q) < MAX_STORED_PROBABILITY and n * n * (p + q) / 2 <= MAX_STORED_EDGES


def draw_graph(labels: Integers, p: float, q: float, key: int) -> Graph:
    """Join each pair with probability p if its labels (0, 1, 2, …) are equal, and q if not."""
    if not is_stored(len(labels), p, q):
        return HashedGraph(labels, p, q, key)
    # Imported late, so that cost estimates can ask `is_stored` without loading numba.
    from gatcore.sampling.skips import draw_csr

    return draw_csr(labels, p, q, key)
