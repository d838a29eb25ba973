"""Both samplers, beside one that flips an independent coin for each pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gatcore.graphs import CsrGraph, HashedGraph, draw_graph, plain_skips, to_csr
from gatcore.graphs.pair_hash import cutoffs, node_words, pair_draw
from gatcore.graphs.skips import draw_csr
from tests.gatcore.kernels.suite import adjacency

UNLIKELY = 1e-4
"""A statistical test fails below this p-value."""
DRAWS = 20

both_samplers = pytest.mark.parametrize("sampler", [HashedGraph, draw_csr], ids=["hashed", "skips"])
LAWS = {
    "two sorted classes": (np.arange(300) // 150, 0.5, 0.3),
    "heterophily": (np.arange(301) % 2, 0.05, 0.4),
    "three uneven classes": (np.random.default_rng(0).choice(3, 400, p=[0.6, 0.3, 0.1]), 0.04, 0.008),
}


def probabilities(labels, p, q):
    return np.where(labels[:, None] == labels, p, q) * ~np.eye(len(labels), dtype=bool)


def flip_coins(labels, p, q, seed):
    upper = np.triu(np.random.default_rng(seed).random((len(labels),) * 2) < probabilities(labels, p, q))
    return upper | upper.T


@pytest.fixture(scope="module", params=LAWS)
def law(request):
    return LAWS[request.param]


@pytest.fixture(scope="module")
def coin_graphs(law):
    return np.array([flip_coins(*law, seed) for seed in range(DRAWS)], np.float32)


@pytest.fixture(scope="module", params=[HashedGraph, draw_csr], ids=["hashed", "skips"])
def graphs(request, law):
    return np.array([adjacency(request.param(*law, key)) for key in range(DRAWS)], np.float32)


def assert_same_law(sample, other):
    assert stats.ks_2samp(np.ravel(sample), np.ravel(other), method="asymp").pvalue > UNLIKELY


def assert_same_mean(sample, other):
    assert np.min(stats.ttest_ind(sample, other).pvalue) > UNLIKELY


def test_edge_counts_within_and_across_classes(graphs, law):
    labels, p, q = law
    for a, b in zip(*np.triu_indices(labels.max() + 1), strict=True):
        pairs = np.triu(np.outer(labels == a, labels == b) | np.outer(labels == b, labels == a), 1)
        edges = int(np.count_nonzero(graphs[:, pairs]))
        assert stats.binomtest(edges, DRAWS * int(pairs.sum()), p if a == b else q).pvalue > UNLIKELY


def test_no_node_is_favoured(graphs, law):
    chances = probabilities(*law)
    scores = (graphs.sum((0, 2)) - DRAWS * chances.sum(1)) / np.sqrt(DRAWS * (chances * (1 - chances)).sum(1))
    assert 2 * stats.norm.sf(np.abs(scores).max()) * len(scores) > UNLIKELY


def test_degree_law(graphs, coin_graphs):
    assert_same_law(graphs.sum(2), coin_graphs.sum(2))
    assert_same_mean(graphs.sum(2).var(1), coin_graphs.sum(2).var(1))


def test_common_neighbours(graphs, coin_graphs):
    ours, theirs = (matrices @ matrices for matrices in (graphs, coin_graphs))
    # Disjoint pairs are close to independent, as the test of laws assumes.
    left = np.arange(0, graphs.shape[1] - 1, 2)
    assert_same_law(ours[:, left, left + 1], theirs[:, left, left + 1])
    above = np.triu(np.ones(graphs.shape[1:], bool), 1)
    for statistic in (np.var, np.max):
        assert_same_mean(statistic(ours[:, above], axis=1), statistic(theirs[:, above], axis=1))


def test_leading_eigenvalues(graphs, coin_graphs):
    # Beyond the classes' eigenvalues come the edges of the bulk, which any hidden structure pushes out.
    ours, theirs = (
        np.linalg.eigvalsh(matrices)[:, [0, 1, -4, -3, -2, -1]] for matrices in (graphs, coin_graphs)
    )
    assert_same_mean(ours, theirs)


def test_consecutive_keys_give_unrelated_graphs(graphs, law):
    chances = probabilities(*law)
    noise = graphs - chances
    overlaps = (noise[1:] * noise[:-1]).sum((1, 2)) / np.sqrt(2 * np.square(chances * (1 - chances)).sum())
    assert stats.chi2.sf(overlaps @ overlaps, len(overlaps)) > UNLIKELY


@both_samplers
@given(
    labels=st.lists(st.integers(0, 4), min_size=1, max_size=40).map(np.array),
    p=st.sampled_from([0.0, 1.0, 5e-324]) | st.floats(0, 1),
    q=st.sampled_from([0.0, 1.0, 5e-324]) | st.floats(0, 1),
    key=st.integers(0, 2**64 - 1),
)
def test_a_graph_is_simple_symmetric_sorted_and_repeatable(sampler, labels, p, q, key):
    graph = to_csr(sampler(labels, p, q, key))
    assert (graph.indptr.dtype, graph.indices.dtype) == (np.int64, np.int32)
    joined, chances = adjacency(graph), probabilities(labels, p, q)
    np.testing.assert_array_equal(graph.indices, joined.nonzero()[1])
    np.testing.assert_array_equal(joined, joined.T)
    assert joined[chances == 1].all()
    assert not joined[chances == 0].any()
    np.testing.assert_array_equal(joined, adjacency(sampler(labels, p, q, key)))


def test_a_sparse_graph_is_drawn_without_visiting_every_pair():
    labels = np.arange(1_000_000) % 2
    graph = draw_graph(labels, 3e-6, 1e-6, key=1)
    assert isinstance(graph, CsrGraph)
    intra = np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
    assert (intra.sum(), (~intra).sum()) == pytest.approx((1.5e6, 0.5e6), rel=0.01)


@pytest.mark.parametrize(("n", "p", "q"), [(1000, 0.5, 0.0), (1000, 0.0, 0.01), (1_000_000, 0.005, 0.005)])
def test_a_graph_that_is_dense_or_too_large_to_hold_is_not_stored(n, p, q):
    assert isinstance(draw_graph(np.arange(n) % 2, p, q, key=1), HashedGraph)


def test_raising_a_probability_only_adds_hashed_edges():
    labels = np.arange(100) % 2
    fewer, more = (adjacency(HashedGraph(labels, 0.5, q, 7)) for q in (0.2, 0.3))
    assert (more >= fewer).all()
    assert more.sum() > fewer.sum()


def test_nodes_never_share_their_words():
    low, high = node_words(2**64 - 5, 1_000_000).astype(np.uint64)
    assert np.diff(np.sort(high << 32 | low)).all()


def test_draws_are_uniform_down_to_small_probabilities():
    low, high = node_words(3, 4000)
    draws = pair_draw(low[:2000, None], high[:2000, None], low[2000:], high[2000:]).ravel()
    assert stats.chisquare(np.bincount(draws >> 19)).pvalue > UNLIKELY
    assert stats.binomtest(int((draws <= cutoffs(np.array(1e-4))).sum()), draws.size, 1e-4).pvalue > UNLIKELY


def test_the_cutoff_is_exact_at_zero_and_one():
    assert cutoffs(np.array([0.0, 1.0])).tolist() == [-1, 2**31 - 1]


def test_splitmix_words_match_the_published_sequence():
    assert node_words(0, 2).T.tolist() == [[0x7B1DCDAF, 0xE220A839], [0xA1B965F4, 0x6E789E6A]]


@given(st.integers(1, 80), st.integers(1, 4), st.floats(0, 0.9), st.floats(0, 0.9), st.integers(0, 2**64 - 1))
def test_the_compiled_sampler_draws_the_edges_of_the_plain_one(n, classes, p, q, key):
    labels = np.random.default_rng(key).integers(classes, size=n)
    np.testing.assert_equal(vars(draw_csr(labels, p, q, key)), vars(plain_skips.draw_csr(labels, p, q, key)))


@pytest.mark.parametrize(("stretch", "threads"), [(7, 1), (7, 2), (1000, 2)])
def test_neither_the_threads_nor_the_length_of_a_stretch_changes_the_graph(monkeypatch, stretch, threads):
    """The first nodes need more draws than a short stretch has, and more than the room before one."""
    labels = np.arange(400) % 3
    expected = plain_skips.draw_csr(labels, 0.5, 0.7, 5)
    monkeypatch.setattr("gatcore.graphs.skips.STRETCH", stretch)
    np.testing.assert_equal(vars(draw_csr(labels, 0.5, 0.7, 5, threads)), vars(expected))
