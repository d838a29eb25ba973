"""Draws a sparse block model in O(nodes + edges), by jumping geometric gaps from one edge to the next."""

import math

import numpy as np
from numba import njit

from gatcore.arrays import Integers
from gatcore.graphs import CsrGraph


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

    indptr = np.zeros(nodes + 1, np.int64)
    indices = np.empty(2 * later_ptr[-1], np.int32)
    _mirror(later_ptr, later, np.zeros(nodes, np.int32), indptr, indices)
    return CsrGraph(indptr, indices)


@njit(cache=True, error_model="numpy")
def _gap_scale(probability: float) -> float:
    """An exponential draw times this, rounded down, is the number of misses before the next edge."""
    return -1 / math.log1p(-probability) if probability > 1e-300 else 1e300


@njit(cache=True, inline="always")
def _jump(position: int, stop: int, scale: float, random: np.random.Generator) -> int:
    return position + 1 + int(min(random.standard_exponential() * scale, stop))


@njit(cache=True, nogil=True)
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
    """List each node's later neighbours, ascending, by merging an intra-class and an inter-class walk."""
    nodes = len(labels)
    intra_scale, inter_scale = _gap_scale(p), _gap_scale(q)
    count = 0
    for node in range(nodes):
        label = labels[node]
        stop = class_stops[label]
        member = _jump(class_positions[label], stop, intra_scale, random)
        class_positions[label] += 1
        other = _jump(node, nodes, inter_scale, random)
        while member < stop or other < nodes:
            if count == len(later):
                raise OverflowError("the graph has far more edges than expected")
            if member < stop and members[member] < other:
                later[count] = members[member]
                count += 1
                member = _jump(member, stop, intra_scale, random)
            else:
                later[count] = other
                count += labels[other] != label
                other = _jump(other, nodes, inter_scale, random)
        later_ptr[node + 1] = count


@njit(cache=True, nogil=True)
def _mirror(
    later_ptr: Integers, later: Integers, earlier: Integers, indptr: Integers, indices: Integers
) -> None:
    """Write each edge into both of its rows. `earlier` starts as zeros."""
    nodes = len(earlier)
    for edge in range(later_ptr[nodes]):
        earlier[later[edge]] += 1
    for node in range(nodes):
        indptr[node + 1] = indptr[node] + earlier[node] + later_ptr[node + 1] - later_ptr[node]
        earlier[node] = 0
    for node in range(nodes):
        shift = indptr[node + 1] - later_ptr[node + 1]
        for edge in range(later_ptr[node], later_ptr[node + 1]):
            other = later[edge]
            indices[edge + shift] = other
            indices[indptr[other] + earlier[other]] = node
            earlier[other] += 1
