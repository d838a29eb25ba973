"""A sample as tensors on a device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import pad

from gatcore.arrays import CACHE_LINE, Integers, Mask
from gatcore.graphs import CsrGraph
from gatcore.graphs.neighbour_sampling import Subgraph
from gatcore.kernels.neighbourhoods import Rows
from gatcore.nn import Neighbourhoods, SparseFeatures
from gatcore.nn.features import Features
from gatcore.nn.in_parts import FeatureRows
from gatcore.nn.network import Hop
from gatcore.sources.sample import Sample


class Targets(NamedTuple):
    nodes: Tensor
    labels: Tensor


class Batch(NamedTuple):
    x: Features
    graph: Neighbourhoods | Sequence[Hop]
    targets: Targets


class WholeGraph(NamedTuple):
    """The sample that a network is scored on."""

    features: Features | FeatureRows
    """Sampled training asks for some rows at a time, so that it holds no copy of them all."""
    graph: Neighbourhoods
    training: Targets
    validation: Targets


@dataclass(frozen=True)
class Loader:
    device: str
    self_loops: bool

    def features(self, features: Any) -> Features:
        if sparse.issparse(features):
            return SparseFeatures.from_scipy(features, self.device)
        # The last bits of a matrix product can depend on alignment, so anything else is copied.
        if features.flags.carray and features.ctypes.data % CACHE_LINE == 0:
            return torch.from_numpy(features).to(self.device)
        return torch.tensor(features, device=self.device)

    def graph(
        self, graph: CsrGraph, sources: int | None = None, for_gradients: bool = True
    ) -> Neighbourhoods:
        """With more `sources` than rows, the targets are the first of the sources.

        A graph that is not `for_gradients` lists no edge by its source, which halves its memory.
        """
        shape = graph.nodes, sources or graph.nodes
        # With a wider `indptr`, SciPy would widen the indices too.
        indptr = graph.indptr.astype(np.int32 if len(graph.indices) + graph.nodes < 2**31 else np.int64)
        matrix = sparse.csr_array((np.ones(len(graph.indices), bool), graph.indices, indptr), shape)
        # The kernels trust the indices, and a plug-in may have made them.
        matrix.check_format()
        matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        if self.self_loops:
            matrix = matrix + sparse.eye_array(*shape, dtype=bool, format="csr")
        by_source = matrix.tocsc() if for_gradients else sparse.csc_array(shape, dtype=bool)
        return Neighbourhoods(self._rows(matrix), self._rows(by_source), self.self_loops)

    def subgraph(self, drawn: Subgraph, hop: int, whole: Neighbourhoods, is_square: bool) -> Neighbourhoods:
        """The edges into the nodes within so many hops. If it is square, the other nodes' rows are empty."""
        targets, sources = drawn.reached[hop : hop + 2]
        # The sample has its loops already.
        graph = Loader(self.device, self_loops=False).graph(drawn.rows(targets), sources)
        if is_square:
            indptr, indices = graph.by_target
            graph = replace(
                graph, by_target=Rows(pad(indptr, (0, sources - targets), value=len(indices)), indices)
            )
        nodes, starts = torch.from_numpy(drawn.nodes[:sources]).to(self.device), whole.by_target.indptr
        sizes = starts[nodes + 1] - starts[nodes] if whole.whole_sizes is None else whole.whole_sizes[nodes]
        features = whole.features
        if features is not None:
            columns, rows = (nodes[ends] for ends in graph.edges())
            features = features.index_select(0, whole.by_target.places_of(rows, columns))
        return replace(graph, self_loops=self.self_loops, whole_sizes=sizes, features=features)

    def targets(self, labels: Integers, chosen: Mask) -> Targets:
        parts = (np.flatnonzero(chosen), labels[chosen])
        return Targets(*(torch.tensor(part, dtype=torch.int64, device=self.device) for part in parts))

    def batches(self, samples: Iterable[Sample]) -> Iterator[Batch]:
        """With their training nodes as targets. Samples that share a graph share its index too."""
        graph = lru_cache(maxsize=1)(self.graph)
        for sample in samples:
            targets = self.targets(sample.labels, sample.split.train)
            yield Batch(self.features(sample.features), graph(sample.stored_graph), targets)

    def _rows(self, matrix: Any) -> Rows:
        parts = (
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]),
        )
        return Rows(*(torch.from_numpy(part).to(self.device) for part in parts))


def edge_index(graph: CsrGraph) -> Tensor:
    """Sources in row 0 and targets in row 1, as the layers take them."""
    targets = np.repeat(np.arange(graph.nodes), np.diff(graph.indptr))
    return torch.from_numpy(np.stack([graph.indices, targets]))
