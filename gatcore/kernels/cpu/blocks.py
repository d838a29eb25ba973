"""Gives each head to the kernel that suits it, and cuts the work into blocks that any thread may run."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels.cpu.band_kernel import attend_bands, empty_head_sums, mark_suitable
from gatcore.kernels.cpu.bands import cut_bands, empty_lanes
from gatcore.kernels.cpu.gather import (
    GROUPS,
    HashedSources,
    aligned_zeros,
    arrange,
    empty_neighbourhood,
)
from gatcore.kernels.cpu.row_kernel import Scratch, attend_rows
from gatcore.kernels.cpu.terms import tabulate
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.totals import HISTOGRAM, TOTALS

# A block takes milliseconds or more. Its size decides the order of float64 sums, so only the graph sets it.
BLOCK_PAIRS = 1 << 23
BLOCK_EDGES = 1 << 17
MIN_HASHED_ROWS = 512

MIN_BANDED_ROWS = 256
"""Fewer targets do not repay the sorting."""

Span = tuple[int, int]


def block_runner(
    problem: AttentionInput, rows: Integers, binned: Integers | None, outputs: Floats, uses_bands: bool
) -> Callable[[Span], Floats]:
    """A function that writes one span's part of `outputs`, and returns its totals.

    With `binned`, the histogram's targets, `rows` must be all nodes in order. Without, totals are empty.
    """
    graph, values = problem.graph, problem.values
    heads, columns = tabulate(problem.heads, values)
    by_value, suitable = None, np.zeros(len(problem.heads), bool)
    if uses_bands and isinstance(graph, HashedGraph) and len(rows) >= MIN_BANDED_ROWS:
        by_value = values.argsort()
        mark_suitable(heads, float(values[by_value[0]]), float(values[by_value[-1]]), suitable)
    sources, starts = arrange(graph, problem.labels, columns, by_value)
    banded, others = suitable.nonzero()[0], (~suitable).nonzero()[0]
    if len(banded):
        assert isinstance(sources, HashedSources) and by_value is not None
        order = values[rows].argsort() if binned is None else by_value
        bands = cut_bands(sources)
        by_bands = partial(attend_bands, sources, bands, heads, banded, rows)
    is_binned = np.zeros(graph.nodes, bool)
    if binned is not None:
        is_binned[binned] = True

    def by_rows(chosen: Integers, targets: Integers, written: Floats, span: Span, totals: Floats) -> None:
        near = empty_neighbourhood(sources, starts)
        scratch = Scratch(aligned_zeros(1, starts[-1])[0], np.zeros(GROUPS))
        attend_rows(sources, heads, chosen, targets, is_binned, near, scratch, written, span, totals)

    def run_block(span: Span) -> Floats:
        totals = np.zeros((len(outputs), 0 if binned is None else TOTALS))
        if len(banded):
            if binned is not None and span[0] == 0:
                # The band kernel makes no histogram, so that alone is kept of these few rows.
                by_rows(banded, binned, np.empty((len(outputs), len(binned))), (0, len(binned)), totals)
                totals[:, :HISTOGRAM] = 0
            by_bands(order[slice(*span)], empty_lanes(bands), empty_head_sums(), outputs, totals)
        if len(others):
            by_rows(others, rows, outputs, span, totals)
        return totals

    return run_block


def row_spans(graph: Graph, rows: int) -> list[Span]:
    if isinstance(graph, HashedGraph):
        step = max(BLOCK_PAIRS // graph.nodes, MIN_HASHED_ROWS)
    else:
        step = max(BLOCK_EDGES * graph.nodes // (len(graph.indices) + graph.nodes), 1)
    return list(pairwise([*range(0, rows, step), rows]))
