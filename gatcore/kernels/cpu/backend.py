"""Runs each problem's blocks of rows on the threads, and adds them up in order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels import VECTORS
from gatcore.kernels.cpu import vector_kernel
from gatcore.kernels.cpu.blocks import Span, block_runner, row_spans
from gatcore.kernels.cpu.gather import HashedSources, arrange
from gatcore.kernels.cpu.neighbour_sums import sum_pairs, sum_rows
from gatcore.kernels.interface import AttentionInput, Backend, HeadResult, require_finite
from gatcore.kernels.scores import DotScore, EdgeScore, Head
from gatcore.kernels.tiled import interleave, is_tiled, split
from gatcore.kernels.totals import TOTALS, ClassTable, histogram_sample, summarise
from gatcore.runtime import Progress, ignore_progress, part_of
from gatcore.selfcheck import current_usage, load_checked

Result = TypeVar("Result")


class CpuBackend:
    """Runs the kernels for two classes, and passes other heads on. Only a `PairScore` loads torch."""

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
        passes_on = partial(self._passes_on, problem)
        own, others = split(problem, passes_on)
        outputs = self._run(own, rows, None, ignore_progress)[0]
        if not others.heads:
            return outputs
        theirs = self._next(others.heads).outputs(others, rows)
        return np.array(interleave(problem.heads, list(outputs), list(theirs), passes_on))

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        if isinstance(graph, HashedGraph) and not graph.is_plain:
            ones = np.ones((graph.nodes, 1))
            head = Head(DotScore(ones, ones), softmax=False, self_loops=False)
            problem = AttentionInput(graph, graph.labels, values, [head], len(graph.chances))
            by_head: Floats = self.outputs(problem, np.arange(graph.nodes))[0]
            return by_head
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

    def _passes_on(self, problem: AttentionInput, head: Head) -> bool:
        graph = problem.graph
        is_plain = problem.classes == 2 and problem.values.ndim == 1 and head.self_loops
        is_plain = is_plain and (not isinstance(graph, HashedGraph) or graph.is_plain)
        return not is_plain or is_tiled(head) or isinstance(head.score, EdgeScore)

    def _next(self, heads: Sequence[Head]) -> Backend:
        if all(map(is_tiled, heads)):
            return _reference()
        if vectors := load_checked(VECTORS, "cpu"):
            backend: Backend = vectors(self._threads)
            return backend
        current_usage().backends.add("reference")
        return _reference()

    def _table(self, problem: AttentionInput) -> ClassTable | None:
        return None

    def _attend(self, problem: AttentionInput, progress: Progress) -> list[HeadResult]:
        passes_on = partial(self._passes_on, problem)
        own, others = split(problem, passes_on)
        sample, rows = histogram_sample(problem.graph), np.arange(problem.graph.nodes)
        # The next path is the slower one, so only its progress is reported.
        own_progress = ignore_progress if others.heads else progress
        outputs, totals = self._run(own, rows, rows if sample is None else sample, own_progress)
        parts, table = zip(outputs, totals, own.heads, strict=True), self._table(problem)
        results = [HeadResult(output, summarise(sums, head, sample, table)) for output, sums, head in parts]
        if not others.heads:
            return results
        theirs = self._next(others.heads).attend([others], progress)[0]
        return interleave(problem.heads, results, theirs, passes_on)

    def _run(
        self, problem: AttentionInput, rows: Integers, binned: Integers | None, progress: Progress
    ) -> tuple[Floats, Floats]:
        """Each head's outputs and totals. Without `binned`, the histogram's targets, there are no totals."""
        outputs, table = (
            np.empty((len(problem.heads), len(rows), *problem.values.shape[1:])),
            self._table(problem),
        )
        totals = np.zeros((len(problem.heads), 0 if binned is None else table.length if table else TOTALS))
        if not problem.heads:
            progress(1.0)
            return outputs, totals
        work = problem, np.ascontiguousarray(rows, np.int64), binned, outputs
        run_block = (
            vector_kernel.block_runner(*work, table) if table else block_runner(*work, self.uses_bands)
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


class VectorBackend(CpuBackend):
    """Runs the vector kernel, which is compiled and checked only once a job needs it."""

    def _passes_on(self, problem: AttentionInput, head: Head) -> bool:
        return is_tiled(head)

    def _table(self, problem: AttentionInput) -> ClassTable:
        return ClassTable.of(problem.labels, problem.classes)


def _reference() -> Backend:
    from gatcore.kernels.reference.backend import ReferenceBackend

    return ReferenceBackend()
