"""Gives each head to the kernel that suits it, and cuts the work into blocks that any thread may run."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.backends.cpu.band_kernel import attend_bands, empty_notes, mark_suitable
from gatcore.backends.cpu.bands import Bands, cut_bands, empty_squad
from gatcore.backends.cpu.neighbourhoods import (
    GROUPS,
    HashedSources,
    aligned_zeros,
    arrange,
    empty_neighbourhood,
)
from gatcore.backends.cpu.row_kernel import Scratch, attend_rows
from gatcore.backends.cpu.terms import tabulate
from gatcore.backends.interface import Problem
from gatcore.backends.totals import HISTOGRAM, TOTALS
from gatcore.graphs import Graph, HashedGraph

# A block takes milliseconds or more. Its size decides the order of float64 sums, so only the graph sets it.
BLOCK_PAIRS = 1 << 22
BLOCK_EDGES = 1 << 17
MIN_HASHED_ROWS = 512

MIN_BANDED_ROWS = 256
"""Fewer targets do not repay the sorting."""

Span = tuple[int, int]
Block = Callable[[], Floats]


def plan_blocks(problem: Problem, rows: Integers, binned: Integers | None, outputs: Floats) -> list[Block]:
    """Each block writes its part of `outputs`, and returns its totals.

    With `binned`, the histogram's targets, `rows` must be all nodes in order. Without, totals are empty.
    """
    graph, values = problem.graph, problem.values
    heads, columns = tabulate(problem.heads, values)
    shape = len(problem.heads), 0 if binned is None else TOTALS
    is_binned, banded = np.zeros(graph.nodes, bool), np.zeros(len(problem.heads), bool)
    if binned is not None:
        is_binned[binned] = True
    by_value = None
    if isinstance(graph, HashedGraph) and len(rows) >= MIN_BANDED_ROWS:
        by_value = values.argsort()
        mark_suitable(heads, float(values[by_value[0]]), float(values[by_value[-1]]), banded)
    sources, starts = arrange(graph, problem.labels, columns, by_value)

    def by_rows(chosen: Integers, targets: Integers, written: Floats, span: Span) -> Floats:
        near, totals = empty_neighbourhood(sources, starts), np.zeros(shape)
        scratch = Scratch(aligned_zeros(1, starts[-1])[0], np.zeros(GROUPS))
        attend_rows(sources, heads, chosen, targets, is_binned, near, scratch, written, span, totals)
        return totals

    def by_bands(bands: Bands, chosen: Integers, order: Integers) -> Floats:
        assert isinstance(sources, HashedSources)
        squad, totals = empty_squad(bands), np.zeros(shape)
        attend_bands(sources, bands, heads, chosen, rows, order, squad, empty_notes(), outputs, totals)
        return totals

    def histogram(chosen: Integers, targets: Integers) -> Floats:
        totals = by_rows(chosen, targets, np.empty((len(outputs), len(targets))), (0, len(targets)))
        totals[:, :HISTOGRAM] = 0
        return totals

    spans = row_spans(graph, len(rows))
    blocks: list[Block] = []
    if len(chosen := banded.nonzero()[0]):
        assert isinstance(sources, HashedSources) and by_value is not None
        bands, order = cut_bands(sources), values[rows].argsort() if binned is None else by_value
        if binned is not None:
            blocks.append(partial(histogram, chosen, binned))
        blocks += [partial(by_bands, bands, chosen, order[start:stop]) for start, stop in spans]
    if len(others := (~banded).nonzero()[0]):
        blocks += [partial(by_rows, others, rows, outputs, span) for span in spans]
    return blocks


def row_spans(graph: Graph, rows: int) -> list[Span]:
    if isinstance(graph, HashedGraph):
        step = max(BLOCK_PAIRS // graph.nodes, MIN_HASHED_ROWS)
    else:
        step = max(BLOCK_EDGES * graph.nodes // (len(graph.indices) + graph.nodes), 1)
    return list(pairwise([*range(0, rows, step), rows]))
