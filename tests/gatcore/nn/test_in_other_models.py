"""The layers in someone else's model, where they must behave as PyTorch Geometric's do."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.explain import AttentionExplainer, Explainer, GNNExplainer
from torch_geometric.nn import GATConv, GATv2Conv, SAGEConv, Sequential

from gatcore import nn
from tests.gatcore.kernels.operator_suite import NODES, awkward_edges
from tests.support.layers import PYG_NAMES, assert_same_layer

FEATURES = 6
EDGES = awkward_edges()
SIMPLE_EDGES = EDGES[:, EDGES[0] != EDGES[1]].unique(dim=1)
NODE_IDS = torch.arange(NODES)
RING = torch.cat([torch.stack([NODE_IDS.roll(step), NODE_IDS]) for step in (1, -1)], dim=1)
ATTENTIVE = [nn.GAT, nn.GATv2, nn.GATE, nn.MLPGAT, nn.DotAttention, nn.LCAT]
every_layer = pytest.mark.parametrize("kind", [nn.GCN, nn.SAGE, *ATTENTIVE])


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(NODES, FEATURES, requires_grad=True)


def build(kind, **options):
    layer = kind(FEATURES, 4, heads=2, **options)
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return layer


def with_gradients(output, layer, x):
    return output.float(), *torch.autograd.grad(output.float().square().mean(), [x, *layer.parameters()])


@every_layer
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_gives_the_float32_results_to_its_own_precision(x, kind, dtype):
    layer = build(kind)
    expected = with_gradients(layer(x, EDGES), layer, x)
    with torch.autocast("cpu", dtype):
        output = layer(x, EDGES)
    largest = max(part.norm() for part in expected[1:])
    for found, exact in zip(with_gradients(output, layer, x), expected, strict=True):
        assert (found - exact).norm() <= 8 * torch.finfo(dtype).eps * max(exact.norm(), largest)


@every_layer
@pytest.mark.parametrize("concat", [True, False])
def test_the_output_may_be_changed_in_place(x, kind, concat):
    layer = build(kind, bias=False, concat=concat)
    expected = with_gradients(layer(x, EDGES).relu(), layer, x)
    torch.testing.assert_close(with_gradients(layer(x, EDGES).relu_(), layer, x), expected)


@every_layer
def test_reset_parameters_draws_a_new_layers_weights_in_place(kind):
    layer = build(kind, residual=True)
    before = list(layer.parameters())
    torch.manual_seed(3)
    layer.reset_parameters()
    torch.manual_seed(3)
    new = kind(FEATURES, 4, heads=2, residual=True)
    torch.testing.assert_close(layer.state_dict(), new.state_dict(), rtol=0, atol=0)
    assert all(now is then for now, then in zip(layer.parameters(), before, strict=True))


class Attention(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, edges):
        _, (self.edges, gamma) = self.layer(x, edges, return_attention_weights=True)
        return gamma


def test_coefficients_and_their_gradients_are_those_of_pytorch_geometric(x):
    ours, theirs = Attention(build(nn.GATv2, bias=False)), Attention(GATv2Conv(FEATURES, 4, 2, bias=False))
    names = {f"layer.{own}": f"layer.{it}" for own, it in PYG_NAMES["gatv2"].items()}
    assert_same_layer(ours, theirs, names, x, EDGES)
    assert torch.equal(ours.edges, theirs.edges)


@pytest.mark.parametrize("kind", ATTENTIVE)
def test_coefficients_carry_a_gradient(x, kind):
    layer, few = build(kind).double(), awkward_edges(nodes=9, edges=12)
    assert torch.autograd.gradcheck(lambda x: layer.coefficients(x, few).gamma, [x[:9].double()])


@every_layer
def test_a_batch_of_features_shares_one_graph(x, kind):
    layer, batch = build(kind), torch.stack([x, -x, x.flip(0)])
    apart = torch.stack([layer(member, EDGES) for member in batch])
    torch.testing.assert_close(with_gradients(layer(batch, EDGES), layer, x), with_gradients(apart, layer, x))
    gamma = layer.coefficients(batch, EDGES).gamma
    torch.testing.assert_close(gamma[1], layer.coefficients(-x, EDGES).gamma)


@pytest.mark.parametrize(
    ("kind", "twin", "names"),
    [
        (nn.SAGE, SAGEConv, PYG_NAMES["sage"]),
        (nn.GATv2, GATv2Conv, PYG_NAMES["gatv2"]),
        (
            nn.GAT,
            GATConv,
            PYG_NAMES["gat"] | {"linear.weight": "lin_src.weight", "target_linear.weight": "lin_dst.weight"},
        ),
    ],
)
@pytest.mark.parametrize("targets", [NODES // 2, NODES + 5])
def test_a_bipartite_graph(x, kind, twin, names, targets):
    pair = x, torch.randn(targets, 3, requires_grad=True)
    edges = torch.stack([EDGES[0], (EDGES[1] * 7) % targets])
    assert_same_layer(kind((FEATURES, 3), 4), twin((FEATURES, 3), 4), names, pair, edges)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.GCN(FEATURES, 4)((x, x), EDGES), "GCN cannot take bipartite input, because"),
        (lambda x: nn.LCAT(FEATURES, 4)((x, x), EDGES), "LCAT cannot take bipartite input, because"),
        (lambda x: nn.GAT(FEATURES, 4)((x, x[:3]), EDGES), "but there are 3 targets"),
        (lambda x: nn.GAT(FEATURES, 4)(x[0], EDGES), r"x must have shape \(nodes, features\)"),
        (lambda x: nn.GAT(FEATURES, 4)(x, EDGES, x[:, 0]), "takes no edge weights"),
        (lambda x: nn.GAT(-1, 4), "cannot infer it"),
    ],
)
def test_what_a_layer_cannot_take_is_named(x, call, message):
    with pytest.raises(ValueError, match=message):
        call(x)


@every_layer
def test_a_batch_of_graphs_gives_each_its_own_result(x, kind):
    layer = build(kind)
    graphs = [Data(x, EDGES), Data(x[:9], awkward_edges(nodes=9, edges=12)), Data(x[:2], EDGES[:, :0])]
    batch = Batch.from_data_list(graphs)
    apart = torch.cat([layer(graph.x, graph.edge_index) for graph in graphs])
    torch.testing.assert_close(layer(batch.x, batch.edge_index), apart)


@every_layer
def test_a_layer_compiles_into_one_graph(x, kind):
    torch.compiler.reset()
    layer = build(kind)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for edges in (EDGES, SIMPLE_EDGES):
        expected = with_gradients(layer(x, edges), layer, x)
        torch.testing.assert_close(with_gradients(compiled(x, edges), layer, x), expected)


def test_compiled_dropout_differs_from_call_to_call(x):
    torch.compiler.reset()
    compiled = torch.compile(build(nn.GAT, attention_dropout=0.5), fullgraph=True, backend="aot_eager")
    assert not torch.equal(compiled(x, EDGES), compiled(x, EDGES))


def stack(first, second):
    return Sequential("x, edge_index", [(it, "x, edge_index -> x") for it in (first, second)])


def explain(model, x, algorithm):
    task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, algorithm, "model", task, edge_mask_type="object")
    return explainer(x.detach(), RING, index=0).edge_mask


def test_the_attention_explainer_finds_what_it_finds_in_its_own_layers(x):
    ours = stack(nn.GATv2(FEATURES, 4, heads=2), nn.GCN(8, 3))
    theirs = stack(GATv2Conv(FEATURES, 4, 2), SAGEConv(8, 3))
    assert_same_layer(ours[0], theirs[0], PYG_NAMES["gatv2"], x, EDGES)
    expected = explain(theirs.float(), x, AttentionExplainer())
    assert 0 < expected.count_nonzero() < len(expected)
    for model in (ours, copy.deepcopy(ours), stack(*pickle.loads(pickle.dumps([ours[0], ours[1]])))):
        torch.testing.assert_close(explain(model, x, AttentionExplainer()), expected)


def test_an_explainer_that_masks_edges_is_refused(x):
    with pytest.raises(NotImplementedError, match="cannot mask edges"):
        explain(stack(nn.GAT(FEATURES, 4), GATConv(4, 3)), x, GNNExplainer(epochs=1))


def test_the_layers_do_not_import_pytorch_geometric():
    code = (
        "import sys, gatcore.nn as nn; [*nn.GAT(2, 2).modules()]; sys.exit('torch_geometric' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
