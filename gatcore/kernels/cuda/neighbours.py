"""Lists a block of targets' neighbours on the GPU, one tile and one class of sources at a time.

Sweeping the classes in turn lets a kernel keep one set of running sums, and makes the choice between
p and q a constant of each row.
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

_MIXER = tl.constexpr(pair_hash.MIXER)


class DeviceGraph:
    """A graph's arrays on the device. A hashed graph's nodes are renumbered, so that each class is a run."""

    def __init__(self, graph: Graph, device: str) -> None:
        self.order: Integers | slice = slice(None)
        """The nodes, in the device's order."""
        self.places: Integers = np.arange(graph.nodes)
        """Each node's number on the device."""
        entries: Integers
        if isinstance(graph, HashedGraph):
            if (graph.labels[1:] < graph.labels[:-1]).any():
                self.order = np.argsort(graph.labels, kind="stable")
                self.places[self.order] = np.arange(graph.nodes)
            starts = np.append(0, np.bincount(graph.labels).cumsum())
            entries = pair_hash.node_words(graph.key, graph.nodes).T[self.order].view(np.int32)
            self._cutoffs = pair_hash.cutoffs(np.array([graph.p, graph.q], float)).tolist()
        else:
            starts, entries, self._cutoffs = graph.indptr, graph.indices, (0, 0)
        self._starts, self._entries = upload(starts, np.int64, device), upload(entries, np.int32, device)

    @property
    def record(self) -> tuple[int, int, int, int]:
        """What `open_rows` reads."""
        return self._starts.data_ptr(), self._entries.data_ptr(), *self._cutoffs


class TargetBlock(NamedTuple):
    """A block of targets. Each tensor is a scalar or a column of ROWS entries."""

    nodes: tl.tensor
    live: tl.tensor
    """False for the padding after the last target."""
    classes: tl.tensor
    labels: tl.tensor
    """Points to every node's class."""
    starts: tl.tensor
    """Points to where each stored row, or each class of a hashed graph, begins."""
    entries: tl.tensor
    """Points to the stored sources, or to each node's two hash words."""
    intra_cutoff: tl.tensor
    inter_cutoff: tl.tensor


@inlined
def pointer(record: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """Reads an address, so that one launch can reach the arrays of any number of problems."""
    return tl.load(record).to(tl.pointer_type(dtype))


@inlined
def open_rows(record: tl.tensor, nodes: tl.tensor, live: tl.tensor, labels: tl.tensor) -> TargetBlock:
    starts, entries = pointer(record, tl.int64), pointer(record + 1, tl.int32)
    intra_cutoff, inter_cutoff = tl.load(record + 2).to(tl.int32), tl.load(record + 3).to(tl.int32)
    return TargetBlock(
        nodes, live, tl.load(labels + nodes), labels, starts, entries, intra_cutoff, inter_cutoff
    )


class Sweep(NamedTuple):
    """A walk along a block's rows for the sources of one class, over the columns from `begin` to `end`."""

    source_class: tl.tensor
    begin: tl.tensor
    end: tl.tensor
    by_row: tl.tuple
    """Each stored row's start and length, or each hashed row's two words and cutoff."""


@inlined
def open_sweep(rows: TargetBlock, source_class: tl.tensor, STORED: tl.constexpr) -> Sweep:
    if STORED:
        first = tl.load(rows.starts + rows.nodes)
        degrees = tl.where(rows.live, tl.load(rows.starts + rows.nodes + 1) - first, 0).to(tl.int32)
        sweep = Sweep(source_class, 0, tl.max(degrees), (rows.entries + first, degrees))
    else:
        begin = tl.load(rows.starts + source_class).to(tl.int32)
        end = tl.load(rows.starts + source_class + 1).to(tl.int32)
        cutoffs = tl.where(rows.classes == source_class, rows.intra_cutoff, rows.inter_cutoff)
        words = rows.entries + 2 * rows.nodes
        by_row = tl.load(words), tl.load(words + 1), tl.where(rows.live, cutoffs, -1)
        sweep = Sweep(source_class, begin, end, by_row)
    return sweep


@inlined
def tile(rows: TargetBlock, sweep: Sweep, start: tl.tensor, STORED: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The sources in COLUMNS columns, which of them may be loaded, and which are the class's neighbours."""
    columns = start + tl.arange(0, COLUMNS)[None, :]
    if STORED:
        row_entries, degrees = sweep.by_row
        listed = columns < degrees
        sources = tl.load(row_entries + columns, listed, 0)
        joined = tl.load(rows.labels + sources, listed, -1) == sweep.source_class
        present = joined
    else:
        low, high, cutoffs = sweep.by_row
        sources, present = columns, columns < sweep.end
        words = rows.entries + 2 * sources
        draws = _pair_draw(low, high, tl.load(words, present, 0), tl.load(words + 1, present, 0))
        joined = present & (draws <= cutoffs) & (sources != rows.nodes)
    return sources, present, joined


@inlined
def _pair_draw(low_i: tl.tensor, high_i: tl.tensor, low_j: tl.tensor, high_j: tl.tensor) -> tl.tensor:
    """`pair_hash.pair_draw` on signed words. Only the shifts need them unsigned."""
    bits = (low_i * high_j + high_i * low_j).to(tl.uint32)
    return (((bits ^ (bits >> 16)) * _MIXER) >> 1).to(tl.int32)
