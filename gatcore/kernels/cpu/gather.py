"""Brings one target's neighbours into a small buffer, once for all heads.

The buffer holds each column's numbers in four groups: the sources of class 0, those of class 1, the
unlabelled ones, and the target itself. So no later loop needs to look at a label or an index.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gatcore.arrays import Floats, Integers, empty_floats
from gatcore.graphs import CsrGraph, Graph, pair_hash
from gatcore.kernels.cpu.jit import OPTIONS, inlined, kernel
from gatcore.kernels.cpu.runs import pad
from gatcore.simd.lanes import (
    LANES,
    at_most,
    first,
    load_padded,
    prefetch,
    splat,
    splat_word,
    store_compressed,
    store_padded,
    to_bits,
)

UNLABELLED, SELF = 2, 3
GROUPS = 4

_PREFETCH_EDGES = 48

node_bits = inlined(pair_hash.node_bits)
pair_draw = inlined(pair_hash.pair_draw)


@inlined
def joined_pairs(low_i: Any, high_i: Any, low_j: Any, high_j: Any, cutoff: Any) -> Any:
    return at_most(pair_draw(low_i, high_i, low_j, high_j), cutoff)


class HashedSources(NamedTuple):
    """The nodes, sorted by class. Each class starts at a multiple of LANES."""

    columns: Floats
    labels: Integers
    """By node, as is `places`; `columns` and `words` go by place."""
    places: Integers
    words: Integers
    class_starts: Integers
    class_stops: Integers
    cutoffs: Integers
    """The largest draw that joins an intra-class pair, and an inter-class one."""


class StoredSources(NamedTuple):
    columns: Floats
    labels: Integers
    indptr: Integers
    indices: Integers


Sources = HashedSources | StoredSources


class Neighbourhood(NamedTuple):
    """One thread's buffers. Group g lies from `starts[g]` to `stops[g]`, with padding after it."""

    columns: Floats
    starts: Integers
    stops: Integers
    joined: Integers
    """For a hashed graph, one bit for each place."""


def arrange(
    graph: Graph, labels: Integers, columns: Sequence[Floats], order: Integers | None = None
) -> tuple[Sources, Integers]:
    """What `gather` reads, and where the groups start in a `Neighbourhood`, followed by its length.

    Each class of a hashed graph keeps its nodes in the given order.
    """
    labels, numbers = labels.astype(np.int8), np.array(columns, np.float32)
    if isinstance(graph, CsrGraph):
        sizes = [int(np.count_nonzero(labels == label)) for label in (0, 1, -1)]
        indptr = np.ascontiguousarray(graph.indptr, np.int64)
        indices = np.ascontiguousarray(graph.indices, np.int32)
        longest = int(np.diff(indptr).max())
        starts = _group_starts([min(size, longest) for size in sizes])
        return StoredSources(numbers, labels, indptr, indices), starts

    ones = int(np.count_nonzero(labels))
    starts = _group_starts([len(labels) - ones, ones, 0])
    placed = aligned_zeros(2 + len(columns), starts[2])
    cutoffs = pair_hash.cutoffs(np.array([graph.p, graph.q], float)).astype(np.int64)
    places, words = np.empty(graph.nodes, np.int64), placed[:2].view(np.uint32)
    sources = HashedSources(placed[2:], labels, places, words, starts[:2], starts[:2].copy(), cutoffs)
    _sort_by_class(np.arange(graph.nodes) if order is None else order, np.uint64(graph.key), numbers, sources)
    return sources, starts


def empty_neighbourhood(sources: Sources, starts: Integers) -> Neighbourhood:
    joined = np.empty(starts[-1] // LANES, np.uint16)
    return Neighbourhood(aligned_zeros(len(sources.columns), starts[-1]), starts, starts.copy(), joined)


def _group_starts(sizes: list[int]) -> Integers:
    # Whole vectors are written, so each group needs a spare one after its last element.
    return np.array([0, *accumulate((size // LANES + 2) * LANES for size in [*sizes, 1])])


@kernel
def _sort_by_class(order: Integers, key: np.uint64, columns: Floats, sources: HashedSources) -> None:
    """Append each node to its class, which starts out empty."""
    for node in order:
        label = sources.labels[node]
        place = sources.places[node] = sources.class_stops[label]
        sources.class_stops[label] += 1
        bits = node_bits(key, np.uint64(node))
        sources.words[0, place], sources.words[1, place] = bits, bits >> np.uint64(32)
        for column in range(len(columns)):
            sources.columns[column, place] = columns[column, node]


def aligned_zeros(rows: int, length: int) -> Floats:
    """Float32 rows that start on cache lines, so that no vector straddles two."""
    zeros = empty_floats(rows, length)
    zeros.fill(0)
    return zeros


def gather(sources: Sources, target: int, near: Neighbourhood) -> None:
    """Fill `near` with the target's neighbourhood. For use in kernels."""
    raise NotImplementedError


@overload(gather, jit_options=OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _choose_gather(sources: Any, target: Any, near: Any) -> Any:
    return _gather_hashed if sources.instance_class is HashedSources else _gather_stored


def _gather_hashed(sources: HashedSources, target: int, near: Neighbourhood) -> None:
    place = sources.places[target]
    for group in range(2):
        start, stop = sources.class_starts[group], sources.class_stops[group]
        _draw(sources, place, start, stop, sources.cutoffs[int(group != sources.labels[target])], near.joined)
        near.joined[place // LANES] &= ~(1 << place % LANES)
        for column in range(len(sources.columns)):
            filled = start
            for at in range(start, stop, LANES):
                numbers, joined = load_padded(sources.columns, (column, at)), near.joined[np.uint64(at) >> 4]
                filled += store_compressed(near.columns, (column, filled), numbers, joined)
            near.stops[group] = filled
    _add_self(sources.columns, place, near)


@inlined
def _draw(sources: HashedSources, place: int, start: int, stop: int, cutoff: int, joined: Integers) -> None:
    words = sources.words
    low, high = splat_word(words[0, place]), splat_word(words[1, place])
    for at in range(start, stop + 1, LANES):
        others = load_padded(words, (0, at)), load_padded(words, (1, at))
        joined[np.uint64(at) >> 4] = to_bits(joined_pairs(low, high, *others, cutoff))
    joined[stop // LANES] &= to_bits(first(stop % LANES))


def _gather_stored(sources: StoredSources, target: int, near: Neighbourhood) -> None:
    indices, labels = sources.indices, sources.labels
    for column in range(len(sources.columns)):
        numbers, packed = sources.columns[column], near.columns[column]
        zeros, ones, others = near.starts[0], near.starts[1], near.starts[UNLABELLED]
        for edge in range(sources.indptr[target], sources.indptr[target + 1]):
            coming = indices[min(edge + _PREFETCH_EDGES, len(indices) - 1)]
            prefetch(numbers, (coming,))
            prefetch(labels, (coming,))
            # Writing to every group and advancing one avoids a branch that cannot be predicted.
            packed[zeros] = packed[ones] = packed[others] = numbers[indices[edge]]
            label = labels[indices[edge]]
            zeros += label == 0
            ones += label == 1
            others += label < 0
        near.stops[0], near.stops[1], near.stops[UNLABELLED] = zeros, ones, others
    _add_self(sources.columns, target, near)


@inlined
def _add_self(columns: Floats, place: int, near: Neighbourhood) -> None:
    """Also pads every group with the target, which changes no extreme of a score."""
    near.stops[SELF] = near.starts[SELF] + 1
    for column in range(len(columns)):
        own = columns[column, place]
        store_padded(near.columns, (column, near.starts[SELF]), splat(own))
        for group in range(SELF):
            pad(near.columns[column], near.stops[group], own)
