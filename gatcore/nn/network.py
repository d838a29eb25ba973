"""A stack of layers that classifies nodes."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from gatcore.nn.features import Features, Projection, drop_features
from gatcore.nn.layers import GAT, GCN, LCAT, MLPGAT, DotAttention, GATv2
from gatcore.nn.neighbourhoods import Neighbourhoods

Edges = Tensor | Neighbourhoods


class GraphFree(nn.Module):
    """A linear layer that is built and called like the graph layers."""

    def __init__(self, in_features: int, width: int, *, heads: int = 1, bias: bool = True) -> None:
        super().__init__()
        self.linear = Projection(in_features, heads * width, bias)

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        output: Tensor = self.linear(x)
        return output


LAYERS: dict[str, type[nn.Module]] = {
    "mlp": GraphFree,
    "gcn": GCN,
    "gat": GAT,
    "gatv2": GATv2,
    "mlp_gat": MLPGAT,
    "dot": DotAttention,
    "lcat": LCAT,
}


class Network(nn.Module):
    """`depth` layers of one type, with ELU between them and `dropout` before each; it returns logits.

    Hidden layers have `heads` heads of `width` channels, and the last has one head with a channel for
    each class. A single layer is a hidden one, followed by a linear map. With `embedding`, the features
    are indicators, and the first layer gets the ReLU of the sum of their embeddings. Any other keyword
    goes to the layers.
    """

    def __init__(
        self,
        layer: str,
        in_features: int,
        classes: int,
        *,
        depth: int = 2,
        width: int = 8,
        heads: int = 1,
        dropout: float = 0.0,
        embedding: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        if layer not in LAYERS:
            raise ValueError(f"unknown layer {layer!r}; choose from {', '.join(LAYERS)}")
        shape = {"depth": depth, "width": width, "heads": heads, "dropout": dropout, "embedding": embedding}
        self.arguments = {"layer": layer, "in_features": in_features, "classes": classes, **shape, **options}
        self.dropout = dropout
        self.embedding = None
        if embedding:
            self.embedding = Projection(in_features, embedding, bias=False)
            nn.init.normal_(self.embedding.weight)
        shapes = [(heads, width)] if depth == 1 else [(heads, width)] * (depth - 1) + [(1, classes)]
        self.layers = nn.ModuleList()
        inputs = embedding or in_features
        for count, channels in shapes:
            self.layers.append(LAYERS[layer](inputs, channels, heads=count, **options))
            inputs = count * channels
        self.readout = Projection(inputs, classes) if depth == 1 else nn.Identity()

    def forward(self, x: Features, edge_index: Edges) -> Tensor:
        (last,) = deque(self.layer_inputs(x, edge_index), maxlen=1)
        logits: Tensor = self.readout(self.layers[-1](last, edge_index))
        return logits

    def layer_inputs(self, x: Features, edge_index: Edges) -> Iterator[Features]:
        """What each layer is given, in order: pass it to that layer's `coefficients`."""
        x = self._drop(x if self.embedding is None else torch.relu(self.embedding(x)))
        yield x
        for layer in list(self.layers)[:-1]:
            x = self._drop(elu(layer(x, edge_index)))
            yield x

    def _drop(self, x: Features) -> Features:
        return drop_features(x, self.dropout) if self.training and self.dropout else x
