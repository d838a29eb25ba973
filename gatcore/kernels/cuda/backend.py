"""Fixed-weight attention on an NVIDIA GPU."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels.cuda.head_queue import HeadQueue
from gatcore.kernels.cuda.neighbours import DeviceGraph
from gatcore.kernels.cuda.strips import StripLayout
from gatcore.kernels.interface import AttentionInput, HeadResult
from gatcore.kernels.reference.backend import ReferenceBackend
from gatcore.kernels.scores import DotScore, Head
from gatcore.kernels.tiled import interleave, split
from gatcore.kernels.totals import histogram_sample, summarise
from gatcore.runtime import Progress, ignore_progress


class CudaBackend:
    """Heads with a `PairScore` go to the reference back end, on the same device.

    Under `TRITON_INTERPRET=1` the device may be `cpu`.
    """

    def __init__(self, device: str = "cuda") -> None:
        self._device = device
        self._reference = ReferenceBackend(device)
        # A threshold search asks about one graph hundreds of times.
        self._graphs: WeakKeyDictionary[Graph, DeviceGraph] = WeakKeyDictionary()

    def attend(
        self, problems: Sequence[AttentionInput], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        parts = [split(problem) for problem in problems]
        slow = [tiled for _, tiled in parts if tiled.heads]
        layouts = [StripLayout(problem.labels, problem.classes) for problem in problems]
        queue = HeadQueue(self._device)
        for (fused, _), layout in zip(parts, layouts, strict=True):
            queue.add(fused, self._on_device(fused.graph), layout)
        # Beside the tiled path, the fused heads take no time worth reporting.
        fused_sums = iter(queue.run(ignore_progress if slow else progress))
        tiled_results = iter(self._reference.attend(slow, progress))

        results = []
        for problem, (fused, tiled), layout in zip(problems, parts, layouts, strict=True):
            sample, fast = histogram_sample(problem.graph), []
            for head, sums in zip(fused.heads, fused_sums, strict=False):
                output = np.empty_like(sums.output)
                output[layout.targets] = sums.output
                fast.append(
                    HeadResult(output, summarise(layout.totals(sums.strips), head, sample, layout.table))
                )
            results.append(interleave(problem.heads, fast, next(tiled_results) if tiled.heads else []))
        return results

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        fused, tiled = split(problem)
        queue = HeadQueue(self._device)
        queue.add(fused, self._on_device(problem.graph), rows)
        slow = list(self._reference.outputs(tiled, rows)) if tiled.heads else []
        outputs = interleave(problem.heads, [sums.output for sums in queue.run()], slow)
        return np.reshape(outputs, (len(problem.heads), len(rows), *problem.values.shape[1:]))

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        """Attention with every γ at 1, and no loops."""
        labels = graph.labels if isinstance(graph, HashedGraph) else np.zeros(graph.nodes, np.int32)
        ones = np.ones((graph.nodes, 1))
        head = Head(DotScore(ones, ones), softmax=False, self_loops=False)
        sums: Floats = self.outputs(AttentionInput(graph, labels, values, [head]), np.arange(graph.nodes))[0]
        return sums

    def _on_device(self, graph: Graph) -> DeviceGraph:
        if graph not in self._graphs:
            self._graphs[graph] = DeviceGraph(graph, self._device)
        return self._graphs[graph]
