"""Layers and networks with edge features or weights, against PyTorch Geometric's."""

import pytest
import torch
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv

from gatcore import nn
from tests.gatcore.kernels.operator_suite import NODES, awkward_edges
from tests.support.layers import PYG_NAMES, assert_same_layer

FEATURES, COLUMNS = 6, 3
EDGES = awkward_edges()
PROPER = EDGES[:, EDGES[0] != EDGES[1]]
TWINS = {"gat": (nn.GAT, GATConv), "gatv2": (nn.GATv2, GATv2Conv)}
both_kinds = pytest.mark.parametrize("kind", TWINS)
BUILDERS = {
    "gat": lambda **options: nn.GAT(FEATURES, 4, heads=2, edge_dim=1, **options),
    "gatv2": lambda **options: nn.GATv2(FEATURES, 4, heads=2, edge_dim=1, **options),
    "gcn": lambda **options: nn.GCN(FEATURES, 4, **options),
}
all_kinds = pytest.mark.parametrize("kind", BUILDERS)


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(NODES, FEATURES, requires_grad=True)


def features(edges=EDGES):
    return torch.randn(edges.shape[1], COLUMNS, requires_grad=True)


def weights(edges=EDGES):
    return (0.1 + torch.rand(edges.shape[1])).requires_grad_()


def with_gradients(output, *inputs):
    return output, *torch.autograd.grad(output.square().sum(), inputs)


@both_kinds
@pytest.mark.parametrize(
    "options",
    [
        {"heads": 8},
        {"heads": 3, "concat": False, "residual": True, "fill_value": 0.5},
        {"bias": False, "self_loops": False},
        *({"fill_value": it} for it in ("add", "min", "max", "mul", torch.tensor([1.0, -2.0, 0.0]))),
    ],
    ids=str,
)
def test_attention_matches_pytorch_geometric(x, kind, options):
    ours, theirs = TWINS[kind]
    their_options = {name.replace("self_loops", "add_self_loops"): it for name, it in options.items()}
    layers = (
        ours(FEATURES, 8, edge_dim=COLUMNS, **options),
        theirs(FEATURES, 8, edge_dim=COLUMNS, **their_options),
    )
    assert_same_layer(*layers, PYG_NAMES[kind], x, EDGES, features())


@both_kinds
def test_separate_self_is_a_residual_without_loops(x, kind):
    ours, theirs = TWINS[kind]
    layers = (
        ours(FEATURES, 4, edge_dim=1, separate_self=True),
        theirs(FEATURES, 4, edge_dim=1, add_self_loops=False, residual=True),
    )
    assert_same_layer(*layers, PYG_NAMES[kind] | {"own.weight": "res.weight"}, x, EDGES, weights())


@both_kinds
@pytest.mark.parametrize("targets", [NODES // 2, NODES + 5])
def test_a_bipartite_graph(x, kind, targets):
    pair = x, torch.randn(targets, 3, requires_grad=True)
    # PyTorch Geometric cannot fill the loops if an edge leads to a target that has none.
    edges = torch.stack([EDGES[0], (EDGES[1] * 3) % min(targets, NODES)])
    names = PYG_NAMES[kind] | {"linear.weight": "lin_src.weight", "target_linear.weight": "lin_dst.weight"}
    layers = (it((FEATURES, 3), 4, edge_dim=COLUMNS) for it in TWINS[kind])
    assert_same_layer(*layers, names, pair, edges, features())


class Attention(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, edges, edge_attr):
        _, (self.edges, gamma) = self.layer(x, edges, edge_attr, return_attention_weights=True)
        return gamma


@both_kinds
def test_each_copy_of_a_repeated_edge_has_its_own_coefficient(x, kind):
    ours, theirs = (Attention(it(FEATURES, 4, heads=2, bias=False, edge_dim=COLUMNS)) for it in TWINS[kind])
    names = {f"layer.{own}": f"layer.{it}" for own, it in PYG_NAMES[kind].items()}
    assert_same_layer(ours, theirs, names, x, EDGES, features())
    assert torch.equal(ours.edges, theirs.edges)


def test_gcn_matches_pytorch_geometric_even_at_weights_of_zero(x):
    edges = torch.cat([PROPER, torch.tensor([[4], [4]])], dim=1)
    some_zero = (weights(edges) * (edges[1] != 1) * (edges[0] % 5 > 0)).detach().requires_grad_()
    assert_same_layer(nn.GCN(FEATURES, 5), GCNConv(FEATURES, 5), PYG_NAMES["gcn"], x, edges, some_zero)


def test_without_loops_a_node_whose_weights_are_all_zero_neither_gets_nor_sends(x):
    ours, theirs = nn.GCN(FEATURES, 5, self_loops=False), GCNConv(FEATURES, 5, add_self_loops=False)
    assert_same_layer(ours, theirs, PYG_NAMES["gcn"], x, EDGES, weights())
    # Here PyTorch Geometric's gradient for the weights is not a number.
    zeroed = (weights() * (EDGES[1] != 1)).detach()
    assert_same_layer(ours, theirs, PYG_NAMES["gcn"], x, EDGES, zeroed)
    assert with_gradients(ours(x, EDGES, zeroed.requires_grad_()), zeroed)[1].isfinite().all()


def test_the_mean_gcn_takes_the_weighted_mean(x):
    layer, given = nn.GCN(FEATURES, 4, normalization="mean"), weights(PROPER)
    matrix = torch.eye(NODES).index_put((PROPER[1], PROPER[0]), given, accumulate=True)
    expected = matrix / matrix.sum(1, keepdim=True) @ layer.linear(x)
    torch.testing.assert_close(
        *(with_gradients(it, x, given) for it in (layer(x, PROPER, given), expected)), rtol=1e-4, atol=1e-4
    )


@all_kinds
def test_the_coefficients_are_those_that_make_the_output(x, kind):
    layer, given = BUILDERS[kind](), weights()
    sources, targets, gamma = layer.coefficients(x, EDGES, given)
    messages = layer.by_head((layer.source if kind == "gatv2" else layer.linear)(x))
    expected = torch.zeros_like(messages).index_add(0, targets, gamma[:, :, None] * messages[sources])
    torch.testing.assert_close(layer(x, EDGES, given), expected.flatten(1))


@all_kinds
@pytest.mark.parametrize("options", [{}, {"self_loops": False}, {"separate_self": True}], ids=str)
def test_a_prepared_graph_takes_the_rows_in_the_order_of_its_edge_index(x, kind, options):
    layer, given = BUILDERS[kind](**options), weights(PROPER)
    graph = nn.Neighbourhoods.from_edge_index(PROPER, NODES, options.get("self_loops", True))
    assert torch.equal(layer(x, graph, given), layer(x, PROPER, given))


@all_kinds
def test_a_batch_of_features_shares_the_edges(x, kind):
    layer, given, batch = BUILDERS[kind](), weights(), torch.stack([x, -x])
    outputs = layer(batch, EDGES, given), torch.stack([layer(member, EDGES, given) for member in batch])
    torch.testing.assert_close(*(with_gradients(it, x, given) for it in outputs), rtol=1e-4, atol=1e-4)


@both_kinds
def test_uniform_ignores_the_features(x, kind):
    layer = BUILDERS[kind](uniform=True)
    assert torch.equal(layer(x, EDGES, weights()), layer(x, EDGES))


@pytest.mark.parametrize("kind", ["gat", "gcn"])
def test_a_layer_compiles_into_one_graph(x, kind):
    torch.compiler.reset()
    layer, given = BUILDERS[kind](), weights()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(
        *(with_gradients(it(x, EDGES, given), x, given, *layer.parameters()) for it in (compiled, layer))
    )


@pytest.mark.parametrize("kind", ["gat", "gcn"])
def test_second_derivatives_agree_with_float64(x, kind):
    layer, given = BUILDERS[kind](), weights()

    def penalty_gradient(x, given):
        (first,) = torch.autograd.grad(layer(x, EDGES, given).square().sum(), given, create_graph=True)
        return torch.autograd.grad(first.square().sum(), given)[0].float()

    found = penalty_gradient(x, given)
    layer.double()
    expected = penalty_gradient(x.double(), given.double())
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4 * expected.abs().max().item())


def test_no_tensor_has_a_number_for_each_edge_head_and_channel(x):
    edges, layer = awkward_edges(edges=5000), nn.GATv2(FEATURES, 16, heads=4, edge_dim=COLUMNS)
    with torch.profiler.profile(profile_memory=True) as profile:
        layer(x, edges, features(edges)).sum().backward()
    assert 0 < max(it.cpu_memory_usage for it in profile.events()) < 4 * 5000 * 4 * 16 / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nn.GATv2(FEATURES, 4)(x, EDGES, weights()), "unless it has an edge_dim"),
        (lambda x: nn.GATE(FEATURES, 4)(x, EDGES, weights()), "GATE takes no edge weights or edge features"),
        (lambda x: nn.GATE(FEATURES, 4, edge_dim=1), "GATE takes no edge features"),
        (lambda x: nn.Network("dot", FEATURES, 2, edge_dim=1), "edge_dim"),
        (lambda x: nn.GCN(FEATURES, 4)(x, EDGES, features()), r"must have shape \(edges, 1\)"),
        (lambda x: nn.GCN(FEATURES, 4)(x, EDGES, weights(PROPER)), "rows, but edge_index has"),
        (lambda x: nn.GAT(FEATURES, 4, edge_dim=1, fill_value="median"), "unknown fill_value"),
        (lambda x: nn.Network("gcn", FEATURES, 2, edge_dim=1)(x, EDGES), "needs edge_attr"),
    ],
)
def test_what_cannot_be_taken_is_named(x, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(x)
