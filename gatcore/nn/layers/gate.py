"""Attention that can switch the neighbours off."""

from typing import Unpack

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import AnyScores, GatedScores
from gatcore.nn.features import Ends
from gatcore.nn.layer import GraphLayer, InFeatures, LayerOptions
from gatcore.nn.layers.gatv2 import GATv2


class GATE(GATv2):
    """`GATv2` with ReLU, and with `a_self` in place of a on the self-loop (Mustafa and Burkholz 2024).

    Both vectors start at 0, so attention starts uniform.
    """

    def __init__(
        self,
        in_features: InFeatures,
        width: int,
        *,
        share_weights: bool = False,
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, share_weights=share_weights, **options)
        if self.edge_dim is not None:
            raise TypeError("GATE takes no edge features, and so no edge_dim")
        nn.init.zeros_(self.a)
        self.a_self = nn.Parameter(torch.zeros_like(self.a))

    def attach(self, graph: Neighbourhoods, edge_attr: Tensor) -> Neighbourhoods:
        return GraphLayer.attach(self, graph, edge_attr)

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[AnyScores, Tensor]:
        scores, messages = super().project(x, graph)
        if self.uniform:
            return scores, messages
        u, v = scores[:2]
        # In a bipartite graph, target i's loop comes from source i, if there is one.
        own = v if v.shape == u.shape else pad(v, (0, 0, 0, 0, 0, u.shape[0] - v.shape[0]))
        return GatedScores(u, v, self.a, (torch.relu(u + own) * self.a_self).sum(2)), messages


LAYER = GATE
