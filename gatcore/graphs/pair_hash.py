"""The hash that says which pairs of a `HashedGraph` are joined. Every back end must match it bit for bit.

Each node gets 64 bits, as two 32-bit words. A pair's words give a 31-bit draw, and the pair is joined
when its draw is at most the cutoff of its block. With uneven degrees, it is joined when its draw is below
(θ_i · θ_j) · the block's limit, all in float32. Raising a probability therefore only adds edges.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Floats, Integers, Mask
from gatcore.graphs.graph import HashedGraph

MIXER = 0x7FEB352D
"""Odd, with good avalanche: the first multiplier of Chris Wellons's `lowbias32`."""


def node_bits(key: Any, node: Any) -> Any:
    """SplitMix64's outputs, which never repeat. The arguments are unsigned, 64 bits wide, and wrap."""
    bits = (node + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + key
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def node_words(key: int, nodes: int) -> NDArray[np.uint32]:
    """Shape (2, nodes): the low and high halves of each node's bits."""
    bits = node_bits(np.uint64(key), np.arange(nodes, dtype=np.uint64))
    return np.array([bits, bits >> 32]).astype(np.uint32)


def pair_draw(low_i: Any, high_i: Any, low_j: Any, high_j: Any) -> Any:
    """A uniform draw below 2³¹, symmetric in i and j. The words are unsigned, 32 bits wide, and wrap."""
    bits = low_i * high_j + high_i * low_j
    # Without this non-linear step, small linear relations would tie some triples of rows together.
    bits = (bits ^ (bits >> 16)) * MIXER
    return bits >> 1


def cutoffs(chances: Floats) -> NDArray[np.int32]:
    """The largest draw that is an edge: −1 for probability 0, 2³¹ − 1 for 1."""
    return (np.round(chances * 2**31) - 1).astype(np.int32)


def limits(chances: Floats) -> Floats:
    return (chances * 2**31).astype(np.float32)


def adjacency_rows(graph: HashedGraph, words: NDArray[np.uint32], rows: Integers) -> Mask:
    """Shape (rows, nodes), without loops. `words` are the graph's `node_words`."""
    low, high = words
    draws = pair_draw(low[rows, None], high[rows, None], low, high).view(np.int32)
    chances, theta = graph.chances[graph.labels[rows]], graph.theta
    if theta is None:
        joined: Mask = draws <= cutoffs(chances).take(graph.labels, 1)
    else:
        joined = draws.astype(np.float32) < theta[rows, None] * theta * limits(chances).take(graph.labels, 1)
    joined[np.arange(len(rows)), rows] = False
    return joined
