"""Puts `edge_attr` on a graph's edges and loops, and into an additive score."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from gatcore.kernels.neighbourhoods import Neighbourhoods, sums_by_target
from gatcore.kernels.operands import AnyScores, EdgeScores, ScoreForm
from gatcore.kernels.operator import widen
from gatcore.nn.features import Projection
from gatcore.nn.layer import GraphLayer

Fill = float | Tensor | str
"""A self-loop's features, or how they follow from those of the node's incoming edges."""

_EXTREMES = {"min": "amin", "max": "amax"}
_REDUCTIONS = ("mean", "sum", "add", "mul", *_EXTREMES)


class EdgeScoringLayer(GraphLayer):
    """A layer whose additive score can also read the edges' features, as with PyG's `edge_dim`."""

    edge_dim: int | None = None

    def add_edge_map(self, edge_dim: int | None, fill_value: Fill) -> None:
        if edge_dim is not None and edge_dim < 1:
            raise ValueError(f"edge_dim is {edge_dim}, but must count the columns of edge_attr")
        if isinstance(fill_value, str) and fill_value not in _REDUCTIONS:
            raise ValueError(f"unknown fill_value {fill_value!r}; give a number, or {', '.join(_REDUCTIONS)}")
        self.edge_dim, self.fill_value = edge_dim, fill_value
        if edge_dim is not None:
            self.edge = Projection(edge_dim, self.heads * self.width, bias=False)

    def edge_map(self) -> Tensor:
        """Shaped (heads, the score's width, edge_dim)."""
        return self.edge.weight.view(self.heads, self.width, -1)

    def attach(self, graph: Neighbourhoods, edge_attr: Tensor) -> Neighbourhoods:
        if self.edge_dim is None:
            name = type(self).__name__
            raise ValueError(f"{name} takes no edge weights, and no edge features unless it has an edge_dim")
        return replace(graph, features=in_graph_order(graph, edge_attr, self.edge_dim, self.fill_value))

    def with_edges(self, scores: AnyScores, graph: Neighbourhoods) -> ScoreForm:
        if graph.features is None or self.edge_dim is None or self.uniform or scores is self.imposed:
            return scores
        u, v, r = scores[:3]
        assert r is not None
        return EdgeScores(u, v, r, graph.features.to(widen(v).dtype), self.edge_map())


def if_given(edge_attr: Tensor | None) -> tuple[Tensor, ...]:
    """The further arguments of a call, since a user's method may have no place for `edge_attr`."""
    return () if edge_attr is None else (edge_attr,)


def as_columns(edge_attr: Tensor, columns: int | None) -> Tensor:
    """In at least float32. A vector is one column."""
    table = edge_attr[:, None] if edge_attr.ndim == 1 else edge_attr
    if table.ndim != 2 or columns not in (None, table.shape[1]):
        wanted = f"(edges, {columns or 'columns'})"
        raise ValueError(f"edge_attr must have shape {wanted}, not {tuple(edge_attr.shape)}")
    return table.to(torch.promote_types(table.dtype, torch.float32))


def in_graph_order(
    graph: Neighbourhoods, edge_attr: Tensor, columns: int | None, fill: Fill | None
) -> Tensor:
    """A row for each entry of `graph.by_target`. With no `fill`, a loop keeps its own row, or gets ones."""
    table, origins = as_columns(edge_attr, columns), graph.origins
    if origins is None:
        raise ValueError("edge_attr needs an edge_index, or a graph from Neighbourhoods.from_edge_index")
    if table.shape[0] != graph.columns:
        raise ValueError(f"edge_attr has {table.shape[0]} rows, but edge_index has {graph.columns} edges")
    is_loop = origins < 0
    rows = pad(table, (0, 0, 0, 1), value=1).index_select(0, torch.where(is_loop, ~origins, origins))
    if fill is None or not graph.self_loops:
        return rows
    if isinstance(fill, str):
        targets = edge_targets(graph)
        # The loops go to a spare row, because leaving them out would hide the shapes from the compiler.
        fill = _reduce(rows, targets.masked_fill(is_loop, graph.nodes), graph.nodes + 1, fill)[targets]
    return torch.where(is_loop[:, None], torch.as_tensor(fill, dtype=rows.dtype, device=rows.device), rows)


def edge_targets(graph: Neighbourhoods) -> Tensor:
    """Of each entry of `graph.by_target`. The padding inside `torch.compile` gets `graph.nodes`."""
    indptr, indices = graph.by_target
    counts = torch.cat([indptr.diff(), indices.shape[0] - indptr[-1:]])
    return torch.repeat_interleave(counts, output_size=indices.shape[0])


def _reduce(rows: Tensor, targets: Tensor, nodes: int, how: str) -> Tensor:
    zeros, index = rows.new_zeros(nodes, rows.shape[1]), targets[:, None].expand_as(rows)
    if how in _EXTREMES:
        return zeros.scatter_reduce(0, index, rows, _EXTREMES[how], include_self=False)
    if how == "mul":
        return (zeros + 1).scatter_reduce(0, index, rows, "prod")
    sums = sums_by_target(rows, targets, nodes)
    if how != "mean":
        return sums
    return sums / zeros[:, 0].index_add(0, targets, rows.new_ones(rows.shape[0])).clamp(min=1)[:, None]
