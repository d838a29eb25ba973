"""Fixed-weight attention on an NVIDIA GPU."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph, HashedGraph
from gatcore.kernels.cuda.head_queue import HeadQueue
from gatcore.kernels.cuda.neighbours import DeviceGraph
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
        queue = HeadQueue(self._device, summarise=True)
        for fused, _ in parts:
            queue.add(fused, self._on_device(fused.graph), np.arange(fused.graph.nodes))
        # Beside the tiled path, the fused heads take no time worth reporting.
        fused_sums = iter(queue.run(ignore_progress if slow else progress))
        tiled_results = iter(self._reference.attend(slow, progress))

        results = []
        for problem, (fused, tiled) in zip(problems, parts, strict=True):
            sample = histogram_sample(problem.graph)
            fast = [
                HeadResult(sums.output, summarise(sums.totals, head, sample))
                for head, sums in zip(fused.heads, fused_sums, strict=False)
            ]
            results.append(interleave(problem.heads, fast, next(tiled_results) if tiled.heads else []))
        return results

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        fused, tiled = split(problem)
        slow = list(self._reference.outputs(tiled, rows)) if tiled.heads else []
        outputs = interleave(problem.heads, self._outputs([fused], rows), slow)
        return np.reshape(outputs, (len(problem.heads), len(rows)))

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        """Attention with every γ at 1, less each node's own value."""
        labels = graph.labels if isinstance(graph, HashedGraph) else np.zeros(graph.nodes, np.int32)
        ones = np.ones((graph.nodes, 1))
        heads = [Head(DotScore(ones, ones), softmax=False)]
        columns = values.T.astype(np.float32)
        sums = self._outputs(
            [AttentionInput(graph, labels, z, heads) for z in columns], np.arange(graph.nodes)
        )
        return (np.reshape(sums, columns.shape) - columns).T

    def _outputs(self, problems: Sequence[AttentionInput], rows: Integers) -> list[Floats]:
        queue = HeadQueue(self._device, summarise=False)
        for problem in problems:
            queue.add(problem, self._on_device(problem.graph), rows)
        return [sums.output for sums in queue.run()]

    def _on_device(self, graph: Graph) -> DeviceGraph:
        if graph not in self._graphs:
            self._graphs[graph] = DeviceGraph(graph, self._device)
        return self._graphs[graph]
