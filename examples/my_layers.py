"""A layer of your own. Name this file in GATLAB_LAYERS, and a spec can use `{type: layer, layer: cosine}`."""

import torch
from torch import Tensor, nn


class CosineAttention(nn.Module):
    """Each node averages its neighbours, and favours those whose projected features point its own way."""

    def __init__(self, in_features: int, out_features: int, sharpness: float = 1.0) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)
        self.sharpness = sharpness

    def forward(
        self, x: Tensor, edge_index: Tensor, return_attention_weights: bool = False
    ) -> Tensor | tuple[Tensor, tuple[Tensor, Tensor]]:
        sources, targets = edge_index
        h = self.linear(x)
        weights = torch.exp(self.sharpness * torch.cosine_similarity(h[sources], h[targets]))
        gamma = (weights / h.new_zeros(len(h)).index_add(0, targets, weights)[targets])[:, None]
        output = torch.zeros_like(h).index_add(0, targets, gamma * h[sources])
        return (output, (edge_index, gamma)) if return_attention_weights else output


LAYERS = {"cosine": CosineAttention}
