"""Each block around each layer that PyTorch Geometric also has, against a network written from the papers."""

import pytest
import torch
from torch import nn
from torch.nn.functional import elu, gelu
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, SAGEConv, TransformerConv

from gatcore.nn import Network
from tests.gatcore.kernels.operator_suite import NODES, awkward_edges
from tests.support.layers import PYG_NAMES, assert_same_layer

FEATURES, WIDTH, CLASSES, DEPTH = 6, 4, 3, 3
NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
CONVOLUTIONS = {
    "gcn": lambda inputs, width, heads: GCNConv(inputs, width * heads),
    "sage": lambda inputs, width, heads: SAGEConv(inputs, width * heads),
    "gat": lambda inputs, width, heads: GATConv(inputs, width, heads),
    "gatv2": lambda inputs, width, heads: GATv2Conv(inputs, width, heads),
    "dot": lambda inputs, width, heads: TransformerConv(inputs, width, heads, root_weight=False, bias=False),
}
LAYER_NAMES = PYG_NAMES | {"dot": {f"{it}.weight": f"lin_{it}.weight" for it in ("query", "key", "value")}}
HIDDEN = 2 * WIDTH


class Plain(nn.Module):
    names = (("blocks.{}.norm", "norms.{}"),)

    def __init__(self, conv, norm):
        super().__init__()
        shapes = (FEATURES, WIDTH, 2), (HIDDEN, WIDTH, 2), (HIDDEN, CLASSES, 1)
        self.convs = nn.ModuleList(conv(*shape) for shape in shapes)
        self.norms = nn.ModuleList(norm(HIDDEN) for _ in range(DEPTH - 1))

    def forward(self, x, edges):
        for conv, norm in zip(self.convs, self.norms, strict=False):
            x = elu(norm(conv(x, edges)))
        return self.convs[-1](x, edges)


class Luo(nn.Module):
    names = ("blocks.{}.norm", "norms.{}"), ("blocks.{}.skip", "skips.{}"), ("readout", "head")

    def __init__(self, conv, norm):
        super().__init__()
        inputs = FEATURES, HIDDEN, HIDDEN
        self.convs = nn.ModuleList(conv(it, WIDTH, 2) for it in inputs)
        self.skips = nn.ModuleList(nn.Linear(it, HIDDEN) for it in inputs)
        self.norms = nn.ModuleList(norm(HIDDEN) for _ in inputs)
        self.head = nn.Linear(HIDDEN, CLASSES)

    def forward(self, x, edges):
        for conv, skip, norm in zip(self.convs, self.skips, self.norms, strict=True):
            x = norm(conv(x, edges) + skip(x)).relu()
        return self.head(x)


class Platonov(nn.Module):
    names = (
        ("encoder.0", "encoder"),
        ("blocks.{}.before", "norms.{}"),
        ("blocks.{}.feed.0", "first.{}"),
        ("blocks.{}.feed.3", "second.{}"),
        ("readout.0", "last_norm"),
        ("readout.1", "head"),
    )

    def __init__(self, conv, norm):
        super().__init__()
        self.encoder, self.head = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, CLASSES)
        self.convs = nn.ModuleList(conv(HIDDEN, WIDTH, 2) for _ in range(DEPTH))
        self.norms, self.last_norm = nn.ModuleList(norm(HIDDEN) for _ in range(DEPTH)), norm(HIDDEN)
        self.first, self.second = (
            nn.ModuleList(nn.Linear(HIDDEN, HIDDEN) for _ in range(DEPTH)) for _ in range(2)
        )

    def forward(self, x, edges):
        x = gelu(self.encoder(x))
        for conv, norm, first, second in zip(self.convs, self.norms, self.first, self.second, strict=True):
            x = x + second(gelu(first(conv(norm(x), edges))))
        return self.head(self.last_norm(x))


TWINS = {"plain": Plain, "residual": Luo, "feedforward": Platonov}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("layer", CONVOLUTIONS)
@pytest.mark.parametrize("block", TWINS)
def test_a_network_matches_its_twin_in_outputs_and_gradients(block, layer, norm):
    torch.manual_seed(0)
    options = {"self_loops": False, "bias": False} if layer == "dot" else {}
    ours = Network(
        layer, FEATURES, CLASSES, depth=DEPTH, width=WIDTH, heads=2, block=block, norm=norm, **options
    )
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs, names = TWINS[block](CONVOLUTIONS[layer], NORMS[norm]), {}
    for index, conv in enumerate(theirs.convs):
        # TransformerConv has this map even when it does not use it.
        conv.lin_skip = None
        names |= {f"layers.{index}.{own}": f"convs.{index}.{it}" for own, it in LAYER_NAMES[layer].items()}
        for part in ("weight", "bias"):
            names |= {f"{own.format(index)}.{part}": f"{it.format(index)}.{part}" for own, it in theirs.names}
    x = torch.randn(NODES, FEATURES, requires_grad=True)
    assert_same_layer(ours, theirs, names, x, awkward_edges())
