"""The passes that are written out by hand, against autograd on torch's modules and the reference."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy import sparse

from gatcore.nn import Neighbourhoods, Network, SparseFeatures
from gatcore.nn.block_end import end_block
from gatcore.nn.layers import layer_names
from gatcore.training.batches import Batch, Targets, WholeGraph
from gatcore.training.models import MODELS
from gatcore.training.passes import AutogradPasses
from gatcore.training.residual_passes import ResidualPasses, suits

NODES, FEATURES, CLASSES = 150, 7, 3


def build(layer, backend="cpu", **options):
    torch.manual_seed(0)
    options = {"depth": 3, "width": 5, "dropout": 0.3, "block": "residual", **options}
    network = Network(layer, FEATURES, CLASSES, **options)
    for weights in network.parameters():
        weights.detach().add_(0.2 * torch.randn_like(weights))
    return on_backend(network, backend)


def on_backend(network, backend):
    for module in network.modules():
        module.backend = backend
    return network


def sample(network, is_sparse=False):
    """Directed, with a hub and with nodes that have no neighbour."""
    generator = torch.Generator().manual_seed(1)
    edges = torch.randint(NODES - 5, (2, 4 * NODES), generator=generator)
    edges[1, :60] = 0
    graph = Neighbourhoods.from_edge_index(edges, NODES, getattr(network.layers[0], "self_loops", False))
    x = torch.randn(NODES, FEATURES, generator=generator).relu()
    targets = Targets(torch.arange(0, NODES, 2), torch.randint(CLASSES, (NODES // 2,), generator=generator))
    return Batch(SparseFeatures.from_scipy(sparse.csr_array(x.numpy())) if is_sparse else x, graph, targets)


def whole(batch):
    return WholeGraph(batch.x, batch.graph, batch.targets, batch.targets)


def descend(network, passes, batch):
    """Logits and gradients over three steps, of which the last follows no evaluation."""
    torch.manual_seed(2)
    found = {}
    for step in range(3):
        if step < 2:
            found[f"logits {step}"] = passes.logits().clone()
        passes.differentiate(batch)
        for name, weights in network.named_parameters():
            found[f"{name} {step}"] = weights.grad
            if weights.grad is not None:
                weights.detach().sub_(0.05 * weights.grad)
            weights.grad = None
    return found | dict(network.named_buffers())


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        ("mlp", {"norm": "batch"}),
        ("gcn", {"norm": "layer", "width": 16}),
        ("gcn", {"normalization": "mean", "bias": False, "depth": 1}),
        ("sage", {"norm": "batch", "width": 37}),
        ("gat", {"norm": "batch", "heads": 3}),
        ("gat", {"norm": "layer", "heads": 2, "uniform": True, "self_loops": False}),
        ("gat", {"heads": 2, "width": 1, "attention_dropout": 0.4, "separate_self": True}),
        ("gatv2", {"norm": "batch", "heads": 2, "width": 19}),
        ("gatv2", {"norm": "layer", "heads": 3, "share_weights": True, "attention_dropout": 0.4}),
        ("gatv2", {"heads": 3, "width": 1, "share_weights": True, "dropout": 0.0, "depth": 2}),
        ("dot", {"norm": "layer", "heads": 4, "self_loops": False}),
    ],
)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_logits_gradients_and_running_statistics_match_the_reference(layer, options, is_sparse):
    network = build(layer, **options)
    batch, class_weights = sample(network, is_sparse), torch.tensor([1.0, 0.2, 3.0]) if is_sparse else None
    assert suits(network)
    twins = [on_backend(deepcopy(network), backend) for backend in ("reference", "cpu")]
    expected, composed = (descend(it, AutogradPasses(it, whole(batch), class_weights), batch) for it in twins)
    by_hand = descend(network, ResidualPasses(network, whole(batch), class_weights), batch)
    for found in (composed, by_hand):
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=2e-5)


def test_weights_that_change_after_an_evaluation_are_the_ones_that_the_step_uses():
    network, gradients = build("gatv2", heads=2), []
    batch = sample(network)
    for evaluates in (True, False):
        twin = deepcopy(network)
        passes = ResidualPasses(twin, whole(batch), None)
        if evaluates:
            passes.logits()
        twin.load_state_dict({name: 2 * weights for name, weights in twin.state_dict().items()})
        torch.manual_seed(0)
        passes.differentiate(batch)
        gradients.append([weights.grad for weights in twin.parameters()])
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize(
    "network",
    [
        {"layer": "gate"},
        {"layer": "lcat"},
        {"layer": "gat", "block": "plain"},
        {"layer": "gat", "embedding": 4},
        {"layer": "gat", "backend": "reference"},
        {"layer": "mine", "layer_class": lambda *sizes: torch.nn.Linear(*sizes)},
    ],
)
def test_other_networks_are_left_to_autograd(network):
    assert not suits(build(**network))


@pytest.mark.parametrize("layer", layer_names())
def test_the_estimates_know_which_layers_are_passed_by_hand(layer):
    assert MODELS[layer].has_linear_form == suits(build(layer))


@pytest.mark.parametrize("norm", ["none", "layer", "batch"])
def test_the_fused_end_of_a_block_has_second_derivatives(norm):
    found = []
    for backend in ("cpu", "reference"):
        network = build("mlp", backend, norm=norm)
        x = sample(network).x.requires_grad_()
        (slope,) = torch.autograd.grad(network(x, None).square().mean(), x, create_graph=True)
        found.append(torch.autograd.grad(slope.square().sum(), list(network.parameters())))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-6)


def test_dropout_keeps_its_share_of_every_row_and_column_independently():
    torch.manual_seed(0)
    first, second = (end_block(torch.ones(2000, 200), torch.nn.Identity(), 0.2, True).numpy() for _ in "ab")
    assert set(np.unique(first)) == {0, 1.25}
    for axis, size in enumerate(first.shape):
        assert (first > 0).mean(axis).std() == pytest.approx(0.4 / size**0.5, rel=0.2)
    assert first.mean() == pytest.approx(1, abs=0.004)
    for a, b in (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1]):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.008


def test_a_variance_that_is_small_beside_the_mean_is_not_lost():
    x = 1000 + torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.BatchNorm1d(3).double()(x.double()).relu()
    torch.testing.assert_close(
        end_block(x, torch.nn.BatchNorm1d(3), 0, True).double(), expected, rtol=0, atol=1e-3
    )
