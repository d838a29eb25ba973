"""Gives each head to the kernel that suits it, and cuts the work into blocks that any thread may run."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels.cpu.band_kernel import attend_bands, mark_suitable
from gatcore.kernels.cpu.bands import cut_bands, empty_survey
from gatcore.kernels.cpu.gather import (
    GROUPS,
    HashedSources,
    StoredSources,
    aligned_zeros,
    arrange,
    empty_neighbourhood,
)
from gatcore.kernels.cpu.row_kernel import Scratch, attend_rows
from gatcore.kernels.cpu.short_rows import LONGEST_ROW, attend_short_rows, empty_steps
from gatcore.kernels.cpu.target_lanes import empty_targets
from gatcore.kernels.cpu.terms import HeadTable, tabulate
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
    graph, (heads, columns) = problem.graph, tabulate(problem.heads, problem.values)
    may_band = uses_bands and isinstance(graph, HashedGraph) and len(rows) >= MIN_BANDED_ROWS
    by_column = banded_heads(heads, columns) if may_band else {}
    # The row kernel's sums follow the order of the sources, which the heads beside its own must not change.
    by_value = problem.values.argsort() if may_band else None
    sources, starts = arrange(graph, problem.labels, columns, by_value)
    passes = []
    for column, chosen in by_column.items():
        order = columns[column].argsort() if column else by_value
        own = arrange(graph, problem.labels, columns, order)[0] if column else sources
        assert isinstance(own, HashedSources) and order is not None
        order = columns[column][rows].argsort() if binned is None else order
        passes.append((own, cut_bands(own, column), np.array(chosen), order))
    quick = [head for chosen in by_column.values() for head in chosen]
    if uses_bands and isinstance(sources, StoredSources):
        quick = heads.softmax.nonzero()[0].tolist()
        are_short = (np.diff(sources.indptr) <= LONGEST_ROW)[rows]
    quick_heads = np.array(quick, np.int64)
    other_heads = np.array([head for head in range(len(outputs)) if head not in quick], np.int64)
    is_binned = np.zeros(graph.nodes, bool)
    if binned is not None:
        is_binned[binned] = True

    def by_rows(
        chosen: Integers, targets: Integers, order: Integers, written: Floats, totals: Floats
    ) -> None:
        if len(chosen) and len(order):
            near = empty_neighbourhood(sources, starts)
            scratch = Scratch(aligned_zeros(1, starts[-1])[0], np.zeros(GROUPS))
            attend_rows(sources, heads, chosen, targets, order, is_binned, near, scratch, written, totals)

    def run_block(span: Span) -> Floats:
        totals, places = np.zeros((len(outputs), 0 if binned is None else TOTALS)), np.arange(*span)
        if passes and binned is not None and span[0] == 0:
            # The band kernel makes no histogram, so that alone is kept of these few rows.
            by_rows(
                quick_heads, binned, np.arange(len(binned)), np.empty((len(outputs), len(binned))), totals
            )
            totals[:, :HISTOGRAM] = 0
        for own, bands, chosen, order in passes:
            part = order[slice(*span)]
            attend_bands(
                own, bands, heads, chosen, rows, part, empty_targets(), empty_survey(bands), outputs, totals
            )
        if quick and isinstance(sources, StoredSources):
            is_short = are_short[slice(*span)]
            room = empty_targets(), empty_steps(sources)
            attend_short_rows(sources, heads, quick_heads, rows, places[is_short], *room, outputs, totals)
            by_rows(quick_heads, rows, places[~is_short], outputs, totals)
        by_rows(other_heads, rows, places, outputs, totals)
        return totals

    return run_block


def banded_heads(heads: HeadTable, columns: list[Floats]) -> dict[int, list[int]]:
    """Those that suit the band kernel, by the column that they read. A constant score reads the values."""
    suitable, starts = np.zeros(len(heads.softmax), bool), heads.term_starts.tolist()
    mark_suitable(heads, np.array([(it.min(), it.max()) for it in columns], float), suitable)
    by_column: dict[int, list[int]] = {}
    for head in suitable.nonzero()[0].tolist():
        column = int(heads.term_columns[starts[head]]) if starts[head] < starts[head + 1] else 0
        by_column.setdefault(column, []).append(head)
    return by_column


def row_spans(graph: Graph, rows: int) -> list[Span]:
    if isinstance(graph, HashedGraph):
        step = max(BLOCK_PAIRS // graph.nodes, MIN_HASHED_ROWS)
    else:
        step = max(BLOCK_EDGES * graph.nodes // (len(graph.indices) + graph.nodes), 1)
    return list(pairwise([*range(0, rows, step), rows]))
