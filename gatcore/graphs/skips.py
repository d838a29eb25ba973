"""Draws a sparse block model in O(nodes + edges), by jumping geometric gaps from one edge to the next.

The gaps come from one stream, so one thread walks along them. A second makes the stream's next stretch in
the meantime, and both then list each edge in its other row. The graph never depends on the threads.
"""

import math
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from gatcore.arrays import Floats, Integers
from gatcore.graphs.graph import CsrGraph
from gatcore.simd.instructions import Decorator
from gatcore.simd.lanes import prefetch

STRETCH = 1 << 17
_ROOM = 256
"""Before a stretch, for the draws that the last one left over."""
_PREFETCH_EDGES = 24

_compiled: Decorator = njit(cache=True, nogil=True, error_model="numpy")
_inlined: Decorator = njit(inline="always")


class _Walk(NamedTuple):
    """Lists each node's later neighbours, ascending."""

    labels: Integers
    members: Integers
    """The nodes, class by class."""
    class_positions: Integers
    """Each class's next node, in `members`."""
    class_stops: Integers
    intra_scale: float
    inter_scale: float
    later_ptr: Integers
    later: Integers


def draw_csr(labels: Integers, p: float, q: float, key: int, threads: int = 1) -> CsrGraph:
    nodes, sizes = len(labels), np.bincount(labels)
    # Narrow labels stay in the cache. No source has more classes than this type holds.
    labels = labels.astype(np.uint16)
    members, class_stops = np.argsort(labels, kind="stable").astype(np.uint32), np.cumsum(sizes)

    intra_pairs = int(sizes @ (sizes - 1)) // 2
    expected = p * intra_pairs + q * (nodes * (nodes - 1) // 2 - intra_pairs)
    # By Bernstein's inequality, the edges outnumber this with probability below 1e-21.
    later, later_ptr = (
        np.empty(int(expected + 10 * math.sqrt(expected)) + 100, np.uint32),
        np.zeros(nodes + 1, np.int64),
    )
    walk = _Walk(
        labels, members, class_stops - sizes, class_stops, _gap_scale(p), _gap_scale(q), later_ptr, later
    )

    with ThreadPoolExecutor(2) if threads > 1 and expected > STRETCH else nullcontext() as pool:
        draw = partial(
            _draw_stretch, np.random.Generator(np.random.PCG64(key)), min(STRETCH, len(later) + 2 * nodes)
        )
        ready = draw()
        node, unused = 0, ready[:0]
        while node < nodes:
            coming = pool.submit(draw).result if pool else draw
            if len(unused) > _ROOM:
                ready = np.concatenate([unused, ready[_ROOM:]])
            else:
                ready = ready[_ROOM - len(unused) :]
                ready[: len(unused)] = unused
            node, used = _draw_later(walk, node, ready)
            unused, ready = ready[used:], coming() if node < nodes else ready
        return _mirror(later_ptr, later[: later_ptr[-1]], pool)


@_compiled
def _gap_scale(probability: float) -> float:
    """An exponential draw times this, rounded down, is the number of misses before the next edge."""
    return -1 / math.log1p(-probability) if probability > 1e-300 else 1e300


def _draw_stretch(random: np.random.Generator, size: int) -> Floats:
    draws = np.empty(_ROOM + size)
    random.standard_exponential(out=draws[_ROOM:])
    return draws


@_inlined
def _jump(
    start: int, stop: int, scale: float, draws: Floats, used: int, table: Integers, hits: Integers
) -> int:
    """Lists the hits between `start` and `stop`, exclusive, and fetches their entries of `table` meanwhile.

    It takes one draw more than it finds hits. If the draws run out, it has taken them all and one more.
    """
    count, position, limit = 0, start, float(stop)
    for draw in draws[used:]:
        position += 1 + int(min(draw * scale, limit))
        if position >= stop:
            break
        prefetch(table, (position,))
        hits[np.uint64(count)] = position
        count += 1
    return count


@_compiled
def _draw_later(walk: _Walk, first: int, draws: Floats) -> tuple[int, int]:
    """Goes on from node `first`. Returns the node that the draws do not suffice for, and how many were used.

    One walk goes along the node's own class at rate p. Another goes along all nodes at rate q, and keeps
    those of other classes.
    """
    labels, members, class_positions, class_stops, intra_scale, inter_scale, later_ptr, later = walk
    nodes, used = len(labels), 0
    intra, inter = np.empty(len(draws) + 1, np.uint32), np.empty(len(draws) + 1, np.uint32)
    for node in range(first, nodes):
        label = labels[node]
        intra_count = _jump(
            class_positions[label], class_stops[label], intra_scale, draws, used, members, intra
        )
        inter_hits = _jump(node, nodes, inter_scale, draws, used + intra_count + 1, labels, inter)
        if used + intra_count + inter_hits + 2 > len(draws):
            return node, used
        used += intra_count + inter_hits + 2
        class_positions[label] += 1
        inter_count = np.uint64(0)
        for hit in range(inter_hits):
            other = inter[inter_count] = inter[hit]
            inter_count += np.uint64(labels[other] != label)
        for hit in range(intra_count):
            intra[hit] = members[intra[hit]]
        intra[intra_count] = inter[inter_count] = nodes

        later_ptr[node + 1] = later_ptr[node] + intra_count + np.int64(inter_count)
        if later_ptr[node + 1] > len(later):
            raise OverflowError("the graph has far more edges than expected")
        _merge(intra, inter, later, np.uint64(later_ptr[node]), np.uint64(later_ptr[node + 1]))
    return nodes, used


@_inlined
def _merge(left: Integers, right: Integers, merged: Integers, start: int, stop: int) -> None:
    """Both lists ascend, and end with a number above all others."""
    taken = np.uint64(0)
    for place in range(start, stop):
        a, b = left[taken], right[place - start - taken]
        merged[place] = min(a, b)
        taken += np.uint64(a < b)


def _mirror(later_ptr: Integers, later: Integers, pool: Executor | None) -> CsrGraph:
    """Writes each edge into both of its rows. Each thread takes the edges of a run of earlier ends."""
    nodes, run = len(later_ptr) - 1, pool.map if pool else map
    cuts = [0, *([int(later_ptr.searchsorted(len(later) // 2))] if pool else []), nodes]
    places = np.zeros((len(cuts) - 1, nodes), np.uint32)
    list(run(_count, [later[later_ptr[start] : later_ptr[stop]] for start, stop in pairwise(cuts)], places))
    indptr, indices = _place_rows(later_ptr, places), np.empty(2 * len(later), np.int32)
    list(
        run(
            lambda span, free: _scatter(span, later_ptr, later, free, indptr, indices), pairwise(cuts), places
        )
    )
    return CsrGraph(indptr, indices)


@_compiled
def _count(ends: Integers, counts: Integers) -> None:
    for end in ends:
        counts[end] += 1


@_compiled
def _place_rows(later_ptr: Integers, places: Integers) -> Integers:
    """Turns each run's count of a node's earlier neighbours into their place, and returns `indptr`."""
    indptr, place = np.zeros(len(later_ptr), np.int64), 0
    for node in range(len(later_ptr) - 1):
        for run in range(len(places)):
            places[run, node], place = place, place + places[run, node]
        place = indptr[node + 1] = place + later_ptr[node + 1] - later_ptr[node]
    return indptr


@_compiled
def _scatter(
    span: tuple[int, int],
    later_ptr: Integers,
    later: Integers,
    free: Integers,
    indptr: Integers,
    indices: Integers,
) -> None:
    last = len(later) - 1
    for node in range(*span):
        shift = indptr[node + 1] - later_ptr[node + 1]
        for edge in range(later_ptr[node], later_ptr[node + 1]):
            prefetch(free, (later[np.uint64(min(edge + 2 * _PREFETCH_EDGES, last))],))
            prefetch(indices, (free[later[np.uint64(min(edge + _PREFETCH_EDGES, last))]],))
            other = indices[np.uint64(edge + shift)] = later[np.uint64(edge)]
            indices[free[other]] = node
            free[other] += 1
