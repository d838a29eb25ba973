"""A stack of layers that classifies nodes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, cast

import torch
from torch import Tensor, nn

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.nn.blocks import NORMS, Block, FeedForwardBlock, Linear, PlainBlock, ResidualBlock, gelu_stage
from gatcore.nn.edge_features import as_columns
from gatcore.nn.features import Features, Projection, first_rows
from gatcore.nn.inputs import Edges
from gatcore.nn.layers import layer_named
from gatcore.nn.own import LayerClass, OwnLayer


class BuildLayer(Protocol):
    def __call__(self, in_features: int, width: int, /, *, heads: int) -> nn.Module: ...


class Hop(NamedTuple):
    """One layer's share of a sampled graph. Only the first nodes, the `targets`, go on to the next."""

    graph: Neighbourhoods
    """Bipartite if the network `takes_bipartite`."""
    targets: int


class Network(nn.Module):
    """An encoder, `depth` blocks around layers of the type called `layer`, and a head. It returns logits.

    Hidden layers have `heads` heads of `width` channels. Any other keyword goes to the layers.

    Args:
        block: `plain` puts dropout before each layer and ELU between them, and its last layer has one
            head with a channel for each class. A single layer is a hidden one, followed by a linear map.
            `residual` is dropout(ReLU(norm(layer(x) + linear(x)))), and then a linear head.
            `feedforward` is x + F(layer(norm(x))) with a two-layer perceptron F, between an encoder and
            a normalised linear head.
        norm: `none`, `layer` or `batch`.
        embedding: If given, the features are indicators, and the network starts from the ReLU of the sum
            of their embeddings, which are so wide.
        layer_class: A layer of your own, of which `layer` is then only the name. It is built as
            `layer_class(in_features, out_features, **arguments)`, from the keyword `arguments`, and called
            with dense features and an `edge_index`.
        edge_dim: The columns of `edge_attr`, which the network then needs. It is 1 for the weights of `gcn`.
            The layers get (`edge_attr` − `edge_mean`) / `edge_spread`, two buffers that start at 0 and 1.
    """

    edge_dim: int | None = None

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
        block: str = "plain",
        norm: str = "none",
        layer_class: LayerClass | None = None,
        edge_dim: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        stacks = {"plain": self._plain, "residual": self._residual, "feedforward": self._feedforward}
        for option, value, choices in (("block", block, stacks), ("norm", norm, NORMS)):
            if value not in choices:
                raise ValueError(f"unknown {option} {value!r}; choose from {', '.join(choices)}")
        shape = {"depth": depth, "width": width, "heads": heads, "dropout": dropout, "embedding": embedding}
        self.arguments: dict[str, Any] = {"layer": layer, "in_features": in_features, "classes": classes}
        self.arguments |= {**shape, "block": block, "norm": norm, **options}
        self.depth, self.width, self.heads, self.dropout = depth, width, heads, dropout
        self._new_norm, self._has_graph_layers = NORMS[norm], layer != "mlp" or layer_class is not None
        self.embedding = None
        if embedding:
            self.embedding = Projection(in_features, embedding, bias=False)
            nn.init.normal_(self.embedding.weight)
        self.encoder: nn.Module = nn.Identity()
        self.layers, self.blocks = nn.ModuleList(), nn.ModuleList()
        build = layer_named(layer) if layer_class is None else partial(OwnLayer, layer, layer_class)
        self.edge_dim, self.weighs_edges = edge_dim, getattr(build, "weighs_edges", False)
        if edge_dim is not None:
            self.arguments["edge_dim"] = edge_dim
            self.edge_mean, self.edge_spread = (
                nn.Buffer(torch.zeros(edge_dim)),
                nn.Buffer(torch.ones(edge_dim)),
            )
            options |= {} if self.weighs_edges else {"edge_dim": edge_dim}
        self.readout = stacks[block](partial(build, **options), embedding or in_features, classes)

    def _plain(self, build: BuildLayer, inputs: int, classes: int) -> nn.Module:
        """Like the other two stacks, it adds the layers and their blocks, and returns the head."""
        hidden = self.heads * self.width
        for _ in range(max(self.depth - 1, 1)):
            self.layers.append(build(inputs, self.width, heads=self.heads))
            self.blocks.append(PlainBlock(self._new_norm(hidden), self.dropout, is_last=self.depth == 1))
            inputs = hidden
        if self.depth == 1:
            return Projection(hidden, classes)
        self.layers.append(build(hidden, classes, heads=1))
        self.blocks.append(PlainBlock(nn.Identity(), self.dropout, is_last=True))
        return nn.Identity()

    def _residual(self, build: BuildLayer, inputs: int, classes: int) -> nn.Module:
        hidden = self.heads * self.width
        for _ in range(self.depth):
            self.layers.append(build(inputs, self.width, heads=self.heads))
            # The layer of `mlp` is that linear map already.
            skip = Linear(inputs, hidden) if self._has_graph_layers else None
            self.blocks.append(ResidualBlock(skip, self._new_norm(hidden), self.dropout))
            inputs = hidden
        return Linear(hidden, classes)

    def _feedforward(self, build: BuildLayer, inputs: int, classes: int) -> nn.Module:
        hidden = self.heads * self.width
        self.encoder = gelu_stage(inputs, hidden, self.dropout)
        for _ in range(self.depth):
            layer = build(hidden, self.width, heads=self.heads) if self._has_graph_layers else _NoLayer()
            self.layers.append(layer)
            self.blocks.append(FeedForwardBlock(hidden, self._new_norm(hidden), self.dropout))
        return nn.Sequential(self._new_norm(hidden), Linear(hidden, classes))

    @property
    def takes_bipartite(self) -> bool:
        return getattr(self.layers[0], "not_bipartite", True) is None

    def forward(
        self, x: Features, edge_index: Edges | Sequence[Hop], edge_attr: Tensor | None = None
    ) -> Tensor:
        """Each node's logits, shaped (nodes, classes). Given a `Hop` for each layer, only the targets'."""
        x, of_edges = self.encode_features(x), self._edge_arguments(edge_index, edge_attr)
        for index, (layer, block) in enumerate(self.layers_and_blocks()):
            if isinstance(edge_index, list | tuple):
                x = self._through_hop(layer, block, x, edge_index[index])
            else:
                x = block(x, layer(block.before(x), edge_index, *of_edges))
        logits: Tensor = self.readout(x)
        return logits

    def _through_hop(self, layer: nn.Module, block: Block, x: Features, hop: Hop) -> Tensor:
        given = block.before(x)
        update = layer((given, first_rows(given, hop.targets)) if self.takes_bipartite else given, hop.graph)
        output: Tensor = block(first_rows(x, hop.targets), update[: hop.targets])
        return output

    def layer_inputs(
        self, x: Features, edge_index: Edges, edge_attr: Tensor | None = None
    ) -> Iterator[Features]:
        """What each layer is given, in order: pass it to that layer's `coefficients`."""
        x, of_edges = self.encode_features(x), self._edge_arguments(edge_index, edge_attr)
        for index, (layer, block) in enumerate(self.layers_and_blocks(), start=1):
            yield (given := block.before(x))
            if index < self.depth:
                x = block(x, layer(given, edge_index, *of_edges))

    def scale_edges(self, edge_attr: Tensor) -> Tensor:
        """The `edge_attr` that the layers get."""
        if self.edge_dim is None:
            return edge_attr
        return (as_columns(edge_attr, self.edge_dim) - self.edge_mean) / self.edge_spread

    def _edge_arguments(self, edges: Edges | Sequence[Hop], edge_attr: Tensor | None) -> tuple[Tensor, ...]:
        if edge_attr is not None:
            return (self.scale_edges(edge_attr),)
        graph = edges[0].graph if isinstance(edges, list | tuple) else edges
        if self.edge_dim is not None and not (
            isinstance(graph, Neighbourhoods) and graph.features is not None
        ):
            raise ValueError(f"this network needs edge_attr, of shape (edges, {self.edge_dim})")
        return ()

    def layers_and_blocks(self) -> Iterator[tuple[nn.Module, Block]]:
        return zip(self.layers, cast(Iterable[Block], self.blocks), strict=True)

    def encode_features(self, x: Features) -> Features:
        encoded: Features = self.encoder(x if self.embedding is None else torch.relu(self.embedding(x)))
        return encoded


class _NoLayer(nn.Module):
    def forward(self, x: Tensor, edge_index: Edges) -> Tensor:
        return x
