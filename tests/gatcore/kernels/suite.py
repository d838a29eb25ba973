"""What every back end must do. Subclass `BackendSuite` and give it a `backend` fixture.

Results are compared with a dense float64 computation written here, apart from all back ends. Float32
scores are off by a few units in their last place, so each tolerance grows with the scores' size; and a
count may differ only by the edges that lie within that tolerance of its boundary.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gatcore.activation import LEAKY_SLOPE
from gatcore.graphs import CsrGraph, HashedGraph, to_csr
from gatcore.graphs.edge_features import HashedFeatures, ListedFeatures
from gatcore.kernels import totals
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.scores import AdditiveScore, DotScore, EdgeScore, Head, PairScore
from gatcore.kernels.totals import UNIFORM_HIGH, UNIFORM_LOW, histogram_sample
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH, mean_and_std

BASE_TOLERANCE = 1e-5
SCORE_ROUNDING = 5e-7
NEGLIGIBLE = 1e-20


def table_head(z, table, r, bias=0.0, edge_sign=0):
    table = np.array(table, float)
    score = AdditiveScore(np.outer(z, table[:, 0]) + bias, np.outer(z, table[:, 1]), np.array(r, float))
    return Head(score, edge_sign=edge_sign)


def mlp_gat_head(z, R, sign=1):
    r = sign * R * np.array([1, 1, -1, -1])
    return table_head(z, [(1, 1), (-1, -1), (1, -1), (-1, 1)], r, edge_sign=sign)


def every_head(graph, labels, z, R=1.0):
    """One head of each shape that the models make, and some with no structure to exploit."""
    random = np.random.default_rng(len(z))
    nothing, signs, tanh = np.empty((len(z), 0)), 2.0 * labels[:, None] - 1, np.tanh(z)[:, None]
    scale = 1 / np.sqrt(adjacency(graph).sum(1, keepdims=True) + 1)
    ones, half = np.ones_like(tanh), np.sqrt(0.5)
    return {
        "gcn": Head(DotScore(nothing, nothing)),
        "symmetric gcn": Head(DotScore(scale, scale), softmax=False),
        "gat": table_head(z, [(half, half)], [1], bias=-0.3),
        "mirrored gat": table_head(z, [(-half, -half)], [1], bias=0.3),
        "mlp_gat": mlp_gat_head(z, R),
        "negated mlp_gat": mlp_gat_head(z, R, sign=-1),
        "cat": mlp_gat_head(tanh[:, 0], R),
        "gatv2": table_head(z, [(1, 2), (-3, 0), (0, -1)], [0.5, -1, 2], np.array([0.1, 0, -1]), 1),
        "oracle": Head(DotScore(-2 * signs, signs), edge_sign=-1),
        "bayes_edge": Head(DotScore(np.hstack([tanh, 0.2 * ones]), np.hstack([tanh, ones])), edge_sign=1),
        "wide": Head(AdditiveScore(*random.normal(size=(2, len(z), 5)), random.normal(size=5)), edge_sign=1),
    }


def hashed_problem(n, p, q, seed=0, R=1.0, kappa=1.0):
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=n)
    graph = HashedGraph(labels, p, q, int(random.integers(2**64, dtype=np.uint64)))
    return _problem(graph, labels, random, R, kappa)


def stored_problem(n, density, seed=0, R=1.0):
    """Directed, with unlabelled nodes, a hub (node 0) and a node that attends to no other (the last)."""
    random = np.random.default_rng(seed)
    joined = random.random((n, n)) < density
    joined[0], joined[-1] = True, False
    np.fill_diagonal(joined, False)
    graph = CsrGraph(np.append(0, joined.sum(1).cumsum()), joined.nonzero()[1].astype(np.int32))
    return _problem(graph, random.integers(-1, 2, size=n), random, R, 1.0)


def _problem(graph, labels, random, R, kappa):
    z = kappa * (2 * labels - 1) + random.normal(size=len(labels))
    z /= np.abs(z).max()
    return AttentionInput(graph, labels, z, list(every_head(graph, labels, z, R).values()))


def richer_problem(kind, n, classes, columns, density=0.4, seed=0, R=1.0):
    """`kind` is `planted`, `blocks`, `uneven` or `stored`. With 0 columns, the values are a plain vector."""
    random = np.random.default_rng(seed)
    labels, blocks = random.integers(classes, size=n), density * random.random((classes, classes))
    key, theta = int(random.integers(2**64, dtype=np.uint64)), random.pareto(1.5, n).astype(np.float32)
    features = []
    if kind == "stored":
        graph, labels = stored_problem(n, density, seed).graph, np.where(random.random(n) < 0.2, -1, labels)
        features.append(ListedFeatures(graph, random.normal(size=len(graph.indices)), 0.5))
    else:
        blocks = None if kind == "planted" else np.maximum(blocks, blocks.T)
        graph = HashedGraph(labels, density, density / 3, key, blocks, theta if kind == "uneven" else None)
    features.append(HashedFeatures(labels, 0.4, 0.3, key // 3))
    values = random.uniform(-1, 1, (n, columns) if columns else n)
    beliefs, z = random.dirichlet(np.ones(classes), n), random.uniform(-1, 1, n)
    known = every_head(graph, labels, z, R)
    heads = [
        known["gcn"],
        known["mlp_gat"],
        Head(DotScore(R * (beliefs - 0.5), beliefs), edge_sign=1),
        *(replace(known[name], self_loops=False) for name in ("gcn", "symmetric gcn", "gat")),
        Head(EdgeScore(features[0], R), edge_sign=1, self_loops=False),
        Head(EdgeScore(features[-1], -R), edge_sign=-1),
    ]
    return AttentionInput(graph, labels, values, heads, classes)


def adjacency(graph):
    stored = to_csr(graph)
    joined = np.zeros((graph.nodes, graph.nodes), bool)
    joined[np.repeat(np.arange(graph.nodes), np.diff(stored.indptr)), stored.indices] = True
    return joined


def dense_scores(score, joined=None):
    """Ψ for all pairs, and the size of the terms that it is summed from."""
    if isinstance(score, EdgeScore):
        psi, ends = np.zeros(joined.shape), (joined | np.eye(len(joined), dtype=bool)).nonzero()
        psi[ends] = score.gain * score.features.at(*ends)
        return psi, np.abs(psi).max()
    u, v = score.u[:, None], score.v[None]
    if isinstance(score, AdditiveScore):
        size = (np.abs(u) + np.abs(v)) @ np.abs(score.r)
        return np.maximum(u + v, LEAKY_SLOPE * (u + v)) @ score.r, size.max()
    if isinstance(score, DotScore):
        return (u * v).sum(-1), np.abs(u * v).sum(-1).max()
    psi = score.function(torch.tensor(u), torch.tensor(v)).numpy()
    return psi, np.abs(psi).max()


def dense_gamma(joined, psi, softmax, self_loops=True):
    attended = joined | (np.eye(len(joined), dtype=bool) & self_loops)
    if not softmax:
        return psi * attended
    masked = np.where(attended, psi, -1e300)
    weights = np.exp(masked - masked.max(1, keepdims=True))
    return attended * weights / weights.sum(1, keepdims=True)


def assert_correct(problem, results):
    joined = adjacency(problem.graph)
    for head, result in zip(problem.heads, results, strict=True):
        psi, size = dense_scores(head.score, joined)
        gamma = dense_gamma(joined, psi, head.softmax, head.self_loops)
        sizes = joined.sum(1) + head.self_loops
        tolerance = BASE_TOLERANCE + SCORE_ROUNDING * size
        assert result.output.shape == problem.values.shape
        error = np.abs(result.output - gamma @ problem.values)
        assert (error <= tolerance * (np.abs(gamma) @ np.abs(problem.values)) + NEGLIGIBLE).all()
        _assert_moments(result.summary, problem, head, joined, gamma, tolerance)
        _assert_entropy(result.summary, head, sizes, gamma, tolerance)
        _assert_spread(result.summary, problem, joined, gamma * sizes[:, None], tolerance)
        _assert_calls(result.summary, head, problem.labels, joined, psi, SCORE_ROUNDING * size + NEGLIGIBLE)


def _assert_moments(summary, problem, head, joined, gamma, tolerance):
    listed = np.arange(2) if summary.listed is None else summary.listed
    assert len(listed) == min(problem.classes, totals.MOST_CLASSES)
    members, loops = problem.labels[:, None] == listed, np.eye(len(joined), dtype=bool) & head.self_loops
    powers = np.stack([np.ones_like(gamma), gamma, gamma**2])
    by_kind = summary.record(0, 0, range(problem.classes))["groups"]
    found = [summary.loops, by_kind["intra"], by_kind["inter"], *summary.pairs.reshape(-1, 3)]
    expected = [(powers * group).sum((1, 2)) for group in (loops, *_kinds(problem.labels, joined))]
    expected += list((members.T @ (powers * joined) @ members).reshape(3, -1).T)
    np.testing.assert_array_equal(np.array(found)[:, 0], np.array(expected)[:, 0])
    np.testing.assert_allclose(found, expected, rtol=2 * tolerance, atol=NEGLIGIBLE)
    relative = members.T @ (joined * gamma * (joined | loops).sum(1, keepdims=True)) @ members
    np.testing.assert_allclose(summary.relative, relative, rtol=2 * tolerance, atol=NEGLIGIBLE)


def _assert_entropy(summary, head, sizes, gamma, tolerance):
    connected = sizes > 1
    if not (head.softmax and connected.any()):
        assert summary.entropy is None
        return
    entropy = -(gamma * np.log(np.maximum(gamma, 1e-300))).sum(1)
    expected = np.mean(entropy[connected] / np.log(sizes[connected]))
    assert summary.entropy == pytest.approx(expected, abs=tolerance)


def _assert_spread(summary, problem, joined, relative, tolerance):
    low, high = relative * (1 - tolerance), relative * (1 + tolerance)
    if joined.any():
        surely = (joined & (low >= UNIFORM_LOW) & (high <= UNIFORM_HIGH)).sum()
        possibly = (joined & (high >= UNIFORM_LOW) & (low <= UNIFORM_HIGH)).sum()
        assert surely <= round(summary.uniform_share * joined.sum()) <= possibly
    else:
        assert summary.uniform_share is None

    sample = histogram_sample(problem.graph)
    assert summary.histogram_nodes == (None if sample is None else len(sample))
    rows = slice(None) if sample is None else sample
    bin_tops = np.append((np.arange(HISTOGRAM_BINS - 1) + 0.5) * HISTOGRAM_WIDTH, np.inf)
    for counts, kind in zip(summary.histogram, _kinds(problem.labels, joined), strict=True):
        surely, possibly = (np.sort(x[rows][kind[rows]]).searchsorted(bin_tops) for x in (high, low))
        assert ((surely <= counts.cumsum()) & (counts.cumsum() <= possibly)).all()


def _assert_calls(summary, head, labels, joined, psi, margin):
    if not head.edge_sign:
        assert summary.called_intra is None
        return
    for called, kind in zip(summary.called_intra, _kinds(labels, joined), strict=True):
        signed = head.edge_sign * psi[kind]
        assert (signed > margin).sum() <= called <= (signed > -margin).sum()


def _kinds(labels, joined):
    labelled = joined & np.outer(labels >= 0, labels >= 0)
    same = labels[:, None] == labels
    return labelled & same, labelled & ~same


def assert_identical(results, others):
    for result, other in zip(results, others, strict=True):
        np.testing.assert_array_equal(result.output, other.output)
        np.testing.assert_equal(vars(result.summary), vars(other.summary))


probabilities = st.sampled_from([0.0, 1.0, 0.02]) | st.floats(0, 1)
# The largest |z| is 1, so these are also the values of R·max|z|.
strengths = st.sampled_from([0.0, 1.0, 100.0]) | st.floats(0.01, 100)
seeds = st.integers(0, 2**32)
both_graphs = pytest.mark.parametrize(
    "problem", [hashed_problem(71, 0.5, 0.2), stored_problem(45, 0.2)], ids=["hashed", "stored"]
)
richer_graphs = pytest.mark.parametrize(
    "problem",
    [richer_problem("uneven", 71, 3, 3), richer_problem("stored", 45, 2, 0)],
    ids=["uneven", "stored"],
)


class BackendSuite:
    examples = 25
    """How many cases each property test draws."""
    listed_classes = totals.MOST_CLASSES
    """The size of the table of classes, in the test that overflows it."""

    def test_hashed_graphs(self, backend):
        @settings(max_examples=self.examples)
        @given(st.integers(2, 90), probabilities, probabilities, seeds, strengths)
        def check(n, p, q, seed, R):
            problem = hashed_problem(n, p, q, seed, R)
            assert_correct(problem, backend.attend([problem])[0])

        check()

    def test_stored_graphs(self, backend):
        @settings(max_examples=self.examples)
        @given(st.integers(2, 90), probabilities, seeds, strengths)
        def check(n, density, seed, R):
            problem = stored_problem(n, density, seed, R)
            assert_correct(problem, backend.attend([problem])[0])

        check()

    @pytest.mark.parametrize("kind", ["planted", "blocks", "uneven", "stored"])
    def test_richer_worlds(self, backend, kind):
        @settings(max_examples=max(self.examples // 3, 1))
        @given(
            st.integers(2, 90),
            st.sampled_from([(3, 3), (2, 0), (5, 5), (19, 19)]),
            probabilities,
            seeds,
            strengths,
        )
        def check(n, shape, density, seed, R):
            problem = richer_problem(kind, n, *shape, density, seed, R)
            assert_correct(problem, backend.attend([problem])[0])

        check()

    @pytest.mark.parametrize("kind", ["uneven", "stored"])
    def test_more_classes_than_are_listed(self, backend, kind, monkeypatch):
        monkeypatch.setattr(totals, "MOST_CLASSES", self.listed_classes)
        classes = self.listed_classes + 4
        problem = richer_problem(kind, 10 * classes, classes, 0, density=0.8)
        problem = replace(problem, heads=problem.heads[-1:])
        (result,) = backend.attend([problem])[0]
        assert_correct(problem, [result])
        counts = result.summary.pairs[..., 0]
        assert (result.summary.totals[:, 0] > [counts.trace(), counts.sum() - counts.trace()]).all()

    @richer_graphs
    def test_rows_sums_and_company_in_richer_worlds(self, backend, problem):
        results, rows = backend.attend([problem])[0], np.array([44, 0, 7, 8, 7])
        assert_correct(problem, results)
        assert_identical(results[1::3], backend.attend([replace(problem, heads=problem.heads[1::3])])[0])
        expected = [result.output[rows] for result in results]
        np.testing.assert_allclose(backend.outputs(problem, rows), expected, atol=1e-6)
        counted = np.column_stack([np.ones(problem.graph.nodes), problem.labels])
        sums = backend.neighbour_sum(problem.graph, counted)
        np.testing.assert_array_equal(sums, adjacency(problem.graph) @ counted)

    @pytest.mark.parametrize(
        ("n", "p", "q"), [(2, 0, 0), (2, 1, 1), (17, 1, 0), (33, 0, 1), (67, 0.02, 0.01)]
    )
    def test_extreme_graphs(self, backend, n, p, q):
        problem = hashed_problem(n, p, q, R=100)
        assert_correct(problem, backend.attend([problem])[0])

    def test_a_graph_with_one_class(self, backend):
        labels = np.ones(19, np.int8)
        problem = _problem(HashedGraph(labels, 0.5, 0.5, 1), labels, np.random.default_rng(0), 1.0, 1.0)
        assert_correct(problem, backend.attend([problem])[0])

    @both_graphs
    def test_a_pair_score_runs_beside_other_heads(self, backend, problem):
        z = problem.values[:, None]
        custom = Head(PairScore(z, z, lambda u, v: 0.3 - (u - v).abs().sum(-1)), edge_sign=1)
        mixed = replace(problem, heads=[problem.heads[2], custom, problem.heads[4]])
        results = backend.attend([mixed])[0]
        assert_correct(mixed, results)
        outputs = backend.outputs(mixed, np.array([3, 1]))
        np.testing.assert_allclose(outputs, [result.output[[3, 1]] for result in results], atol=1e-6)

    @both_graphs
    @pytest.mark.parametrize("R", [1e6, 1e9])
    def test_a_huge_score_gives_finite_numbers(self, backend, problem, R):
        z = problem.values
        heads = [mlp_gat_head(z, R), table_head(z, [(1, 2), (-3, 1)], [R, -R], edge_sign=1)]
        for result in backend.attend([replace(problem, heads=heads)])[0]:
            summary = result.summary
            assert np.isfinite([*result.output, *summary.pairs.flat, *summary.loops]).all()
            assert 0 <= summary.entropy <= 1
            assert np.abs(result.output).max() <= 1 + 1e-6

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    @pytest.mark.parametrize("broken", [np.nan, np.inf])
    def test_a_score_that_is_not_finite_is_an_error(self, backend, broken):
        problem = hashed_problem(9, 1, 1)
        v = problem.values[:, None].copy()
        v[4] = broken
        with pytest.raises(ValueError, match="not a number"):
            backend.attend([replace(problem, heads=[Head(DotScore(v, v))])])

    def test_mlp_gat_at_a_huge_r_predicts_as_linear_does(self, backend):
        problem = hashed_problem(101, 0.5, 0.4, kappa=0.3)
        z = problem.values.copy()
        z[:10] = 2e-5 * (-1) ** np.arange(10)
        result = backend.attend([replace(problem, values=z, heads=[mlp_gat_head(z, 1e6)])])[0][0]
        np.testing.assert_array_equal(result.output > 0, z > 0)

    def test_a_tiny_spread_of_gamma_is_not_lost_to_rounding(self, backend):
        problem = hashed_problem(101, 1, 1)
        head = mlp_gat_head(problem.values, 1e-4)
        gamma = dense_gamma(adjacency(problem.graph), dense_scores(head.score)[0], True)
        expected = gamma[np.ix_(problem.labels == 0, problem.labels == 1)]
        assert expected.std() < 1e-4 * expected.mean()
        summary = backend.attend([replace(problem, heads=[head])])[0][0].summary
        assert mean_and_std(summary.pairs[0, 1])[1] == pytest.approx(expected.std(), rel=0.01)

    def test_the_ends_of_the_uniform_range_count_as_uniform(self, backend):
        # In this star the hub's γ·|N| is exactly 2, and each leaf's exactly 1/2.
        star = CsrGraph(np.append(0, np.arange(7, 15)), np.array([*range(1, 8), *[0] * 7], np.int32))
        labels, z = np.zeros(8, int), np.ones(8)
        problem = AttentionInput(star, labels, z, [every_head(star, labels, z)["symmetric gcn"]])
        assert backend.attend([problem])[0][0].summary.uniform_share == 1

    @both_graphs
    def test_numbers_do_not_depend_on_the_company(self, backend, problem):
        few = replace(problem, heads=problem.heads[1:7:2])
        neighbour = replace(few, values=-problem.values)
        stranger = hashed_problem(9, 0.3, 0.6)
        together = backend.attend([replace(stranger, heads=stranger.heads[1:7:2]), neighbour, problem])
        assert_identical(together[2][1:7:2], backend.attend([few])[0])
        assert_correct(neighbour, together[1])

    @both_graphs
    def test_outputs_of_chosen_rows(self, backend, problem):
        rows = np.array([44, 0, 7, 8, 7])
        expected = [result.output[rows] for result in backend.attend([problem])[0]]
        np.testing.assert_allclose(backend.outputs(problem, rows), expected, atol=1e-6)
        assert backend.outputs(problem, rows[:0]).shape == (len(problem.heads), 0)

    @both_graphs
    def test_neighbour_sums(self, backend, problem):
        values = np.column_stack([problem.values, np.ones(problem.graph.nodes), problem.labels])
        sums, expected = backend.neighbour_sum(problem.graph, values), adjacency(problem.graph) @ values
        np.testing.assert_allclose(sums[:, 0], expected[:, 0], atol=BASE_TOLERANCE)
        np.testing.assert_array_equal(sums[:, 1:], expected[:, 1:])

    def test_progress_rises_to_one(self, backend):
        shares = []
        problems = hashed_problem(9, 0.5, 0.5), stored_problem(9, 0.5)
        backend.attend([replace(problem, heads=problem.heads[:3]) for problem in problems], shares.append)
        assert shares == sorted(shares)
        assert shares[0] >= 0
        assert shares[-1] == 1

    def test_nothing_to_do(self, backend):
        assert backend.attend([]) == []
        assert backend.attend([replace(hashed_problem(5, 0.5, 0.5), heads=[])]) == [[]]
