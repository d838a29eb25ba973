"""The original graph attention."""

from typing import Unpack

import torch
from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Scores
from gatcore.nn.edge_features import EdgeScoringLayer, Fill
from gatcore.nn.features import Ends
from gatcore.nn.layer import InFeatures, LayerOptions, equal_scores, glorot
from gatcore.nn.linear_form import LinearForm, LinearMap, equal_form
from gatcore.nn.shared_map import SharedMapLayer


class GAT(SharedMapLayer, EdgeScoringLayer):
    """Ψ = LeakyReLU(a_t · W h_i + a_s · W h_j), with messages W h_j (Veličković et al. 2018).

    Its attention is static: every target ranks the sources by a_s · W h_j.

    With `edge_dim`, the score gains a_e · W_e e_ij inside the LeakyReLU, for edge features of so many
    columns. A self-loop's features are `fill_value`: a number, a row, or the `mean`, `sum`, `min`, `max` or
    `mul` of those of the node's incoming edges.
    """

    def __init__(
        self,
        in_features: InFeatures,
        width: int,
        *,
        edge_dim: int | None = None,
        fill_value: Fill = "mean",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        self.a_target = glorot(self.heads, width)
        self.a_source = glorot(self.heads, width)
        self.add_edge_map(edge_dim, fill_value)
        if edge_dim is not None:
            self.a_edge = glorot(self.heads, width)

    def edge_map(self) -> Tensor:
        return self.a_edge[:, None] @ super().edge_map()

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        messages = self.map_sources(x)
        if self.uniform:
            return equal_scores(self.by_head(messages), graph), self.by_head(messages)
        # One matrix product for all heads is several times as fast as multiplying and then summing.
        own_head = torch.eye(self.heads, dtype=messages.dtype, device=messages.device)[:, :, None]
        ends = (self.map_targets(x, messages), self.a_target), (messages, self.a_source)
        u, v = (self.by_head(mapped @ (own_head * a).flatten(1).T) for mapped, a in ends)
        return Scores(u, v, u.new_ones(self.heads, 1)), self.by_head(messages)

    def linear_form(self) -> LinearForm:
        values = self.linear.as_map()
        if self.uniform:
            return equal_form(values, self.heads)
        by_head = values.weight.view(self.heads, self.width, -1)
        u, v = (torch.stack([self.a_target, self.a_source], dim=1) @ by_head).unbind(1)
        return LinearForm(LinearMap(u), LinearMap(v), values, u.new_ones(self.heads, 1))


LAYER = GAT
