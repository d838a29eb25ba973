"""Runs each problem's blocks of rows on the threads, and adds them up in order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels.cpu.blocks import Span, block_runner, row_spans
from gatcore.kernels.cpu.gather import HashedSources, arrange
from gatcore.kernels.cpu.neighbour_sums import sum_pairs, sum_rows
from gatcore.kernels.interface import AttentionInput, Backend, HeadResult, require_finite
from gatcore.kernels.tiled import interleave, split
from gatcore.kernels.totals import TOTALS, histogram_sample, summarise
from gatcore.runtime import Progress, ignore_progress, part_of

Result = TypeVar("Result")


class CpuBackend:
    """Heads with a `PairScore` go to the reference back end; nothing else here loads torch."""

    uses_bands = True

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads

    def attend(
        self, problems: Sequence[AttentionInput], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        return [
            self._attend(problem, part_of(progress, done, 1, len(problems)))
            for done, problem in enumerate(problems)
        ]

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        fused, tiled = split(problem)
        outputs = self._run(fused, rows, None, ignore_progress)[0]
        if not tiled.heads:
            return outputs
        return np.array(interleave(problem.heads, list(outputs), list(_reference().outputs(tiled, rows))))

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        labels = graph.labels if isinstance(graph, HashedGraph) else np.zeros(graph.nodes, np.int8)
        sources, _ = arrange(graph, labels, list(values.T))
        sums = np.empty(values.shape)

        def run_block(span: Span) -> None:
            if isinstance(sources, HashedSources):
                sum_pairs(sources, sums, span)
            else:
                sum_rows(sources, sums, span)

        list(self._map(run_block, row_spans(graph, graph.nodes)))
        return sums

    def _attend(self, problem: AttentionInput, progress: Progress) -> list[HeadResult]:
        fused, tiled = split(problem)
        sample, rows = histogram_sample(problem.graph), np.arange(problem.graph.nodes)
        # Beside the tiled path, the fused heads take no time worth reporting.
        fused_progress = ignore_progress if tiled.heads else progress
        outputs, totals = self._run(fused, rows, rows if sample is None else sample, fused_progress)
        parts = zip(outputs, totals, fused.heads, strict=True)
        results = [HeadResult(output, summarise(sums, head, sample)) for output, sums, head in parts]
        if not tiled.heads:
            return results
        return interleave(problem.heads, results, _reference().attend([tiled], progress)[0])

    def _run(
        self, problem: AttentionInput, rows: Integers, binned: Integers | None, progress: Progress
    ) -> tuple[Floats, Floats]:
        """Each head's outputs and totals. Without `binned`, the histogram's targets, there are no totals."""
        outputs = np.empty((len(problem.heads), len(rows)))
        totals = np.zeros((len(problem.heads), 0 if binned is None else TOTALS))
        if not problem.heads:
            progress(1.0)
            return outputs, totals
        run_block = block_runner(
            problem, np.ascontiguousarray(rows, np.int64), binned, outputs, self.uses_bands
        )
        spans = row_spans(problem.graph, len(rows))
        for done, block_totals in enumerate(self._map(run_block, spans), 1):
            totals += block_totals
            progress(done / len(spans))
        require_finite(outputs)
        return outputs, totals

    def _map(self, run_block: Callable[[Span], Result], spans: list[Span]) -> Iterator[Result]:
        if self._threads == 1 or len(spans) == 1:
            yield from map(run_block, spans)
            return
        with ThreadPoolExecutor(self._threads) as pool:
            yield from pool.map(run_block, spans)


class RowBackend(CpuBackend):
    """For a processor on which the kernels that take 16 targets at a time fail their self-check."""

    uses_bands = False


def _reference() -> Backend:
    from gatcore.kernels.reference.backend import ReferenceBackend

    return ReferenceBackend()
