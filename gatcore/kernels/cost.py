"""What sampling a graph and attending over it take."""

import math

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

# Set so that `benchmarks.worlds` finds about the same ratio of estimate to time for these as for those above.
_SECONDS_PER_LISTED_PAIR = 4e-10
_SECONDS_PER_THINNED_EDGE = 8e-8
_VECTOR_SECONDS_PER_NODE = 2e-7
_VECTOR_SECONDS_PER_NUMBER = 3e-8
_VECTOR_SECONDS_PER_HASHED_EDGE = 1.5e-9
_VECTOR_SECONDS_PER_STORED_EDGE = 1.2e-8
_VECTOR_SECONDS_PER_EDGE_AND_VECTOR = 7e-10
_SUM_SECONDS_PER_STORED_EDGE = 2e-9
_BYTES_PER_THINNED_EDGE = 24
_VECTOR_BYTES_PER_NUMBER = 32

# Fitted to the peak allocations that `benchmarks.scaling` measures.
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


def vector_cost(nodes: int, directed_edges: float, stored: bool, heads: float, columns: int) -> Cost:
    """One pass of the vector kernel, without sampling."""
    pairs, vectors = 0 if stored else nodes * nodes, math.ceil(columns / 8)
    per_edge = _VECTOR_SECONDS_PER_STORED_EDGE if stored else _VECTOR_SECONDS_PER_HASHED_EDGE
    per_edge += vectors * _VECTOR_SECONDS_PER_EDGE_AND_VECTOR
    on_host = heads * nodes * columns * _VECTOR_SECONDS_PER_NUMBER
    on_cpu = heads * (nodes * _VECTOR_SECONDS_PER_NODE + directed_edges * per_edge)
    on_gpu = heads * (pairs or directed_edges) * _GPU_HEAD_SECONDS_PER_VISIT * (1 + columns / 4)
    return Cost(
        seconds=on_host + on_cpu + pairs * _SECONDS_PER_LISTED_PAIR,
        memory_bytes=(1 + heads) * nodes * columns * _VECTOR_BYTES_PER_NUMBER,
        gpu_seconds=on_host + on_gpu,
    )


def thinning_cost(directed_edges: float) -> Cost:
    """What the sampler of any sparse block model takes, beyond the compiled one."""
    return Cost(directed_edges * _SECONDS_PER_THINNED_EDGE, directed_edges * _BYTES_PER_THINNED_EDGE)


def sums_cost(nodes: int, directed_edges: float, hashed: bool, passes: int) -> Cost:
    """Plain sums of one column over every node's neighbours, so many times."""
    on_host = nodes * _SECONDS_PER_NODE + (0 if hashed else directed_edges * _SUM_SECONDS_PER_STORED_EDGE)
    pairs = nodes * nodes * hashed
    return Cost(
        passes * (on_host + pairs * _SECONDS_PER_LISTED_PAIR),
        nodes * 4 * _BYTES_PER_NODE + (0 if hashed else directed_edges * _BYTES_PER_THINNED_EDGE),
        gpu_seconds=passes * (on_host + pairs * _GPU_HEAD_SECONDS_PER_VISIT),
    )
