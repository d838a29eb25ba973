"""Sums by pair of classes, in a fixed order and without a whole table for each block of targets.

Each listed class has a slot, and all other classes share the next one. Targets are sorted by slot, so
block b can keep the sums of its targets in slot s in strip b + s, which no other block writes to. A strip
holds TOTALS sums, of which block b fills those of strip b, and then one row of the `ClassTable`: a cell for
each listed class of sources, and the two for all other edges.
"""

import math
from typing import NamedTuple

import numpy as np
import triton.language as tl

from gatcore.arrays import Floats, Integers
from gatcore.kernels.cuda.jit import inlined
from gatcore.kernels.cuda.neighbours import ROWS, TargetBlock
from gatcore.kernels.totals import CELL, TOTALS, ClassTable

_TOTALS = tl.constexpr(TOTALS)
_CELL = tl.constexpr(CELL)
_NO_CELL = tl.constexpr(2**31 - 1)


class StripLayout:
    """The host's side of one problem's strips."""

    def __init__(self, labels: Integers, classes: int) -> None:
        self.table = ClassTable.of(labels, classes)
        side = len(self.table.listed)
        self.slots: Integers = np.where(self.table.places < 0, side, self.table.places)
        """Of each class."""
        # The label -1 takes the appended slot, so unlabelled targets come last.
        by_node = np.append(self.slots, side + 1).astype(np.int16)[labels]
        self.targets: Integers = np.argsort(by_node, kind="stable")
        slots = np.arange(side + 1)
        self._first_strips = by_node[self.targets].searchsorted(slots) // ROWS.value + slots
        self.shape = math.ceil(len(labels) / ROWS.value) + side + 1, TOTALS + CELL * (side + 2)

    def totals(self, strips: Floats) -> Floats:
        """A head's whole vector, as `summarise` reads it."""
        by_slot = np.add.reduceat(strips.reshape(self.shape), self._first_strips)
        side = len(self.table.listed)
        common, listed, others = np.split(by_slot, [TOTALS, TOTALS + CELL * side], axis=1)
        return np.concatenate([common.sum(0), listed[:side].ravel(), others.sum(0)])


class Strips(NamedTuple):
    own: tl.tensor
    """Points to the block's first strip."""
    length: tl.tensor
    side: tl.tensor
    """The number of listed classes."""
    slots: tl.tensor
    """Points to each class's slot."""


@inlined
def open_strips(first: tl.tensor, block: tl.tensor, side: tl.tensor, slots: tl.tensor) -> Strips:
    length = _TOTALS + _CELL * (side + 2)
    return Strips(first + block * length, length, side, slots)


@inlined
def add_by_class(
    strips: Strips,
    rows: TargetBlock,
    classes: tl.tensor,
    counts: tl.tensor,
    means: tl.tensor,
    scatter: tl.tensor,
    sizes: tl.tensor,
) -> None:
    """Adds groups of edges to the cells of their targets' classes and of `classes`. `sizes` are |N_i|.

    A group has a count, a mean of γ, and a sum of squares about that mean. It takes one step for each cell
    that has an edge, however many classes there are.
    """
    targets = tl.load(strips.slots + rows.classes, rows.classes >= 0, 0)
    sources = tl.load(strips.slots + classes, classes >= 0, 0)
    is_listed = (targets < strips.side) & (sources < strips.side)
    columns = tl.where(is_listed, sources, strips.side + (rows.classes != classes).to(tl.int32))
    is_used = (rows.classes >= 0) & (classes >= 0) & (counts != 0)
    cells = tl.where(is_used, targets * strips.length + _TOTALS + _CELL * columns, _NO_CELL)
    sums = counts.to(tl.float64) * means
    # Side by side, the four sums share one reduction.
    terms = tl.join(tl.join(counts.to(tl.float64), sums * means + scatter), tl.join(sums, sums * sizes))

    cell = tl.min(cells)
    while cell < _NO_CELL:
        addresses = strips.own + cell + tl.arange(0, _CELL)
        earlier, inside = tl.load(addresses), cells == cell
        added = tl.where(inside[:, :, None, None], terms, 0.0).reshape(ROWS * counts.shape[1], _CELL)
        tl.store(addresses, earlier + tl.sum(added, 0))
        cell = tl.min(tl.where(cells > cell, cells, _NO_CELL))
    # The next call may read these cells on other threads.
    tl.debug_barrier()
