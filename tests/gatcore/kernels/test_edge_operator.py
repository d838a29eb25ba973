"""The operator's forms that read the edges' features or weights."""

from types import SimpleNamespace

import pytest
import torch

from gatcore.kernels.checks.trained import check_edge_operator
from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Dropout, scores_from
from gatcore.kernels.operator import FUSED, FUSED_WITH_EDGES, attend
from gatcore.selfcheck import load_checked
from tests.gatcore.kernels.operator_suite import (
    NODES,
    EdgeOperatorSuite,
    awkward_edges,
    output_and_gradients,
    random_tensors,
    with_edge_parts,
)

both_forms = pytest.mark.parametrize("form", ["edge", "weighted"])


class TestNumba(EdgeOperatorSuite):
    backend = "cpu"


@both_forms
def test_threads_change_no_bit(form):
    edges = awkward_edges(500, 4000)
    tensors, before, results = (
        with_edge_parts(form, 2, 8, 8, edges=edges, nodes=500),
        torch.get_num_threads(),
        [],
    )
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(output_and_gradients(tensors, "cpu", edges=edges, dropout=Dropout(0.5, seed=1)))
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


@both_forms
def test_constant_edges_leave_the_other_gradients_as_they_are(form):
    *leaves, gradient = tensors = with_edge_parts(form, 2, 4, 4)
    others = [leaf.requires_grad_() for leaf in leaves if leaf is not leaves[3]]
    output = attend(
        Neighbourhoods.from_edge_index(awkward_edges(), NODES), scores_from(*leaves[:-1]), leaves[-1]
    )
    found = [it.double() for it in torch.autograd.grad(output, others, gradient)]
    _, *expected = output_and_gradients([it.detach() for it in tensors], "cpu")
    torch.testing.assert_close(found, expected[:3] + expected[4:], rtol=0, atol=0)


def test_only_those_who_use_edge_features_load_their_kernels(monkeypatch):
    loaded = []
    monkeypatch.setattr(
        "gatcore.kernels.operator.load_checked",
        lambda *given: loaded.append(given[0]) or load_checked(*given),
    )
    for tensors in (random_tensors("gated", 2, 4, 4), with_edge_parts("weighted", 2, 4, 4)):
        output_and_gradients(tensors, "cpu")
    assert loaded == [FUSED["cpu"], FUSED_WITH_EDGES["cpu"]]


@pytest.mark.parametrize("part", ["features", "edge_map", "weights"])
def test_the_self_check_notices_a_wrong_gradient(part):
    right = load_checked(FUSED_WITH_EDGES["cpu"], "cpu")

    def backward(*arguments):
        scores, values = right.backward(*arguments)
        return [1.01 * it if name == part else it for name, it in scores._asdict().items()], values

    fault = check_edge_operator(SimpleNamespace(forward=right.forward, backward=backward), "cpu")
    assert fault.startswith(f"gradient of {part}")


@both_forms
def test_a_row_too_few_is_refused(form):
    u, v, r, of_edges, *others, values, _ = with_edge_parts(form, 2, 4, 4)
    graph = Neighbourhoods.from_edge_index(awkward_edges(), NODES)
    with pytest.raises(ValueError, match=f"do not fit 70 nodes and {len(of_edges)} edges"):
        attend(graph, scores_from(u, v, r, of_edges[1:], *others), values)
