"""What all graph layers share. A layer only says how it turns features into scores and messages."""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypedDict

import torch
from torch import Tensor, nn

from gatcore.nn import reference
from gatcore.nn.features import Features, Projection, draw_seed
from gatcore.nn.interface import NO_DROPOUT, Dropout, Scores
from gatcore.nn.neighbourhoods import Neighbourhoods, prepare
from gatcore.nn.operator import attend


class LayerOptions(TypedDict, total=False):
    """The keyword arguments of `GraphLayer`."""

    heads: int
    concat: bool
    attention_dropout: float
    self_loops: bool
    residual: bool
    bias: bool


class Coefficients(NamedTuple):
    """γ, shaped (edges, heads), with self-loops and without dropout."""

    sources: Tensor
    targets: Tensor
    gamma: Tensor


class GraphLayer(nn.Module, ABC):
    """h'_i = Σ_j γ_ij m_j in each head, where γ_i is the softmax of Ψ(i, j) over N_i.

    `x` has shape (nodes, in_features) and may be sparse. `edge_index` has shape (2, edges), sources
    first, or is a `Neighbourhoods`. The output has `heads * width` columns, or with `concat=False` the
    heads' mean. `residual` adds a linear map of `x`. Time is linear in the edges and memory in the nodes.
    """

    backend: str | None = None
    """Set to `reference` for second derivatives."""

    def __init__(
        self,
        in_features: int,
        width: int,
        *,
        heads: int = 1,
        concat: bool = True,
        attention_dropout: float = 0.0,
        self_loops: bool = True,
        residual: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_features, self.width, self.heads, self.concat = in_features, width, heads, concat
        self.attention_dropout, self.self_loops = attention_dropout, self_loops
        self.out_features = heads * width if concat else width
        self.bias = nn.Parameter(torch.zeros(self.out_features)) if bias else None
        self.residual = Projection(in_features, self.out_features, bias=False) if residual else None

    @abstractmethod
    def project(self, x: Features, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        """The per-node vectors that Ψ is made of, and the messages, shaped (nodes, heads, width)."""

    def forward(self, x: Features, edge_index: Tensor | Neighbourhoods) -> Tensor:
        by_head = self.aggregate(x, prepare(edge_index, x.shape[0], self.self_loops))
        output = by_head.flatten(1) if self.concat or self.heads == 1 else by_head.mean(1)
        if self.residual is not None:
            output = output + self.residual(x)
        return output if self.bias is None else output + self.bias

    def aggregate(self, x: Features, graph: Neighbourhoods) -> Tensor:
        dropout = NO_DROPOUT
        if self.training and self.attention_dropout:
            dropout = Dropout(self.attention_dropout, seed=draw_seed())
        return attend(graph, *self.project(x, graph), dropout, self.backend)

    @torch.no_grad()
    def coefficients(self, x: Features, edge_index: Tensor | Neighbourhoods) -> Coefficients:
        graph = prepare(edge_index, x.shape[0], self.self_loops)
        sources, targets = graph.edges()
        psi = reference.pair_scores(self.project(x, graph)[0], sources, targets)
        return Coefficients(sources, targets, reference.softmax(psi, targets, graph.nodes))

    def by_head(self, columns: Tensor) -> Tensor:
        return torch.unflatten(columns, 1, (self.heads, -1))

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.width}, heads={self.heads}"
