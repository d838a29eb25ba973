import pytest
import torch

from gatcore.kernels.neighbourhoods import Neighbourhoods, prepare
from gatcore.kernels.operands import Dropout, Scores, scores_from
from gatcore.kernels.operator import attend
from gatcore.kernels.reference import operator as reference
from tests.gatcore.kernels.operator_suite import (
    NODES,
    OperatorSuite,
    awkward_edges,
    output_and_gradients,
    random_tensors,
)


class TestNumba(OperatorSuite):
    backend = "cpu"

    @pytest.mark.parametrize("width", [1, 3])
    def test_more_heads_than_lanes(self, form, width):
        self.assert_matches_reference(random_tensors(form, 19, width, 2), dropout=Dropout(0.5, seed=9))


@pytest.mark.parametrize("form", ["additive", "dot", "gated"])
@pytest.mark.parametrize("rate", [0, 0.4])
def test_the_reference_passes_gradcheck(form, rate):
    graph = Neighbourhoods.from_edge_index(awkward_edges(nodes=9, edges=12), 9)
    *tensors, _ = random_tensors(form, 2, 3, 2, nodes=9)
    tensors = [t if t is None else t.double().requires_grad_() for t in tensors]

    def function(*tensors):
        return reference.attend(graph, scores_from(*tensors[:-1]), tensors[-1], Dropout(rate, seed=3))

    assert torch.autograd.gradcheck(function, tensors)


def test_threads_change_no_bit():
    tensors, edges = random_tensors("additive", 2, 8, 8, nodes=500), awkward_edges(500, 4000)
    before, results = torch.get_num_threads(), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(output_and_gradients(tensors, "cpu", edges=edges, dropout=Dropout(0.5, seed=1)))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_nothing_saved_for_backward_grows_with_the_edges():
    u, v, r, values, _ = (t.requires_grad_() for t in random_tensors("additive", 2, 8, 8))
    graph = Neighbourhoods.from_edge_index(awkward_edges(edges=5000), NODES)
    saved = attend(graph, Scores(u, v, r), values).grad_fn.saved_tensors
    assert max(tensor.numel() for tensor in saved) == values.numel()


def test_dropout_is_fair_and_independent_across_heads_directions_and_seeds():
    sources, targets = torch.combinations(torch.arange(400)).T
    masks = torch.cat(
        [
            reference.kept(Dropout(0.6, seed=0), sources, targets, heads=3),
            reference.kept(Dropout(0.6, seed=0), targets, sources, heads=1),
            reference.kept(Dropout(0.6, seed=1), sources, targets, heads=1),
        ],
        dim=1,
    ).double()
    four_errors = 4 / len(masks) ** 0.5
    assert (masks.mean(0) - 0.4).abs().max() < four_errors / 2
    assert (masks.T.corrcoef() - torch.eye(5)).abs().max() < four_errors


def test_an_edge_index_is_sorted_once_until_it_changes():
    edges = torch.tensor([[0, 1], [1, 2]])
    assert prepare(edges, 3, True) is prepare(edges, 3, True)
    edges.numpy()[1, 0] = 2
    assert prepare(edges, 3, True).sizes.tolist() == [1, 1, 3]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (torch.tensor([[0], [3]]), "names node 3, but there are 3 nodes"),
        (torch.tensor([[-1], [0]]), "names node -1"),
        (torch.zeros(2, 1), "must hold integers"),
        (torch.zeros(3, 2, dtype=torch.int64), r"shape \(2, edges\)"),
    ],
)
def test_a_bad_edge_index_is_refused(edges, message):
    with pytest.raises(ValueError, match=message):
        prepare(edges, 3, True)


def test_tensors_that_do_not_fit_the_graph_are_refused():
    u, v, r, values, _ = random_tensors("additive", 2, 4, 4)
    with pytest.raises(ValueError, match="do not fit 80 nodes"):
        attend(Neighbourhoods.from_edge_index(awkward_edges(), 80), Scores(u, v, r), values)
