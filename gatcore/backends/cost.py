"""What sampling a graph and attending over it take. The CPU rates come from `benchmarks.scaling`."""

from gatcore.cost import Cost
from gatcore.sampling import is_stored

__all__ = ["attention_cost", "is_stored"]

GPU_EDGES_PER_SECOND = 2e10
"""For four heads on a hashed graph. An assumption: it has not been measured on a card."""


def attention_cost(nodes: int, directed_edges: float, stored: bool, heads: int) -> Cost:
    """One trial with all summaries, sampling included."""
    seconds = 3e-4 + nodes * (1e-7 + heads * 6e-8) + directed_edges * heads * 2e-10
    memory = 1e6 + nodes * (60 + heads * 60)
    if stored:
        drawing = directed_edges * 1e-8
        seconds += drawing
        memory += directed_edges * 6
    else:
        drawing = 0
        seconds += nodes * nodes * 1e-10
    visits = directed_edges if stored else 0.4 * nodes * nodes
    gpu_seconds = 3e-4 + nodes * heads * 2e-8 + drawing + visits * heads / 4 / GPU_EDGES_PER_SECOND
    return Cost(seconds, memory, coefficients=heads * (directed_edges + nodes), gpu_seconds=gpu_seconds)
