"""A graph in the form that the attention operator reads."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.weak import WeakIdKeyDictionary

from gatcore.kernels.autodiff import inside_transform

Shape = tuple[int, int]
"""The numbers of sources and of targets. They differ only in a bipartite graph."""


class Rows(NamedTuple):
    """Row i lists `indices[indptr[i]:indptr[i + 1]]`, ascending. `indptr` is int64, `indices` int32."""

    indptr: Tensor
    indices: Tensor

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, height: int, width: int) -> tuple[Self, Tensor]:
        """Also gives the pair that each entry came from. Equal pairs keep their order."""
        keys, order = (rows * width + columns).sort(stable=True)
        indptr = torch.searchsorted(keys, torch.arange(height + 1, device=keys.device) * width)
        return cls(indptr, (keys % width).int()), order

    def row_numbers(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.indptr.diff(), output_size=self.indices.shape[0])

    def places_of(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Where some of the entries lie in `indices`. It bisects their rows, and reads no others."""
        low, high = self.indptr[rows], self.indptr[rows + 1] - 1
        for _ in range(int((high - low).max()).bit_length() if len(rows) else 0):
            middle = (low + high) >> 1
            is_later = self.indices.index_select(0, middle) < columns
            low, high = torch.where(is_later, middle + 1, low), torch.where(is_later, high, middle)
        return low

    def off_diagonal(self) -> Tensor:
        """Which entries are not loops."""
        return self.indices != self.row_numbers()

    def without_diagonal(self) -> "Rows":
        kept = self.off_diagonal()
        return Rows(pad(kept.cumsum(0), (1, 0))[self.indptr], self.indices[kept])

    def repeat(self, copies: int, width: int) -> "Rows":
        """The block-diagonal matrix of `copies` such matrices, which have `width` columns."""
        copy = torch.arange(copies, device=self.indptr.device)[:, None]
        ends = self.indptr[1:] + copy * self.indices.shape[0]
        return Rows(pad(ends.flatten(), (1, 0)), (self.indices + copy * width).flatten().int())


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Every edge, listed once by target and once by source, so that backward needs no atomic addition."""

    by_target: Rows
    by_source: Rows
    self_loops: bool
    """Whether each node was given exactly one loop."""
    whole_sizes: Tensor | None = None
    """Each source's |N_j| in the graph that this one was sampled from, if it was. Weights count, if any."""
    features: Tensor | None = None
    """A row for each entry of `by_target`, loops included, once a layer has attached them."""
    origins: Tensor | None = None
    """The column of `edge_index` that each entry of `by_target` came from, if it came from one.

    A loop that the graph was given has ~c. There c is the column of the loop that it replaced, or `columns`.
    """
    columns: int = 0
    """How many that `edge_index` has."""

    @classmethod
    def from_edge_index(cls, edge_index: Tensor, nodes: int | Shape, self_loops: bool = True) -> Self:
        """Takes sources in row 0 and targets in row 1. A repeated edge counts as often as it appears.

        For a bipartite graph, `nodes` is the pair (sources, targets). A loop then joins a source and a
        target that have the same number.
        """
        width, height = shape = _as_shape(nodes)
        _check(edge_index, shape)
        sources, targets = (with_loops(edge_index, shape) if self_loops else edge_index).long()
        by_target, order = Rows.from_pairs(targets, sources, height, width)
        by_source, _ = Rows.from_pairs(sources, targets, width, height)
        origins = _origins_with_loops(edge_index, shape).index_select(0, order) if self_loops else order
        return cls(by_target, by_source, self_loops, origins=origins, columns=edge_index.shape[1])

    @property
    def nodes(self) -> int:
        """In a bipartite graph, only the targets count."""
        return self.by_target.indptr.shape[0] - 1

    @property
    def shape(self) -> Shape:
        """The numbers of sources and of targets."""
        return self.by_source.indptr.shape[0] - 1, self.nodes

    @property
    def sizes(self) -> Tensor:
        """|N_i|."""
        return self.by_target.indptr.diff()

    def edges(self) -> tuple[Tensor, Tensor]:
        """Sources and targets, sorted by target: the order of every per-edge result."""
        targets = torch.repeat_interleave(self.sizes)
        # Inside `torch.compile`, the indices end in padding.
        return self.by_target.indices.narrow(0, 0, targets.shape[0]).long(), targets

    def source_order(self) -> Tensor:
        """The place in `by_target` of each entry of `by_source`."""
        indptr, sources = self.by_target
        known = _memory_of(sources)
        if not known:
            known["source order"] = sources[: int(indptr[-1])].argsort(stable=True)
        order: Tensor = known["source order"]
        return order


def sums_by_target(per_edge: Tensor, targets: Tensor, nodes: int) -> Tensor:
    # A float32 sum over a hub's edges drifts visibly, and on a GPU `index_add` adds in no fixed order.
    zeros = per_edge.new_zeros(nodes, *per_edge.shape[1:], dtype=torch.float64)
    return zeros.index_put((targets,), per_edge.double(), accumulate=True).to(per_edge.dtype)


def with_loops(edge_index: Tensor, shape: Shape) -> Tensor:
    """The edges that join two nodes, in their order, and then one loop for each node."""
    everyone = torch.arange(min(shape), device=edge_index.device)
    return torch.cat([edge_index[:, edge_index[0] != edge_index[1]], everyone.expand(2, -1)], dim=1)


def _origins_with_loops(edge_index: Tensor, shape: Shape) -> Tensor:
    """In the order of `with_loops`. Of a node's several loops, the last counts."""
    is_loop = edge_index[0] == edge_index[1]
    proper, loops = (chosen.nonzero()[:, 0] for chosen in (~is_loop, is_loop))
    replaced = loops.new_full((min(shape),), len(is_loop))
    replaced.scatter_reduce_(0, edge_index[0, loops].long(), loops, "amax", include_self=False)
    return torch.cat([proper, ~replaced])


def _as_shape(nodes: int | Shape) -> Shape:
    return nodes if isinstance(nodes, tuple) else (nodes, nodes)


def _check(edge_index: Tensor, shape: Shape) -> None:
    """The kernels trust these indices, so a wrong one would read outside an array."""
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype not in (torch.int32, torch.int64):
        found = f"{edge_index.dtype} of shape {tuple(edge_index.shape)}"
        raise ValueError(f"edge_index must hold integers in shape (2, edges), not {found}")
    names = ("node", "node") if shape[0] == shape[1] else ("source", "target")
    for ends, count, name in zip(edge_index, shape, names, strict=True):
        for node in map(int, ends.aminmax() if len(ends) else ()):
            if not 0 <= node < count:
                raise ValueError(f"edge_index names {name} {node}, but there are {count} {name}s")


def prepare(
    graph: Tensor | Neighbourhoods, nodes: int | Shape, self_loops: bool, copies: int = 1
) -> Neighbourhoods:
    """Sorts an `edge_index` once, and remembers the result for as long as that tensor lives.

    `copies` of the graph stand side by side, for a batch of features.
    """
    shape = _as_shape(nodes)
    if isinstance(graph, Neighbourhoods):
        if graph.shape != shape or graph.self_loops != self_loops:
            raise ValueError(
                f"the graph has {describe(graph.shape)} and self_loops={graph.self_loops}, "
                f"but the layer needs {describe(shape)} and self_loops={self_loops}"
            )
        return _repeat(graph, copies)
    if torch.compiler.is_compiling():
        parts = _sort_opaquely(graph, *shape, self_loops, copies)
        rows = Rows(parts[0], parts[1]), Rows(parts[2], parts[3])
        return Neighbourhoods(*rows, self_loops, origins=parts[4], columns=graph.shape[1])
    return _repeat(_sort(graph, shape, self_loops), copies)


def without_loops(graph: Neighbourhoods) -> Neighbourhoods:
    """Takes away the loops that the graph was given, if it was given any."""
    if not graph.self_loops:
        return graph
    known = _memory_of(graph)
    if not known:
        rows = graph.by_target.without_diagonal(), graph.by_source.without_diagonal()
        kept = graph.by_target.off_diagonal()
        features, origins = (it if it is None else it[kept] for it in (graph.features, graph.origins))
        known["without loops"] = Neighbourhoods(*rows, False, None, features, origins, graph.columns)
    stripped: Neighbourhoods = known["without loops"]
    return stripped


def describe(shape: Shape) -> str:
    return f"{shape[0]} nodes" if shape[0] == shape[1] else f"{shape[0]} sources, {shape[1]} targets"


def _repeat(graph: Neighbourhoods, copies: int) -> Neighbourhoods:
    if copies == 1:
        return graph
    sources, targets = graph.shape
    rows = graph.by_target.repeat(copies, sources), graph.by_source.repeat(copies, targets)
    origins = None if graph.origins is None else graph.origins.repeat(copies)
    return Neighbourhoods(*rows, graph.self_loops, origins=origins, columns=graph.columns)


_memories = WeakIdKeyDictionary()


def _memory_of(graph: Tensor | Neighbourhoods) -> Any:
    # Tensors made in there are stand-ins, which no kernel could read afterwards.
    return {} if torch.compiler.is_compiling() or inside_transform() else _memories.setdefault(graph, {})


def _sort(edge_index: Tensor, shape: Shape, self_loops: bool) -> Neighbourhoods:
    known, key = _memory_of(edge_index), (shape, self_loops)
    # Comparing contents also notices a change made through numpy, which torch's version counter misses.
    if key not in known or not torch.equal(known[key][1], edge_index):
        known[key] = Neighbourhoods.from_edge_index(edge_index, shape, self_loops), edge_index.clone()
    graph: Neighbourhoods = known[key][0]
    return graph


@torch.library.custom_op("gatlab::sort_edges", mutates_args=())
def _sort_opaquely(
    edge_index: Tensor, sources: int, targets: int, self_loops: bool, copies: int
) -> list[Tensor]:
    """One step to the compiler, which must know the sizes before the loops are counted: hence the padding.

    The results are copies, because compiled code writes over the tensors that it has finished with.
    """
    graph = _repeat(_sort(edge_index, (sources, targets), self_loops), copies)
    room = copies * (edge_index.shape[1] + targets)
    sides, padding = (graph.by_target, graph.by_source), (0, room - len(graph.by_target.indices))
    assert graph.origins is not None
    rows = [part for ends, indices in sides for part in (ends.clone(), pad(indices, padding))]
    return [*rows, pad(graph.origins, padding)]


@_sort_opaquely.register_fake
def _sorted_shapes(
    edge_index: Tensor, sources: int, targets: int, self_loops: bool, copies: int
) -> list[Tensor]:
    room = copies * (edge_index.shape[-1] + targets)
    parts = [
        part
        for rows in (targets, sources)
        for part in ((copies * rows + 1, torch.int64), (room, torch.int32))
    ]
    return [edge_index.new_empty(size, dtype=dtype) for size, dtype in (*parts, (room, torch.int64))]
