"""What sampling a graph and attending over it take."""

from gatcore.cost import Cost

# Fitted to `benchmarks.scaling` on one thread of an AMD EPYC with AVX2.
_SECONDS_PER_TRIAL = 8e-4
_SECONDS_PER_NODE = 5e-8
_SECONDS_PER_HASHED_PAIR = 3e-10
_SECONDS_PER_BANDED_PAIR = 3e-10
_SECONDS_PER_STORED_EDGE = 2.5e-8
_HEAD_SECONDS_PER_NODE = 1.2e-7
_HEAD_SECONDS_PER_EDGE = 1.2e-9
_HEAD_SECONDS_PER_NODE_AND_BAND = 5e-9

# Fitted to the peak allocations that the same benchmark measures.
_BYTES_PER_TRIAL = 5e4
_BYTES_PER_NODE = 60
_BYTES_PER_STORED_EDGE = 6
_HEAD_BYTES_PER_NODE = 60

# Assumptions, which no card has confirmed: four heads cover 2e10 edges a second at a density of 0.4.
_GPU_HEAD_SECONDS_PER_VISIT = 5e-12
_GPU_HEAD_SECONDS_PER_NODE = 2e-8


def attention_cost(
    nodes: int, directed_edges: float, stored: bool, heads: int, banded: int = 0, redraws: float = 0
) -> Cost:
    """One trial with all summaries, sampling included.

    `banded` of the heads suit the CPU's band kernel, and `redraws` go over the graph on their own.
    """
    on_host = _SECONDS_PER_TRIAL + nodes * _SECONDS_PER_NODE
    memory = _BYTES_PER_TRIAL + nodes * (_BYTES_PER_NODE + heads * _HEAD_BYTES_PER_NODE)
    if stored:
        on_host += directed_edges * _SECONDS_PER_STORED_EDGE
        memory += directed_edges * _BYTES_PER_STORED_EDGE
    pairs = 0 if stored else nodes * nodes
    on_cpu = (
        heads * nodes * _HEAD_SECONDS_PER_NODE + (heads - banded) * directed_edges * _HEAD_SECONDS_PER_EDGE
    )
    if banded:
        on_cpu += pairs * _SECONDS_PER_BANDED_PAIR + banded * nodes**1.5 * _HEAD_SECONDS_PER_NODE_AND_BAND
    on_cpu += pairs * _SECONDS_PER_HASHED_PAIR * (redraws + (not banded or heads > banded))
    # A GPU scores every pair of a hashed graph, joined or not.
    gpu_head = nodes * _GPU_HEAD_SECONDS_PER_NODE + (pairs or directed_edges) * _GPU_HEAD_SECONDS_PER_VISIT
    return Cost(
        seconds=on_host + on_cpu,
        memory_bytes=memory,
        coefficients=heads * (directed_edges + nodes),
        gpu_seconds=on_host + heads * gpu_head,
    )
