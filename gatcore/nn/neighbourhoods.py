"""A graph in the form that the attention operator reads."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary


class Rows(NamedTuple):
    """Row i lists `indices[indptr[i]:indptr[i + 1]]`, ascending. `indptr` is int64, `indices` int32."""

    indptr: Tensor
    indices: Tensor

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, nodes: int) -> Self:
        keys = (rows * nodes + columns).sort().values
        indptr = torch.searchsorted(keys, torch.arange(nodes + 1, device=keys.device) * nodes)
        return cls(indptr, (keys % nodes).int())


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Every edge, listed once by target and once by source, so that backward needs no atomic addition."""

    by_target: Rows
    by_source: Rows
    self_loops: bool
    """Whether each node was given exactly one loop."""

    @classmethod
    def from_edge_index(cls, edge_index: Tensor, nodes: int, self_loops: bool = True) -> Self:
        """Takes sources in row 0 and targets in row 1. A repeated edge counts as often as it appears."""
        _check(edge_index, nodes)
        sources, targets = edge_index.long()
        if self_loops:
            joins_two, everyone = sources != targets, torch.arange(nodes, device=edge_index.device)
            sources = torch.cat([sources[joins_two], everyone])
            targets = torch.cat([targets[joins_two], everyone])
        by_target = Rows.from_pairs(targets, sources, nodes)
        return cls(by_target, Rows.from_pairs(sources, targets, nodes), self_loops)

    @property
    def nodes(self) -> int:
        return len(self.by_target.indptr) - 1

    @property
    def sizes(self) -> Tensor:
        """|N_i|."""
        return self.by_target.indptr.diff()

    def edges(self) -> tuple[Tensor, Tensor]:
        """Sources and targets, sorted by target: the order of every per-edge result."""
        return self.by_target.indices.long(), torch.repeat_interleave(self.sizes)


def _check(edge_index: Tensor, nodes: int) -> None:
    """The kernels trust these indices, so a wrong one would read outside an array."""
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype not in (torch.int32, torch.int64):
        found = f"{edge_index.dtype} of shape {tuple(edge_index.shape)}"
        raise ValueError(f"edge_index must hold integers in shape (2, edges), not {found}")
    if edge_index.numel():
        for node in map(int, edge_index.aminmax()):
            if not 0 <= node < nodes:
                raise ValueError(f"edge_index names node {node}, but there are {nodes} nodes")


_prepared = WeakIdKeyDictionary()


def prepare(graph: Tensor | Neighbourhoods, nodes: int, self_loops: bool) -> Neighbourhoods:
    """Sorts an `edge_index` once, and remembers the result for as long as that tensor lives."""
    if isinstance(graph, Neighbourhoods):
        if (graph.nodes, graph.self_loops) != (nodes, self_loops):
            raise ValueError(
                f"the graph has {graph.nodes} nodes and self_loops={graph.self_loops}, "
                f"but the layer needs {nodes} nodes and self_loops={self_loops}"
            )
        return graph
    known = _prepared.setdefault(graph, {})
    # Comparing contents also notices a change made through numpy, which torch's version counter misses.
    if (nodes, self_loops) not in known or not torch.equal(known[nodes, self_loops][0], graph):
        known[nodes, self_loops] = graph.clone(), Neighbourhoods.from_edge_index(graph, nodes, self_loops)
    prepared: Neighbourhoods = known[nodes, self_loops][1]
    return prepared
