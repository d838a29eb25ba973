"""What sampling a graph and attending over it take. `benchmarks.scaling` checks the CPU's rates."""

from gatcore.cost import Cost
from gatcore.sampling import is_stored

__all__ = ["attention_cost", "is_stored"]

_SECONDS_PER_TRIAL = 4e-4
_SECONDS_PER_NODE = 5e-8
_SECONDS_PER_HASHED_PAIR = 1.6e-10
_SECONDS_PER_STORED_EDGE = 5e-8
_HEAD_SECONDS_PER_NODE = 1.2e-7
_HEAD_SECONDS_PER_EDGE = 2e-10

_BYTES_PER_TRIAL = 5e4
_BYTES_PER_NODE = 60
_BYTES_PER_STORED_EDGE = 6
_HEAD_BYTES_PER_NODE = 60

# Assumptions, which no card has confirmed: four heads cover 2e10 edges a second at a density of 0.4.
_GPU_HEAD_SECONDS_PER_VISIT = 5e-12
_GPU_HEAD_SECONDS_PER_NODE = 2e-8


def attention_cost(nodes: int, directed_edges: float, stored: bool, heads: int) -> Cost:
    """One trial with all summaries, sampling included."""
    on_host = _SECONDS_PER_TRIAL + nodes * _SECONDS_PER_NODE
    memory = _BYTES_PER_TRIAL + nodes * (_BYTES_PER_NODE + heads * _HEAD_BYTES_PER_NODE)
    if stored:
        on_host += directed_edges * _SECONDS_PER_STORED_EDGE
        memory += directed_edges * _BYTES_PER_STORED_EDGE
    pairs = 0 if stored else nodes * nodes
    cpu_head = nodes * _HEAD_SECONDS_PER_NODE + directed_edges * _HEAD_SECONDS_PER_EDGE
    # A GPU scores every pair of a hashed graph, joined or not.
    gpu_head = nodes * _GPU_HEAD_SECONDS_PER_NODE + (pairs or directed_edges) * _GPU_HEAD_SECONDS_PER_VISIT
    return Cost(
        seconds=on_host + pairs * _SECONDS_PER_HASHED_PAIR + heads * cpu_head,
        memory_bytes=memory,
        coefficients=heads * (directed_edges + nodes),
        gpu_seconds=on_host + heads * gpu_head,
    )
