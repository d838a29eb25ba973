"""Every way to differentiate a layer agrees with the reference back end on dense float64 features."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from scipy import sparse
from torch import func
from torch.autograd import forward_ad, functional
from torch.utils.checkpoint import checkpoint

from gatcore import nn
from gatcore.kernels.reference import operator as reference
from tests.gatcore.kernels.operator_suite import awkward_edges

NODES, FEATURES = 9, 3
# No node is isolated: there, third derivatives cancel so badly that even the reference needs float64.
EDGES = awkward_edges(NODES + 3, 12)


def test_the_hessian_of_a_small_layer():
    torch.manual_seed(0)
    layer, x, edges = nn.GATv2(2, 2), torch.randn(3, 2), torch.tensor([[0, 1, 2], [1, 2, 0]])
    hessian = functional.hessian(lambda x: layer(x, edges).square().sum(), x)
    assert hessian.norm().item() == pytest.approx(4.641, abs=5e-4)


def loss_of(f):
    return lambda w: f(w).square().sum()


def penalty_gradient(f, w, order=2):
    value = loss_of(f)(w.requires_grad_())
    for _ in range(order):
        (gradient,) = torch.autograd.grad(value, w, create_graph=True)
        value = gradient.square().sum()
    return gradient


def forward_mode(f, w):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(w, w.cos()))).tangent


def tangent_in_the_backward_pass_only(f, w):
    output = f(w.requires_grad_())
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(output.detach(), output.detach().cos())
        return forward_ad.unpack_dual(torch.autograd.grad(output, w, dual)[0]).tangent


def vmap_over_autograd(f, w):
    output = f(w.requires_grad_())
    gradients = torch.stack([output, output.cos()]).detach()
    return func.vmap(lambda gradient: torch.autograd.grad(output, w, gradient)[0])(gradients)


def backward_after_a_transform(f, w):
    func.grad(loss_of(f))(w)
    return torch.autograd.grad(loss_of(f)(w.requires_grad_()), w)[0]


WAYS = {
    "hessian": lambda f, w: functional.hessian(loss_of(f), w),
    "vectorised hessian": lambda f, w: functional.hessian(loss_of(f), w, vectorize=True),
    "vectorised jacobian": lambda f, w: functional.jacobian(f, w, vectorize=True),
    "jvp by two backward passes": lambda f, w: functional.jvp(f, w, w.cos())[1],
    "gradient penalty": penalty_gradient,
    "third derivative": lambda f, w: penalty_gradient(f, w, order=3),
    "checkpoint": lambda f, w: penalty_gradient(lambda w: checkpoint(f, w, use_reentrant=False), w),
    "forward mode": forward_mode,
    "tangent in the backward pass only": tangent_in_the_backward_pass_only,
    "func.jacrev": lambda f, w: func.jacrev(f)(w),
    "func.jacfwd": lambda f, w: func.jacfwd(f)(w),
    "func.hessian": lambda f, w: func.hessian(loss_of(f))(w),
    "func.vmap": lambda f, w: func.vmap(f)(torch.stack([w, -w])),
    "vmap over autograd": vmap_over_autograd,
    "backward after a transform": backward_after_a_transform,
}
LAYERS = {
    # Here u, v and the values are one tensor.
    "shared gatv2": lambda: nn.GATv2(FEATURES, 2, heads=2, share_weights=True, attention_dropout=0.4),
    "dot": lambda: nn.DotAttention(FEATURES, 2),
    "gcn": lambda: nn.GCN(FEATURES, 2),
    "lcat": lambda: nn.LCAT(FEATURES, 2),
}


def assert_close(found, expected):
    scale = expected.abs().max().item()
    assert scale > 0
    torch.testing.assert_close(found.double(), expected.double(), rtol=0, atol=1e-4 * scale)


@pytest.mark.parametrize("stored", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("way", WAYS)
def test_derivatives_in_a_projections_weight(way, kind, stored, monkeypatch):
    monkeypatch.setattr("gatcore.nn.features.draw_seed", lambda: 5)
    torch.manual_seed(0)
    layer, x = LAYERS[kind](), torch.randn(NODES, FEATURES).relu()
    exact = deepcopy(layer).double()
    exact.backend = "reference"

    def derivative(layer, x):
        name, weight = next(it for it in layer.named_parameters() if it[0].endswith(".weight"))
        inputs = x, EDGES.clone()
        return WAYS[way](lambda w: func.functional_call(layer, {name: w}, inputs), weight.detach().clone())

    features = nn.SparseFeatures.from_scipy(sparse.csr_array(x.numpy())) if stored else x
    assert_close(derivative(layer, features), derivative(exact, x.double()))


def test_sparse_features_that_ask_for_a_gradient_get_it():
    torch.manual_seed(0)
    layer, x, edges = (
        nn.GAT(FEATURES, 2, residual=True),
        torch.randn(NODES, FEATURES).relu(),
        EDGES,
    )
    stored = nn.SparseFeatures.from_scipy(sparse.csr_array(x.numpy()))
    found = functional.jacobian(lambda values: layer(replace(stored, values=values), edges), stored.values)
    assert_close(found, functional.jacobian(lambda x: layer(x, edges), x)[..., x != 0])


def test_first_derivatives_stay_with_the_fused_kernels(monkeypatch):
    monkeypatch.delattr(reference, "attend")
    monkeypatch.delattr("gatcore.nn.features._multiply_differentiably")
    layer, x = nn.GAT(FEATURES, 2), nn.SparseFeatures.from_scipy(sparse.eye_array(NODES, FEATURES))
    layer(x, EDGES).sum().backward()
    assert layer.linear.weight.grad.any()
