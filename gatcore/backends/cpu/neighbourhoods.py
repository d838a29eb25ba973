"""Brings one target's neighbours into a small buffer, once for all heads.

The buffer holds each column's numbers in four groups: the sources of class 0, those of class 1, the
unlabelled ones, and the target itself. So no later loop needs to look at a label or an index.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from gatcore.arrays import Floats, Integers
from gatcore.backends.cpu.jit import OPTIONS, inlined
from gatcore.backends.cpu.runs import pad
from gatcore.graphs import CsrGraph, Graph, HashedGraph
from gatcore.sampling import pair_hash
from gatcore.simd.lanes import (
    LANES,
    compress,
    count,
    first,
    from_bits,
    load_padded,
    prefetch,
    splat,
    splat_word,
    store_padded,
    to_bits,
)

UNLABELLED, SELF = 2, 3
GROUPS = 4

_PREFETCH_EDGES = 48


class HashedSources(NamedTuple):
    """The nodes, sorted by class. Each class starts at a multiple of LANES."""

    columns: Floats
    labels: Integers
    """By node, as is `places`; `columns` and `words` go by place."""
    places: Integers
    words: Integers
    class_starts: Integers
    class_stops: Integers
    limits: Integers
    """A draw below `limits[0]` joins an intra-class pair, and one below `limits[1]` an inter-class pair."""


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


class Layout:
    """What the kernels need to know of a graph and its labels, whatever the heads."""

    def __init__(self, graph: Graph, labels: Integers) -> None:
        self.graph = graph
        self._labels = labels.astype(np.int8)
        sizes = np.array([np.count_nonzero(self._labels == label) for label in (0, 1, -1)])
        if isinstance(graph, CsrGraph):
            sizes = np.minimum(sizes, np.diff(graph.indptr).max())
        self._sizes = sizes
        # Whole vectors are written, so each group needs a spare one after its last element.
        self._starts = np.cumsum([0, *(sizes // LANES + 2) * LANES, LANES])

    def sources(self, columns: Sequence[Floats]) -> Sources:
        if isinstance(self.graph, HashedGraph):
            return self._hashed_sources(self.graph, columns)
        indptr = np.ascontiguousarray(self.graph.indptr, np.int64)
        indices = np.ascontiguousarray(self.graph.indices, np.int32)
        return StoredSources(np.array(columns, np.float32), self._labels, indptr, indices)

    def neighbourhood(self, columns: int) -> Neighbourhood:
        length = self._starts[-1]
        joined = np.empty(length // LANES, np.uint16)
        return Neighbourhood(aligned_zeros(columns, length), self._starts, self._starts.copy(), joined)

    def _hashed_sources(self, graph: HashedGraph, columns: Sequence[Floats]) -> HashedSources:
        ones_so_far = np.cumsum(self._labels)
        places = np.where(
            self._labels, self._starts[1] + ones_so_far - 1, np.arange(graph.nodes) - ones_so_far
        )
        placed = aligned_zeros(2 + len(columns), self._starts[2])
        words = placed[:2].view(np.uint32)
        for row, numbers in zip(
            [*words, *placed[2:]], [*pair_hash.node_words(graph.key, graph.nodes), *columns], strict=True
        ):
            row[places] = numbers
        limits = np.array([pair_hash.cutoff(graph.p) + 1, pair_hash.cutoff(graph.q) + 1])
        starts = self._starts[:2]
        return HashedSources(
            placed[2:], self._labels, places, words, starts, starts + self._sizes[:2], limits
        )


def aligned_zeros(rows: int, length: int) -> Floats:
    """Float32 rows that start on cache lines, so that no vector straddles two."""
    spare = np.zeros(rows * length + LANES, np.float32)
    skip = -spare.ctypes.data // spare.itemsize % LANES
    return spare[skip : skip + rows * length].reshape(rows, length)


def gather(sources: Sources, target: int, near: Neighbourhood) -> None:
    """Fill `near` with the target's neighbourhood. For use in kernels."""
    raise NotImplementedError


@overload(gather, jit_options=OPTIONS, strict=False)
def _choose_gather(sources: Any, target: Any, near: Any) -> Any:
    return _gather_hashed if sources.instance_class is HashedSources else _gather_stored


pair_draw = inlined(pair_hash.pair_draw)


def _gather_hashed(sources: HashedSources, target: int, near: Neighbourhood) -> None:
    place = sources.places[target]
    for group in range(2):
        start, stop = sources.class_starts[group], sources.class_stops[group]
        _draw(sources, place, start, stop, sources.limits[int(group != sources.labels[target])], near.joined)
        near.joined[place // LANES] &= ~(1 << place % LANES)
        for column in range(len(sources.columns)):
            filled = start
            for at in range(start, stop, LANES):
                joined = from_bits(near.joined[at // LANES])
                packed = compress(load_padded(sources.columns, (column, at)), joined)
                store_padded(near.columns, (column, filled), packed)
                filled += count(joined)
            near.stops[group] = filled
    _add_self(sources.columns, place, near)


@inlined
def _draw(sources: HashedSources, place: int, start: int, stop: int, limit: int, joined: Integers) -> None:
    words = sources.words
    low, high = splat_word(words[0, place]), splat_word(words[1, place])
    for at in range(start, stop + 1, LANES):
        draws = pair_draw(low, high, load_padded(words, (0, at)), load_padded(words, (1, at)))
        joined[at // LANES] = to_bits(draws < limit)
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
