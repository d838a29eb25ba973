"""Cuts problems into fixed blocks of rows, runs the kernels on them, and adds the blocks up in order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.backends.cpu.kernels import Scratch, attend_rows, sum_rows
from gatcore.backends.cpu.neighbourhoods import GROUPS, aligned_zeros, arrange, empty_neighbourhood
from gatcore.backends.cpu.terms import tabulate
from gatcore.backends.interface import Backend, HeadResult, Problem
from gatcore.backends.tiled import interleave, split
from gatcore.backends.totals import TOTALS, histogram_sample, summarise
from gatcore.graphs import Graph, HashedGraph
from gatcore.runtime import Progress, ignore_progress, part_of

# A block takes milliseconds or more. Its size decides the order of float64 sums, so only the graph sets it.
BLOCK_PAIRS = 1 << 22
BLOCK_EDGES = 1 << 17
MIN_HASHED_ROWS = 512

Span = tuple[int, int]
Result = TypeVar("Result")


class CpuBackend:
    """Heads with a `PairScore` go to the reference back end; nothing else here loads torch."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads

    def attend(
        self, problems: Sequence[Problem], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        return [
            self._attend(problem, part_of(progress, done, 1, len(problems)))
            for done, problem in enumerate(problems)
        ]

    def outputs(self, problem: Problem, rows: Integers) -> Floats:
        fused, tiled = split(problem)
        outputs = self._run(fused, rows, np.empty(0, bool), 0, ignore_progress)[0]
        if not tiled.heads:
            return outputs
        return np.array(interleave(problem.heads, list(outputs), list(_reference().outputs(tiled, rows))))

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        labels = graph.labels if isinstance(graph, HashedGraph) else np.zeros(graph.nodes, np.int8)
        sources, starts = arrange(graph, labels, list(values.T))
        sums = np.empty(values.shape)

        def run_block(span: Span) -> None:
            sum_rows(sources, empty_neighbourhood(sources, starts), sums, span)

        list(self._map(run_block, _blocks(graph, graph.nodes)))
        return sums

    def _attend(self, problem: Problem, progress: Progress) -> list[HeadResult]:
        fused, tiled = split(problem)
        sample = histogram_sample(problem.graph)
        binned = np.zeros(problem.graph.nodes, bool)
        binned[slice(None) if sample is None else sample] = True
        # Beside the tiled path, the fused heads take no time worth reporting.
        fused_progress = ignore_progress if tiled.heads else progress
        outputs, totals = self._run(fused, np.arange(problem.graph.nodes), binned, TOTALS, fused_progress)
        parts = zip(outputs, totals, fused.heads, strict=True)
        results = [HeadResult(output, summarise(sums, head, sample)) for output, sums, head in parts]
        if not tiled.heads:
            return results
        return interleave(problem.heads, results, _reference().attend([tiled], progress)[0])

    def _run(
        self, problem: Problem, rows: Integers, binned: Mask, totals_size: int, progress: Progress
    ) -> tuple[Floats, Floats]:
        """Each head's outputs and totals. With `totals_size` 0, the summaries are skipped."""
        rows = np.ascontiguousarray(rows, np.int64)
        outputs = np.empty((len(problem.heads), len(rows)))
        totals = np.zeros((len(problem.heads), totals_size))
        if not problem.heads:
            progress(1.0)
            return outputs, totals
        heads, columns = tabulate(problem.heads, problem.values)
        sources, starts = arrange(problem.graph, problem.labels, columns)

        def run_block(span: Span) -> Floats:
            near = empty_neighbourhood(sources, starts)
            scratch = Scratch(aligned_zeros(1, starts[-1])[0], np.zeros(GROUPS))
            block_totals = np.zeros(totals.shape)
            attend_rows(sources, heads, rows, binned, near, scratch, outputs, span, block_totals)
            return block_totals

        spans = _blocks(problem.graph, len(rows))
        for done, block_totals in enumerate(self._map(run_block, spans), 1):
            totals += block_totals
            progress(done / len(spans))
        if not np.isfinite(outputs).all():
            raise ValueError("the features or attention scores are too large for float32: scale them down")
        return outputs, totals

    def _map(self, run_block: Callable[[Span], Result], spans: list[Span]) -> Iterator[Result]:
        if self._threads == 1 or len(spans) == 1:
            yield from map(run_block, spans)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            yield from pool.map(run_block, spans)


def _blocks(graph: Graph, rows: int) -> list[Span]:
    if isinstance(graph, HashedGraph):
        step = max(BLOCK_PAIRS // graph.nodes, MIN_HASHED_ROWS)
    else:
        step = max(BLOCK_EDGES * graph.nodes // (len(graph.indices) + graph.nodes), 1)
    return list(pairwise([*range(0, rows, step), rows]))


def _reference() -> Backend:
    from gatcore.backends.reference import ReferenceBackend

    return ReferenceBackend()
