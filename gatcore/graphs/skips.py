"""Draws a sparse block model in O(nodes + edges), by jumping geometric gaps from one edge to the next."""

import math

import numpy as np
from numba import njit

from gatcore.arrays import Integers
from gatcore.graphs.graph import CsrGraph
from gatcore.simd.instructions import Decorator
from gatcore.simd.lanes import prefetch

_PREFETCH_EDGES = 24

_compiled: Decorator = njit(cache=True, nogil=True, error_model="numpy")
_inlined: Decorator = njit(inline="always")


def draw_csr(labels: Integers, p: float, q: float, key: int) -> CsrGraph:
    nodes = len(labels)
    labels = labels.astype(np.int32)
    sizes = np.bincount(labels)
    members = np.argsort(labels, kind="stable").astype(np.int32)
    class_stops = np.cumsum(sizes)

    intra_pairs = int(sizes @ (sizes - 1)) // 2
    expected = p * intra_pairs + q * (nodes * (nodes - 1) // 2 - intra_pairs)
    # By Bernstein's inequality, the edges outnumber this with probability below 1e-21.
    later = np.empty(int(expected + 10 * math.sqrt(expected)) + 100, np.int32)
    later_ptr = np.zeros(nodes + 1, np.int64)
    random = np.random.Generator(np.random.PCG64(key))
    _draw_later(labels, members, class_stops - sizes, class_stops, p, q, random, later_ptr, later)

    return CsrGraph(*_mirror(later_ptr, later[: later_ptr[-1]], np.empty(2 * later_ptr[-1], np.int32)))


@_compiled
def _gap_scale(probability: float) -> float:
    """An exponential draw times this, rounded down, is the number of misses before the next edge."""
    return -1 / math.log1p(-probability) if probability > 1e-300 else 1e300


@_inlined
def _walk(
    start: int, stop: int, scale: float, random: np.random.Generator, table: Integers, hits: Integers
) -> int:
    """List the hits between `start` and `stop`, exclusive, and fetch their entries of `table` meanwhile."""
    count, position = 0, start
    while True:
        position += 1 + int(min(random.standard_exponential() * scale, stop))
        if position >= stop:
            return count
        prefetch(table, (position,))
        hits[count] = position
        count += 1


@_compiled
def _draw_later(
    labels: Integers,
    members: Integers,
    class_positions: Integers,
    class_stops: Integers,
    p: float,
    q: float,
    random: np.random.Generator,
    later_ptr: Integers,
    later: Integers,
) -> None:
    """List each node's later neighbours, ascending.

    One walk goes along the node's own class at rate p. Another goes along all nodes at rate q, and keeps
    those of other classes.
    """
    nodes = len(labels)
    intra_scale, inter_scale = _gap_scale(p), _gap_scale(q)
    intra, inter = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    for node in range(nodes):
        label = labels[node]
        intra_count = _walk(class_positions[label], class_stops[label], intra_scale, random, members, intra)
        class_positions[label] += 1
        inter_count = 0
        for hit in range(_walk(node, nodes, inter_scale, random, labels, inter)):
            other = inter[inter_count] = inter[hit]
            inter_count += labels[other] != label
        for hit in range(intra_count):
            intra[hit] = members[intra[hit]]
        intra[intra_count] = inter[inter_count] = nodes

        later_ptr[node + 1] = later_ptr[node] + intra_count + inter_count
        if later_ptr[node + 1] > len(later):
            raise OverflowError("the graph has far more edges than expected")
        _merge(intra, inter, later, later_ptr[node], later_ptr[node + 1])


@_inlined
def _merge(left: Integers, right: Integers, merged: Integers, start: int, stop: int) -> None:
    """Both lists ascend, and end with a number above all others."""
    taken = 0
    for place in range(start, stop):
        a, b = left[taken], right[place - start - taken]
        merged[place] = min(a, b)
        taken += a < b


@_compiled
def _mirror(later_ptr: Integers, later: Integers, indices: Integers) -> tuple[Integers, Integers]:
    """Write each edge into both of its rows. Returns `indptr` and `indices`."""
    nodes = len(later_ptr) - 1
    earlier = np.zeros(nodes, np.int32)
    for other in later:
        earlier[other] += 1
    indptr = np.zeros(nodes + 1, np.int64)
    for node in range(nodes):
        indptr[node + 1] = indptr[node] + earlier[node] + later_ptr[node + 1] - later_ptr[node]

    free, last = indptr.copy(), len(later) - 1
    for node in range(nodes):
        shift = indptr[node + 1] - later_ptr[node + 1]
        for edge in range(later_ptr[node], later_ptr[node + 1]):
            prefetch(free, (later[min(edge + 2 * _PREFETCH_EDGES, last)],))
            prefetch(indices, (free[later[min(edge + _PREFETCH_EDGES, last)]],))
            other = indices[edge + shift] = later[edge]
            indices[free[other]] = node
            free[other] += 1
    return indptr, indices
