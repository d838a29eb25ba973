import io

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, SAGEConv

from gatcore import nn
from gatcore.nn.features import drop_features
from gatcore.nn.layers import layer_names
from tests.gatcore.kernels.operator_suite import NODES, awkward_edges
from tests.support.layers import PYG_NAMES, assert_same_layer

FEATURES = 6
EDGES = awkward_edges()
SIMPLE_EDGES = EDGES[:, EDGES[0] != EDGES[1]].unique(dim=1)


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(NODES, FEATURES, requires_grad=True)


OPTIONS = [
    {"heads": 8},
    {"heads": 3, "concat": False, "residual": True},
    {"heads": 1, "bias": False, "self_loops": False},
]


def their_options(options):
    return {name.replace("self_loops", "add_self_loops"): value for name, value in options.items()}


def perturb(layer, gain):
    """Moves the biases off zero, and scales the scores: a gain of 100 puts them past exp's overflow."""
    for name, parameter in layer.named_parameters():
        parameter.data = (parameter.data + 0.1 * torch.randn_like(parameter)) * (
            gain if name[0] == "a" else 1
        )
    return layer


@pytest.mark.parametrize("gain", [1, 100])
@pytest.mark.parametrize("options", OPTIONS)
def test_gat_matches_pytorch_geometric(x, options, gain):
    ours = perturb(nn.GAT(FEATURES, 8, **options), gain)
    assert_same_layer(ours, GATConv(FEATURES, 8, **their_options(options)), PYG_NAMES["gat"], x, EDGES)


@pytest.mark.parametrize("gain", [1, 100])
@pytest.mark.parametrize("options", [*OPTIONS, {"heads": 2, "share_weights": True}])
def test_gatv2_matches_pytorch_geometric(x, options, gain):
    ours = perturb(nn.GATv2(FEATURES, 8, **options), gain)
    assert_same_layer(ours, GATv2Conv(FEATURES, 8, **their_options(options)), PYG_NAMES["gatv2"], x, EDGES)


def test_gcn_matches_pytorch_geometric(x):
    assert_same_layer(nn.GCN(FEATURES, 5), GCNConv(FEATURES, 5), PYG_NAMES["gcn"], x, EDGES)


def test_sage_matches_pytorch_geometric(x):
    assert_same_layer(perturb(nn.SAGE(FEATURES, 5), 1), SAGEConv(FEATURES, 5), PYG_NAMES["sage"], x, EDGES)


def test_separate_self_is_a_residual_without_loops(x):
    theirs = GATConv(FEATURES, 4, heads=2, add_self_loops=False, residual=True)
    ours = nn.GAT(FEATURES, 4, heads=2, separate_self=True)
    assert_same_layer(ours, theirs, PYG_NAMES["gat"] | {"own.weight": "res.weight"}, x, EDGES)


def test_separate_self_leaves_out_the_loops_of_a_prepared_graph(x):
    layer, graph = (
        nn.GAT(FEATURES, 4, separate_self=True),
        nn.Neighbourhoods.from_edge_index(SIMPLE_EDGES, NODES),
    )
    assert torch.equal(layer(x, graph), layer(x, SIMPLE_EDGES))
    sources, targets, gamma = layer.coefficients(x, graph)
    assert torch.equal(gamma[sources != targets], layer.coefficients(x, SIMPLE_EDGES).gamma)
    assert gamma[sources == targets].tolist() == [[0]] * NODES


def adjacency():
    matrix = torch.zeros(NODES, NODES)
    matrix[SIMPLE_EDGES[1], SIMPLE_EDGES[0]] = 1
    return matrix


def assert_attends_by(layer, x, psi, messages):
    """`psi` is one head's score for every target and source."""
    gamma = psi.masked_fill(adjacency() + torch.eye(NODES) == 0, -torch.inf).softmax(1)
    torch.testing.assert_close(layer(x, SIMPLE_EDGES), gamma @ messages)
    sources, targets, found = layer.coefficients(x, SIMPLE_EDGES)
    torch.testing.assert_close(found[:, 0], gamma[targets, sources])


def test_mlp_gat_scores_with_a_perceptron(x):
    layer = nn.MLPGAT(FEATURES, 3, score_width=5)
    torch.nn.init.normal_(layer.b)
    h = layer.linear(x)
    hidden = (h @ layer.s_target[0].T)[:, None] + h @ layer.s_source[0].T + layer.b
    assert_attends_by(layer, x, leaky_relu(hidden, 0.2) @ layer.r[0], h)


def test_dot_attention_scales_by_the_root_of_its_width(x):
    layer = nn.DotAttention(FEATURES, 4)
    assert_attends_by(layer, x, layer.query(x) @ layer.key(x).T / 2, layer.value(x))


@pytest.mark.parametrize("base", ["gat", "gatv2"])
def test_lcat_scores_smoothed_features_and_sends_plain_ones(x, base):
    layer = nn.LCAT(FEATURES, 4, base=base)
    layer.lambda_logits.data = torch.tensor([0.8, 0.3]).logit() / 10
    smooth = (x + 0.3 * adjacency() @ x) / (1 + 0.3 * adjacency().sum(1, keepdim=True))
    (u, v, r), _ = layer.base.project(smooth, None)
    psi = 0.8 * leaky_relu(u + v[:, 0], 0.2) @ r[0]
    assert_attends_by(layer, x, psi, layer.base.project(x, None)[1][:, 0])


def test_the_mean_gcn_is_uniform_attention(x):
    layer = nn.GCN(FEATURES, 4, normalization="mean")
    assert_attends_by(layer, x, torch.zeros(NODES, NODES), layer.linear(x))


def test_gate_starts_uniform_and_scores_its_loops_apart(x):
    layer = nn.GATE(FEATURES, 4)
    assert_attends_by(layer, x, torch.zeros(NODES, NODES), layer.source(x))
    for vector in (layer.a, layer.a_self):
        torch.nn.init.normal_(vector)
    hidden = (layer.target(x)[:, None] + layer.source(x)).relu()
    psi = torch.where(torch.eye(NODES) == 1, hidden @ layer.a_self[0], hidden @ layer.a[0])
    assert_attends_by(layer, x, psi, layer.source(x))


@pytest.mark.parametrize("kind", [nn.GAT, nn.GATv2, nn.GATE, nn.MLPGAT, nn.DotAttention, nn.LCAT])
def test_uniform_is_the_same_layer_with_every_score_zero(x, kind):
    def build(uniform):
        torch.manual_seed(1)
        return perturb(kind(FEATURES, 4, bias=False, uniform=uniform), 1)

    layer, attentive = build(True), build(False)
    torch.testing.assert_close(layer.state_dict(), attentive.state_dict(), rtol=0, atol=0)
    _, messages = attentive.project(x, nn.Neighbourhoods.from_edge_index(SIMPLE_EDGES, NODES))
    assert_attends_by(layer, x, torch.zeros(NODES, NODES), messages[:, 0])


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layer", layer_names())
def test_sparse_features_give_the_dense_results(x, layer):
    dense = x.detach() * (x > 0.8)
    network = nn.Network(layer, FEATURES, 3, heads=2)

    def results(features):
        logits = network(features, EDGES)
        return logits, *torch.autograd.grad(logits.square().mean(), list(network.parameters()))

    indexed = nn.SparseFeatures.from_scipy(sparse.csr_array(dense.numpy()))
    for features in (indexed, dense.to_sparse(), dense.to_sparse_csr()):
        torch.testing.assert_close(results(features), results(dense))


@pytest.mark.parametrize("layout", [torch.Tensor.clone, torch.Tensor.to_sparse])
def test_feature_dropout_keeps_the_mean(layout):
    torch.manual_seed(0)
    dropped = drop_features(layout(torch.ones(501, 199)), 0.6).to_dense()
    assert dropped.unique().tolist() == [0, 2.5]
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_dropout_follows_the_seed_and_stops_in_evaluation(x):
    layer = nn.GAT(FEATURES, 4, attention_dropout=0.5)

    def output(seed):
        torch.manual_seed(seed)
        return layer(x, EDGES)

    assert torch.equal(output(1), output(1))
    assert not torch.equal(output(1), output(2))
    layer.eval()
    assert torch.equal(output(1), output(2))


def test_a_layer_in_float64_has_second_derivatives():
    layer, x = nn.GATv2(2, 2).double(), torch.randn(9, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: layer(x, awkward_edges(nodes=9, edges=12)), [x])


@pytest.mark.parametrize("layer", layer_names())
def test_packed_weights_load_back(x, layer):
    network = nn.Network(layer, FEATURES, 3, depth=3, heads=2, dropout=0.5, embedding=5).eval()
    assert torch.equal(nn.load_network(nn.pack_network(network))(x, EDGES), network(x, EDGES))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": np.zeros(3)}, "holds no trained network"),
        ({"network.json": np.array('{"format": 2}')}, "upgrade gatlab"),
        ({"network.json": np.array({}, dtype=object)}, "allow_pickle=False"),
    ],
)
def test_other_archives_are_refused(arrays, message):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    with pytest.raises(ValueError, match=message):
        nn.load_network(buffer.getvalue())
