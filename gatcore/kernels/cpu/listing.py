"""Lists one target's neighbours by number, in any graph, for the vector kernel."""

from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph, Graph, pair_hash
from gatcore.kernels.cpu.gather import aligned_zeros, pair_draw
from gatcore.kernels.cpu.jit import inlined
from gatcore.kernels.cpu.runs import RUN
from gatcore.simd.lanes import (
    LANES,
    at_most,
    load_padded,
    prefetch,
    splat_word,
    store_compressed,
    store_padded,
    to_bits,
    to_floats,
)

_PREFETCH_EDGES = 32


class Listing(NamedTuple):
    """Either kind of graph, so that one compiled kernel serves both. The other kind's arrays are empty."""

    labels: Integers
    indptr: Integers
    indices: Integers
    placed: Floats
    """A hashed graph's nodes by class, each class from a multiple of LANES on: the bits of each node's
    number and of its two words, and its θ."""
    words: Integers
    """The same memory."""
    places: Integers
    class_starts: Integers
    class_stops: Integers
    cutoffs: Integers
    """For each pair of classes, where degrees are even."""
    limits: Floats
    """In their place, where degrees are not."""


_NUMBER, _LOW, _HIGH, _THETA = range(4)


class Near(NamedTuple):
    """One thread's current row: the neighbours, and then copies of the target.

    The neighbours come in runs. Those of a run have one class, and there are at most RUN of them.
    """

    nodes: Integers
    bits: Floats
    """The same memory."""
    run_classes: Integers
    run_stops: Integers


def listing_of(graph: Graph, labels: Integers) -> Listing:
    labels, none = labels.astype(np.int32), np.empty(0, np.int64)
    no_cutoffs, no_floats = np.empty((0, 0), np.int32), np.empty((0, 0), np.float32)
    if isinstance(graph, CsrGraph):
        rows = np.ascontiguousarray(graph.indptr, np.int64), np.ascontiguousarray(graph.indices, np.int32)
        return Listing(
            labels, *rows, no_floats, no_floats.view(np.uint32), none, none, none, no_cutoffs, no_floats
        )
    chances, order = graph.chances, np.argsort(labels, kind="stable")
    sizes = np.bincount(labels, minlength=len(chances))
    room = -(-sizes // LANES) * LANES
    starts, places = np.cumsum(room) - room, np.empty(graph.nodes, np.int64)
    places[order] = np.arange(graph.nodes) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    placed = aligned_zeros(_THETA + 1, int(room.sum()))
    words = placed.view(np.uint32)
    words[_NUMBER, places] = np.arange(graph.nodes)
    words[_LOW, places], words[_HIGH, places] = pair_hash.node_words(graph.key, graph.nodes)
    bounds = pair_hash.cutoffs(chances), no_floats
    if graph.theta is not None:
        placed[_THETA, places], bounds = graph.theta, (no_cutoffs, pair_hash.limits(chances))
    return Listing(
        labels, none, np.empty(0, np.int32), placed, words, places, starts, starts + sizes, *bounds
    )


def empty_near(graph: Listing, longest: int) -> Near:
    bits = aligned_zeros(1, longest + 3 * LANES)[0]
    runs = longest if len(graph.indptr) else len(graph.class_starts) + longest // RUN
    return Near(bits.view(np.uint32), bits, np.empty(runs, np.int32), np.empty(runs, np.int32))


@inlined
def list_row(graph: Listing, target: int, near: Near) -> tuple[int, int]:
    """Returns the number of neighbours, and of runs."""
    degree, runs = _copy_row(graph, target, near) if len(graph.indptr) else _draw_row(graph, target, near)
    store_padded(near.nodes, (degree,), splat_word(target))
    return degree, runs


@inlined
def _copy_row(graph: Listing, target: int, near: Near) -> tuple[int, int]:
    start, indices, labels = graph.indptr[target], graph.indices, graph.labels
    degree, runs, last = graph.indptr[target + 1] - start, 0, -2
    for edge in range(degree):
        prefetch(labels, (indices[np.uint64(min(start + edge + _PREFETCH_EDGES, len(indices) - 1))],))
        source = near.nodes[edge] = np.uint32(indices[np.uint64(start + edge)])
        label = labels[source]
        runs += (label != last) | (edge % RUN == 0)
        near.run_classes[np.uint64(runs - 1)], near.run_stops[np.uint64(runs - 1)], last = (
            label,
            edge + 1,
            label,
        )
    return degree, runs


@inlined
def _draw_row(graph: Listing, target: int, near: Near) -> tuple[int, int]:
    degree = runs = 0
    for label in range(len(graph.class_starts)):
        start, stop = degree, _draw_class(graph, target, label, near, degree)
        for degree in range(start, stop, RUN):
            near.run_classes[runs], near.run_stops[runs] = label, min(degree + RUN, stop)
            runs += 1
        degree = stop
    return degree, runs


@inlined
def _draw_class(graph: Listing, target: int, label: int, near: Near, filled: int) -> int:
    words, placed, place, stop = graph.words, graph.placed, graph.places[target], graph.class_stops[label]
    low, high, theta = splat_word(words[_LOW, place]), splat_word(words[_HIGH, place]), placed[_THETA, place]
    block, is_even = (graph.labels[target], label), graph.cutoffs.size > 0
    cutoff, limit = graph.cutoffs[block] if is_even else 0, np.float32(0) if is_even else graph.limits[block]
    own_vector, own_bit = place - place % LANES, 1 << place % LANES
    for at in range(graph.class_starts[label], stop, LANES):
        draws = pair_draw(low, high, load_padded(words, (_LOW, at)), load_padded(words, (_HIGH, at)))
        if is_even:
            joined = np.int64(to_bits(at_most(draws, cutoff)))
        else:
            joined = np.int64(to_bits(to_floats(draws) < load_padded(placed, (_THETA, at)) * theta * limit))
        if at == own_vector or at + LANES > stop:
            joined &= ((1 << min(stop - at, LANES)) - 1) & ~(own_bit * (at == own_vector))
        filled += store_compressed(near.bits, (filled,), load_padded(placed, (_NUMBER, at)), joined)
    return filled
