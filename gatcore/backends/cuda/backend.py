"""Fixed-weight attention on an NVIDIA GPU."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.backends.cuda.batch import Batch
from gatcore.backends.cuda.neighbours import DeviceGraph
from gatcore.backends.interface import HeadResult, Problem
from gatcore.backends.reference import ReferenceBackend
from gatcore.backends.tiled import interleave, split
from gatcore.backends.totals import histogram_sample, summarise
from gatcore.graphs import Graph, HashedGraph
from gatcore.runtime import Progress, ignore_progress
from gatcore.scores import DotScore, Head


class CudaBackend:
    """Heads with a `PairScore` go to the reference back end, on the same device.

    Under `TRITON_INTERPRET=1` the device may be `cpu`.
    """

    def __init__(self, device: str = "cuda") -> None:
        self._device = device
        self._reference = ReferenceBackend(device)
        # A threshold search asks about one graph hundreds of times.
        self._graphs: WeakKeyDictionary[Graph, DeviceGraph] = WeakKeyDictionary()

    def check(self) -> None:
        """Raises `RuntimeError`, with the cause, unless a kernel compiles here and gives the right answer."""
        triangle = HashedGraph(np.array([0, 1, 1]), p=1, q=1, key=0)
        try:
            sums = self.neighbour_sum(triangle, np.array([[1.0], [2.0], [4.0]])).ravel().tolist()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise RuntimeError(f"Triton cannot run a kernel on {self._device}: {cause}") from error
        if sums != [6, 5, 3]:
            raise RuntimeError(f"a test kernel on {self._device} gave {sums} in place of [6, 5, 3]")

    def attend(
        self, problems: Sequence[Problem], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        parts = [split(problem) for problem in problems]
        slow = [tiled for _, tiled in parts if tiled.heads]
        batch = Batch(self._device, summarise=True)
        for fused, _ in parts:
            batch.add(fused, self._on_device(fused.graph), np.arange(fused.graph.nodes))
        # Beside the tiled path, the fused heads take no time worth reporting.
        fused_sums = iter(batch.run(ignore_progress if slow else progress))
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

    def outputs(self, problem: Problem, rows: Integers) -> Floats:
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
        sums = self._outputs([Problem(graph, labels, z, heads) for z in columns], np.arange(graph.nodes))
        return (np.reshape(sums, columns.shape) - columns).T

    def _outputs(self, problems: Sequence[Problem], rows: Integers) -> list[Floats]:
        batch = Batch(self._device, summarise=False)
        for problem in problems:
            batch.add(problem, self._on_device(problem.graph), rows)
        return [sums.output for sums in batch.run()]

    def _on_device(self, graph: Graph) -> DeviceGraph:
        if graph not in self._graphs:
            self._graphs[graph] = DeviceGraph(graph, self._device)
        return self._graphs[graph]
