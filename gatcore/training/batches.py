"""A sample as tensors on a device."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gatcore.arrays import Integers, Mask
from gatcore.graphs import CsrGraph
from gatcore.nn import Neighbourhoods, SparseFeatures
from gatcore.nn.features import Features
from gatcore.sources.sample import Sample


class Targets(NamedTuple):
    nodes: Tensor
    labels: Tensor


class Batch(NamedTuple):
    x: Features
    graph: Neighbourhoods
    targets: Targets


@dataclass(frozen=True)
class Loader:
    device: str
    self_loops: bool

    def features(self, features: Any) -> Features:
        if sparse.issparse(features):
            return SparseFeatures.from_scipy(features, self.device)
        # A copy in torch's aligned memory: the last bits of a matrix product can depend on alignment.
        return torch.tensor(features, device=self.device)

    def graph(self, graph: CsrGraph) -> Neighbourhoods:
        return Neighbourhoods.from_edge_index(edge_index(graph).to(self.device), graph.nodes, self.self_loops)

    def targets(self, labels: Integers, chosen: Mask) -> Targets:
        parts = (np.flatnonzero(chosen), labels[chosen])
        return Targets(*(torch.tensor(part, dtype=torch.int64, device=self.device) for part in parts))

    def batches(self, samples: Iterable[Sample]) -> Iterator[Batch]:
        """With their training nodes as targets. Samples that share a graph share its index too."""
        graph = lru_cache(maxsize=1)(self.graph)
        for sample in samples:
            targets = self.targets(sample.labels, sample.split.train)
            yield Batch(self.features(sample.features), graph(sample.stored_graph), targets)


def edge_index(graph: CsrGraph) -> Tensor:
    """Sources in row 0 and targets in row 1, as the layers take them."""
    targets = np.repeat(np.arange(graph.nodes), np.diff(graph.indptr))
    return torch.from_numpy(np.stack([graph.indices, targets]))
