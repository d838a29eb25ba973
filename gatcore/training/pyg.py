"""The convolutions of PyTorch Geometric that a spec may name, and the arguments that each may be given.

This module is light. PyTorch Geometric is imported only when one of them is built.
"""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from gatcore.specs.section import Count, Probability, Section, Share
from gatcore.specs.validation import unknown, validate

if TYPE_CHECKING:
    from torch import nn

    from gatcore.nn.own import LayerClass

Hops = Annotated[Count, Field(le=32)]
Aggregation = Literal["add", "mean", "max", "min"]


class Arguments(Section):
    """An allow-list. The names are PyTorch Geometric's, and so are the defaults, where it has any."""

    has_edge_dim: ClassVar[bool] = False

    def build(self, convolution: "LayerClass", in_features: int, out_features: int) -> "nn.Module":
        return convolution(in_features, out_features, **dict(self))


class _Biased(Arguments):
    bias: bool = True


class _Looped(_Biased):
    add_self_loops: bool = True


class _Sage(_Biased):
    aggr: Aggregation = "mean"
    normalize: bool = False
    root_weight: bool = True


class _GraphConv(_Biased):
    aggr: Aggregation = "add"


class _ResGated(_Biased):
    root_weight: bool = True

    has_edge_dim = True


class _Polynomial(_Biased):
    K: Hops = 3


class _Sg(_Looped):
    K: Hops = 1


class _Ssg(_Sg):
    alpha: Probability = 0.05


class _Arma(_Biased):
    num_stacks: Hops = 1
    num_layers: Hops = 1
    shared_weights: bool = False
    dropout: Share = 0.0

    def build(self, convolution: "LayerClass", in_features: int, out_features: int) -> "nn.Module":
        # Its own ReLU would also act on the logits of a plain network.
        return convolution(in_features, out_features, act=None, **dict(self))


class _Gin(Arguments):
    eps: Annotated[float, Field(ge=-100, le=100)] = 0.0
    train_eps: bool = False

    def build(self, convolution: "LayerClass", in_features: int, out_features: int) -> "nn.Module":
        from torch import nn

        perceptron = nn.Linear(in_features, out_features), nn.ReLU(), nn.Linear(out_features, out_features)
        return convolution(nn.Sequential(*perceptron), **dict(self))


class _Attention(_Biased):
    heads: Annotated[Count, Field(le=64)] = 1
    dropout: Share = 0.0

    has_edge_dim = True

    def build(self, convolution: "LayerClass", in_features: int, out_features: int) -> "nn.Module":
        """The heads share the columns. If they cannot do so equally, each has all, and they are averaged."""
        concat = out_features % self.heads == 0
        width = out_features // self.heads if concat else out_features
        return convolution(in_features, width, concat=concat, **dict(self))


class _Gat(_Attention, _Looped):
    negative_slope: Probability = 0.2


class _Gatv2(_Gat):
    share_weights: bool = False


class _Transformer(_Attention):
    beta: bool = False
    root_weight: bool = True


PYG_LAYERS: dict[str, type[Arguments]] = {
    "pyg.GCNConv": _Looped,
    "pyg.SAGEConv": _Sage,
    "pyg.GraphConv": _GraphConv,
    "pyg.GINConv": _Gin,
    "pyg.ResGatedGraphConv": _ResGated,
    "pyg.ChebConv": _Polynomial,
    "pyg.TAGConv": _Polynomial,
    "pyg.SGConv": _Sg,
    "pyg.SSGConv": _Ssg,
    "pyg.ARMAConv": _Arma,
    "pyg.GATConv": _Gat,
    "pyg.GATv2Conv": _Gatv2,
    "pyg.TransformerConv": _Transformer,
}


def pyg_layer(name: str) -> "LayerClass":
    """What builds this convolution as `Layer(in_features, out_features, **arguments)`."""
    if name not in PYG_LAYERS:
        raise ValueError(unknown("layer", name, PYG_LAYERS))
    convolution = getattr(import_module("torch_geometric.nn"), name.removeprefix("pyg."))
    return partial(_build, PYG_LAYERS[name], convolution)


def _build(
    allowed: type[Arguments],
    convolution: "LayerClass",
    in_features: int,
    out_features: int,
    edge_dim: int | None = None,
    **arguments: Any,
) -> "nn.Module":
    convolution = convolution if edge_dim is None else partial(convolution, edge_dim=edge_dim)
    return validate(allowed, arguments).build(convolution, in_features, out_features)
