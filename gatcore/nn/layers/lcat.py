"""Attention on smoothed features."""

from typing import Literal, Unpack

import torch
from torch import Tensor, nn

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import AnyScores, Scores
from gatcore.kernels.operator import attend, widen
from gatcore.nn.features import Features
from gatcore.nn.layer import GraphLayer, LayerOptions, equal_scores
from gatcore.nn.layers.gat import GAT
from gatcore.nn.layers.gatv2 import GATv2


class LCAT(GraphLayer):
    """λ₁ times `base`'s score of g_i = (h_i + λ₂ Σ neighbours' h) / (1 + λ₂ deg i) (Javaloy et al. 2023).

    Messages stay unsmoothed. Both λ are learnt in [0, 1] and start at ½; λ₁ = 0 is the mean `GCN`.
    """

    # Decay would pull each λ towards ½, which is no simpler a model than any other.
    undecayed = ("lambda_logits",)
    not_bipartite = "it smooths the sources' features over their own neighbours"

    def __init__(
        self,
        in_features: int,
        width: int,
        *,
        base: Literal["gat", "gatv2"] = "gat",
        **options: Unpack[LayerOptions],
    ) -> None:
        super().__init__(in_features, width, **options)
        layers: dict[str, type[GraphLayer]] = {"gat": GAT, "gatv2": GATv2}
        self.base = layers[base](in_features, width, heads=self.heads, bias=False, uniform=self.uniform)
        self.lambda_logits = nn.Parameter(torch.zeros(2))

    @property
    def lambdas(self) -> Tensor:
        # The gain lets λ cross its range in a hundred or so steps of Adam at the usual rates.
        return torch.sigmoid(10 * self.lambda_logits)

    def project(self, x: Features, graph: Neighbourhoods) -> tuple[AnyScores, Tensor]:
        scores, messages = self.base.project(x, graph)
        if self.uniform:
            return scores, messages
        u, v, r = scores[:3]
        assert r is not None
        sharpness, smoothing = self.lambdas
        # u and v are linear in h, so smoothing them equals smoothing h, and they are far narrower.
        own = widen(torch.stack([u, v], dim=1)).flatten(1)[:, None]
        sizes, loops = graph.sizes[:, None, None], int(graph.self_loops)
        neighbours = attend(graph, equal_scores(own), own, backend=self.backend) * sizes - loops * own
        smooth = (own + smoothing * neighbours) / (1 + smoothing * (sizes - loops))
        u, v = smooth.reshape(u.shape[0], 2, *u.shape[1:]).unbind(1)
        return Scores(u, v, sharpness * r), messages

    def learnt_values(self) -> dict[str, float]:
        return dict(zip(("lambda_1", "lambda_2"), self.lambdas.tolist(), strict=True))


LAYER = LCAT
