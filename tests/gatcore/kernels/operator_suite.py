"""Holds a fused attention operator to the reference. Subclass `OperatorSuite` and name the back end."""

import pytest
import torch

from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Dropout, scores_from
from gatcore.kernels.operator import attend
from gatcore.selfcheck import Usage

NODES = 70


def awkward_edges(nodes=NODES, edges=200):
    """Directed, with repeats and loops. Node 0 is a hub both ways, and the last three are isolated."""
    generator = torch.Generator().manual_seed(0)
    others = torch.arange(1, nodes - 3)
    spokes = torch.stack([others, torch.zeros_like(others)])
    scattered = torch.randint(nodes - 3, (2, edges), generator=generator)
    return torch.cat([scattered, scattered[:, :5], spokes, spokes.flip(0), torch.tensor([[4], [4]])], dim=1)


def random_tensors(form, heads, width, channels, nodes=NODES):
    """u, v, r, for the gated form the loops' scores, the values, and a gradient for the output."""
    generator = torch.Generator().manual_seed(1)
    u, v = torch.randn(2, nodes, heads, width, generator=generator) / width**0.25
    r = torch.randn(heads, width, generator=generator) if form != "dot" else None
    loops = [torch.randn(nodes, heads, generator=generator)] if form == "gated" else []
    return [u, v, r, *loops, *torch.randn(2, nodes, heads, channels, generator=generator)]


def with_edge_parts(form, heads, width, channels, columns=3, edges=None, self_loops=True, nodes=NODES):
    """As `random_tensors`. A quarter of the weights are 0, and so are all those into node 1."""
    edges = awkward_edges() if edges is None else edges
    _, targets = Neighbourhoods.from_edge_index(edges, nodes, self_loops).edges()
    generator = torch.Generator().manual_seed(2)
    if form == "edge":
        shapes = (len(targets), columns), (heads, width, columns)
        parts = [torch.randn(shape, generator=generator) / columns**0.25 for shape in shapes]
    else:
        parts = [torch.randint(4, targets.shape, generator=generator) / 2 * (targets != 1)]
    u, v, r, *messages = random_tensors("additive", heads, width, channels, nodes)
    return [u, v, r, *parts, *messages]


def output_and_gradients(tensors, backend, device="cpu", dtype=torch.float32, self_loops=True, **options):
    edges = options.pop("edges", awkward_edges())
    graph = Neighbourhoods.from_edge_index(edges.to(device), (len(tensors[1]), len(tensors[0])), self_loops)
    *leaves, gradient = (t if t is None else t.to(device, dtype).clone().requires_grad_() for t in tensors)
    with Usage().recording() as usage:
        output = attend(graph, scores_from(*leaves[:-1]), leaves[-1], backend=backend, **options)
    # After a failed self-check, the reference would be compared with itself.
    assert usage == Usage({backend})
    gradients = torch.autograd.grad(output, [leaf for leaf in leaves if leaf is not None], gradient)
    return [result.detach().cpu().double() for result in (output, *gradients)]


class _Suite:
    backend: str
    device = "cpu"

    def fused(self, tensors, **options):
        return output_and_gradients(tensors, self.backend, self.device, **options)

    def assert_matches_reference(self, tensors, **options):
        expected = output_and_gradients(tensors, "reference", dtype=torch.float64, **options)
        torch.testing.assert_close(self.fused(tensors, **options), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("form", ["edge", "weighted"])
class EdgeOperatorSuite(_Suite):
    @pytest.mark.parametrize(("shape", "rate"), [((3, 1, 7, 1), 0.6), ((2, 19, 8, 5), 0)], ids=str)
    def test_matches_the_reference(self, form, shape, rate):
        self.assert_matches_reference(with_edge_parts(form, *shape), dropout=Dropout(rate, seed=2**31 - 5))

    def test_a_bipartite_graph_with_targets_that_have_no_source(self, form):
        edges = awkward_edges()[:, awkward_edges()[0] < 9]
        u, v, *others, values, gradient = with_edge_parts(form, 2, 4, 3, edges=edges, self_loops=False)
        self.assert_matches_reference(
            [u, v[:9], *others, values[:9], gradient], edges=edges, self_loops=False
        )

    def test_a_graph_without_edges_gives_zeros(self, form):
        options = {"edges": torch.empty(2, 0, dtype=torch.int64), "self_loops": False}
        results = self.fused(with_edge_parts(form, 2, 4, 4, **options), **options)
        assert not any(result.any() for result in results)


@pytest.mark.parametrize("form", ["additive", "dot", "gated"])
class OperatorSuite(_Suite):
    @pytest.mark.parametrize(("heads", "width", "channels"), [(8, 8, 8), (3, 1, 7), (1, 40, 19)])
    def test_matches_the_reference(self, form, heads, width, channels):
        self.assert_matches_reference(random_tensors(form, heads, width, channels))

    def test_drops_the_same_coefficients_as_the_reference(self, form):
        self.assert_matches_reference(random_tensors(form, 3, 4, 5), dropout=Dropout(0.6, seed=2**31 - 5))

    def test_a_node_without_a_source_gets_zero(self, form):
        tensors = random_tensors(form, 2, 4, 4)
        self.assert_matches_reference(tensors, self_loops=False)
        assert not self.fused(tensors, self_loops=False)[0][-3:].any()

    @pytest.mark.parametrize(("sources", "targets"), [(NODES, 9), (9, NODES)])
    def test_a_bipartite_graph(self, form, sources, targets):
        u, v, r, *loops, values, gradient = random_tensors(form, 2, 4, 3)
        edges = awkward_edges()
        edges = edges[:, (edges[0] < sources) & (edges[1] < targets)]
        scores = [u[:targets], v[:sources], r, *(each[:targets] for each in loops)]
        self.assert_matches_reference([*scores, values[:sources], gradient[:targets]], edges=edges)

    def test_a_graph_without_edges_gives_zeros(self, form):
        no_edges = torch.empty(2, 0, dtype=torch.int64)
        results = self.fused(random_tensors(form, 2, 4, 4), self_loops=False, edges=no_edges)
        assert not any(result.any() for result in results)

    def test_large_scores_keep_their_digits(self, form):
        # Small whole numbers on a large offset: exact in float32, so any error is the softmax's own.
        u, v, r, *loops, values, gradient = random_tensors(form, 2, 1, 4)
        u, v, r = torch.ones_like(u), v.round() + 100_000, r if r is None else torch.ones_like(r)
        tensors = [u, v, r, *(each.round() + 100_000 for each in loops), values, gradient]
        expected = output_and_gradients(tensors, "reference", dtype=torch.float64)
        found = self.fused(tensors)
        for index in (0, 2, -1):  # The other gradients multiply rounding errors by the offset.
            torch.testing.assert_close(found[index], expected[index], rtol=1e-4, atol=1e-4)

    def test_a_nan_score_reaches_the_output(self, form):
        tensors = random_tensors(form, 2, 4, 4)
        tensors[0][5] = torch.nan
        assert self.fused(tensors)[0].isnan().any(-1).any(-1).nonzero().tolist() == [[5]]

    def test_runs_repeat_exactly(self, form):
        tensors, dropout = random_tensors(form, 2, 4, 4), Dropout(0.3, seed=7)
        first, second = (self.fused(tensors, dropout=dropout) for _ in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
