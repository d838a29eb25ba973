"""Draws any sparse block model, with uneven degrees or without, in O(nodes + edges).

Nodes are grouped by class and by the power of two below their θ. Between two groups, pairs are first drawn
at the highest probability that any of them has, and each is then kept in proportion to its own.
"""

import numpy as np
import scipy

from gatcore.arrays import Floats, Integers
from gatcore.graphs.graph import CsrGraph

_LARGEST_GROUP = 1 << 14
_PAIRS_AT_ONCE = 1 << 18
"""With the size of a group, this bounds the temporary arrays."""


def draw_csr(labels: Integers, blocks: Floats, theta: Floats | None, key: int) -> CsrGraph:
    """Join each pair with probability min(1, θ_i θ_j B), where B is the entry of `blocks` for its labels."""
    theta = np.ones(len(labels)) if theta is None else theta
    nodes, random, ranks = len(labels), np.random.Generator(np.random.PCG64(key)), np.frexp(theta)[1]
    members = np.lexsort((ranks, labels)).astype(np.int32)
    labels, theta = labels[members], theta[members].astype(np.float64)
    changes = np.flatnonzero(np.diff(labels) | np.diff(ranks[members])) + 1
    starts = np.union1d(changes, np.arange(0, nodes, _LARGEST_GROUP))
    sizes, tops = np.diff(starts, append=nodes), np.maximum.reduceat(theta, starts)

    first, second = np.triu_indices(len(starts))
    chances, pairs = blocks[labels[starts[first]], labels[starts[second]]], sizes[first] * sizes[second]
    bounds = tops[first] * tops[second] * chances
    bounds[bounds > 0.5] = 1
    batch_of_cell = np.cumsum(pairs * bounds) // _PAIRS_AT_ONCE
    found = []
    for batch in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(batch_of_cell)) + 1):
        cells, places = _hits(pairs[batch], bounds[batch], random)
        cells = batch[cells]
        i, j = np.divmod(places, sizes[second[cells]])
        i, j = i + starts[first[cells]], j + starts[second[cells]]
        kept = (i < j) & (random.random(len(i)) * bounds[cells] < theta[i] * theta[j] * chances[cells])
        found.append(members[np.stack([i[kept], j[kept]])])

    ends = np.hstack(found)
    found.clear()
    return CsrGraph.undirected(scipy.sparse.csr_array((np.ones(ends.shape[1], bool), ends), (nodes, nodes)))


def _hits(pairs: Integers, chances: Floats, random: np.random.Generator) -> tuple[Integers, Integers]:
    """Hits each of a cell's `pairs` with that cell's chance. Returns each hit's cell, and its place there."""
    is_full, offsets = chances == 1, np.cumsum(pairs) - pairs
    # Darts that fall at the rate −log(1 − chance) miss a pair with probability 1 − chance.
    darts = np.where(is_full, pairs, random.poisson(pairs * -np.log1p(-chances * ~is_full)))
    cells = np.repeat(np.arange(len(pairs)), darts)
    in_turn = np.arange(len(cells)) - (np.cumsum(darts) - darts)[cells]
    hits = np.sort(offsets[cells] + np.where(is_full[cells], in_turn, random.integers(pairs[cells])))
    is_new = np.diff(hits, prepend=-1) > 0
    return cells[is_new], (hits - offsets[cells])[is_new]
