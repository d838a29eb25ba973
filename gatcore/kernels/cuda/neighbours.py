"""Lists a block of targets' neighbours on the GPU, one tile at a time.

A hashed graph takes one sweep for each class, over that class's nodes, so the chance of an edge is a
constant of each row. A stored graph takes a single sweep.
"""

from typing import NamedTuple

import numpy as np
import triton.language as tl

from gatcore.arrays import Integers
from gatcore.graphs import Graph, HashedGraph, pair_hash
from gatcore.kernels.cuda.jit import inlined, upload

ROWS = tl.constexpr(32)
COLUMNS = tl.constexpr(16)
"""A tile's targets and sources."""

STORED = tl.constexpr(0)
EVEN = tl.constexpr(1)
UNEVEN = tl.constexpr(2)
"""The kinds of graph. The last two are hashed, without θ and with it."""

_MIXER = tl.constexpr(pair_hash.MIXER)


class DeviceGraph:
    """A graph's arrays on the device. A hashed graph's nodes are renumbered, so that each class is a run."""

    def __init__(self, graph: Graph, device: str) -> None:
        self.order: Integers | slice = slice(None)
        """The nodes, in the device's order."""
        self.places: Integers = np.arange(graph.nodes)
        """Each node's number on the device."""
        if not isinstance(graph, HashedGraph):
            self.kind, self.sweeps = STORED.value, 1
            self._arrays = [upload(graph.indptr, np.int64, device), upload(graph.indices, np.int32, device)]
            return
        if (graph.labels[1:] < graph.labels[:-1]).any():
            self.order = np.argsort(graph.labels, kind="stable")
            self.places[self.order] = np.arange(graph.nodes)
        chances = graph.chances.T
        self.kind, self.sweeps = (EVEN if graph.theta is None else UNEVEN).value, len(chances)
        starts = np.append(0, np.bincount(graph.labels, minlength=len(chances)).cumsum())
        words = pair_hash.node_words(graph.key, graph.nodes).T[self.order].view(np.int32)
        self._arrays = [upload(starts, np.int64, device), upload(words, np.int32, device)]
        if graph.theta is None:
            self._arrays.append(upload(pair_hash.cutoffs(chances), np.int32, device))
        else:
            floats = pair_hash.limits(chances), graph.theta[self.order]
            self._arrays += [upload(array, np.float32, device) for array in floats]

    @property
    def record(self) -> tuple[int, int, int, int, int]:
        """What `open_rows` reads."""
        starts, entries, bounds, theta = [*(array.data_ptr() for array in self._arrays), 0, 0][:4]
        return self.sweeps, starts, entries, bounds, theta


class TargetBlock(NamedTuple):
    """A block of targets. Each tensor is a scalar or a column of ROWS entries."""

    nodes: tl.tensor
    live: tl.tensor
    """False for the padding after the last target."""
    classes: tl.tensor
    labels: tl.tensor
    """Points to every node's class, which is -1 without a label."""
    sweeps: tl.tensor
    starts: tl.tensor
    """Points to where each stored row, or each class of a hashed graph, begins."""
    entries: tl.tensor
    """Points to the stored sources, or to each node's two hash words."""
    bounds: tl.tensor
    """Points to the hash's cutoffs, or with θ to its limits, by the source's class and then the target's."""
    theta: tl.tensor


@inlined
def pointer(record: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """Reads an address, so that one launch can reach the arrays of any number of problems."""
    return tl.load(record).to(tl.pointer_type(dtype))


@inlined
def open_rows(
    record: tl.tensor, nodes: tl.tensor, live: tl.tensor, labels: tl.tensor, GRAPH: tl.constexpr
) -> TargetBlock:
    return TargetBlock(
        nodes,
        live,
        tl.load(labels + nodes, live, -1),
        labels,
        tl.load(record).to(tl.int32),
        pointer(record + 1, tl.int64),
        pointer(record + 2, tl.int32),
        pointer(record + 3, tl.float32 if GRAPH == UNEVEN else tl.int32),
        pointer(record + 4, tl.float32),
    )


class Sweep(NamedTuple):
    """A walk along a block's rows, over the columns from `begin` to `end`."""

    number: tl.tensor
    """On a hashed graph, this is the sources' class."""
    begin: tl.tensor
    end: tl.tensor
    by_row: tl.tuple
    """Each stored row's start and length, or each hashed row's two words, bound and θ."""


@inlined
def open_sweep(rows: TargetBlock, number: tl.tensor, GRAPH: tl.constexpr) -> Sweep:
    if GRAPH == STORED:
        first = tl.load(rows.starts + rows.nodes)
        degrees = tl.where(rows.live, tl.load(rows.starts + rows.nodes + 1) - first, 0).to(tl.int32)
        sweep = Sweep(number, 0, tl.max(degrees), (first, degrees))
    else:
        begin = tl.load(rows.starts + number).to(tl.int32)
        end = tl.load(rows.starts + number + 1).to(tl.int32)
        bounds = tl.load(rows.bounds + number * rows.sweeps + rows.classes, rows.live, -1)
        theta = tl.load(rows.theta + rows.nodes) if GRAPH == UNEVEN else 1.0
        words = rows.entries + 2 * rows.nodes
        sweep = Sweep(number, begin, end, (tl.load(words), tl.load(words + 1), bounds, theta))
    return sweep


class Tile(NamedTuple):
    """Each tensor broadcasts to (ROWS, COLUMNS)."""

    sources: tl.tensor
    classes: tl.tensor
    places: tl.tensor
    """Where a stored graph lists each edge."""
    present: tl.tensor
    """Which sources may be loaded."""
    joined: tl.tensor


@inlined
def open_tile(rows: TargetBlock, sweep: Sweep, start: tl.tensor, GRAPH: tl.constexpr) -> Tile:
    columns = start + tl.arange(0, COLUMNS)[None, :]
    if GRAPH == STORED:
        first, degrees = sweep.by_row
        places, listed = first + columns, columns < degrees
        sources = tl.load(rows.entries + places, listed, 0)
        tile = Tile(sources, tl.load(rows.labels + sources, listed, -1), places, listed, listed)
    else:
        low, high, bounds, theta = sweep.by_row
        words, present = rows.entries + 2 * columns, columns < sweep.end
        draws = _pair_draw(low, high, tl.load(words, present, 0), tl.load(words + 1, present, 0))
        if GRAPH == UNEVEN:
            drawn = draws.to(tl.float32) < theta * tl.load(rows.theta + columns, present, 0) * bounds
        else:
            drawn = draws <= bounds
        tile = Tile(columns, sweep.number, columns, present, present & drawn & (columns != rows.nodes))
    return tile


@inlined
def _pair_draw(low_i: tl.tensor, high_i: tl.tensor, low_j: tl.tensor, high_j: tl.tensor) -> tl.tensor:
    """`pair_hash.pair_draw` on signed words. Only the shifts need them unsigned."""
    bits = (low_i * high_j + high_i * low_j).to(tl.uint32)
    return (((bits ^ (bits >> 16)) * _MIXER) >> 1).to(tl.int32)
