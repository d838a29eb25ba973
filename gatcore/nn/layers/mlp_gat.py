"""Attention that a perceptron scores."""

from typing import Unpack

import torch
from torch import Tensor, nn

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Scores
from gatcore.nn.features import Ends
from gatcore.nn.layer import InFeatures, LayerOptions, equal_scores, glorot
from gatcore.nn.shared_map import SharedMapLayer


class MLPGAT(SharedMapLayer):
    """Ψ = r · LeakyReLU(S_t W h_i + S_s W h_j + b), with messages W h_j (Fountoulakis et al. 2023).

    The score is a two-layer perceptron of `score_width` hidden units in each head.
    """

    def __init__(
        self, in_features: InFeatures, width: int, *, score_width: int = 8, **options: Unpack[LayerOptions]
    ) -> None:
        super().__init__(in_features, width, **options)
        self.s_target = glorot(self.heads, score_width, width)
        self.s_source = glorot(self.heads, score_width, width)
        self.b = nn.Parameter(torch.zeros(self.heads, score_width))
        self.r = glorot(self.heads, score_width)

    def project(self, x: Ends, graph: Neighbourhoods) -> tuple[Scores, Tensor]:
        mapped = self.map_sources(x)
        messages = self.by_head(mapped)
        if self.uniform:
            return equal_scores(messages, graph), messages
        targets = self.map_targets(x, mapped)
        ends = (
            (messages if targets is mapped else self.by_head(targets), self.s_target),
            (messages, self.s_source),
        )
        u, v = (torch.einsum("nhc,hkc->nhk", vectors, s) for vectors, s in ends)
        return Scores(u + self.b, v, self.r), messages

    def hold_score(self, direction: float, table: Tensor) -> Tensor:
        """Sets each head's first units to `table` · [z_i, z_j], with z = `direction` · Σ x. Returns r."""
        self.linear.weight.view(self.heads, self.width, -1)[:, 0] = direction
        for weights, column in zip((self.s_target, self.s_source), table.T, strict=True):
            weights[:, : len(table)] = 0
            weights[:, : len(table), 0] = column
        return self.r


LAYER = MLPGAT
