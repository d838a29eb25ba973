"""The CPU's band kernel, on the inputs where its series, its bends and its limits matter."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatcore.graphs import HashedGraph
from gatcore.kernels.cpu import band_kernel, blocks
from gatcore.kernels.cpu.backend import CpuBackend, RowBackend
from gatcore.kernels.cpu.bands import cut_bands
from gatcore.kernels.cpu.gather import arrange
from gatcore.kernels.cpu.terms import tabulate
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.attention import mean_and_std
from tests.gatcore.kernels import suite

NODES = blocks.MIN_BANDED_ROWS + 7

SHAPES = {
    "normal": lambda random, y: y + random.normal(size=len(y)),
    "far apart": lambda random, y: y + 1e-4 * random.normal(size=len(y)),
    "one sign": lambda random, y: 20 + random.normal(size=len(y)),
    "ties and zeros": lambda random, y: random.integers(-2, 3, len(y)).astype(float),
    "heavy tails": lambda random, y: random.standard_cauchy(len(y)),
    "all sizes": lambda random, y: y * 10 ** random.uniform(-12, 0, len(y)),
    "constant": lambda random, y: np.ones(len(y)),
}


class TestSmallGraphsByBands(suite.BackendSuite):
    @pytest.fixture
    def backend(self, monkeypatch):
        monkeypatch.setattr(blocks, "MIN_BANDED_ROWS", 1)
        return CpuBackend()


def suitable(heads, z):
    by_column = blocks.banded_heads(*tabulate(heads, z))
    return np.isin(range(len(heads)), [head for chosen in by_column.values() for head in chosen])


def smooth_heads(z, gain):
    return [
        suite.table_head(z, [(0, 0)], [0]),
        suite.table_head(z, [(1, 1)], [gain], bias=-0.3, edge_sign=1),
        suite.table_head(z, [(-1, -1)], [gain], bias=0.3, edge_sign=-1),
        suite.mlp_gat_head(z, gain / 2, sign=-1),
        Head(DotScore(gain * z[:, None], z[:, None]), edge_sign=1),
        suite.mlp_gat_head(np.roll(z, 1), gain),
        Head(DotScore(gain * np.sign(z)[:, None], np.sign(z)[:, None]), edge_sign=1),
    ]


@pytest.mark.parametrize("shape", SHAPES)
def test_features_of_any_shape(shape):
    @settings(max_examples=8)
    @given(suite.probabilities, suite.probabilities, suite.seeds, st.sampled_from([1e-3, 0.3, 1, 4, 14, 100]))
    def check(p, q, seed, gain):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=NODES)
        z = SHAPES[shape](random, 2.0 * labels - 1)
        z /= np.abs(z).max()
        problem = AttentionInput(HashedGraph(labels, p, q, seed), labels, z, smooth_heads(z, gain))
        assert suitable(problem.heads, z).all()
        suite.assert_correct(problem, CpuBackend().attend([problem])[0])

    check()


def test_the_series_at_its_steepest_with_every_source_at_a_bands_end():
    labels = np.zeros(NODES, int)
    # One band holds 0.001 twice and 0.003 twice; the rest lie far off, and weigh next to nothing.
    z = np.concatenate([[1e-3, 1e-3, 3e-3, 3e-3], np.full(NODES - 4, -0.3)])
    slope = 0.999 * band_kernel.STEEPEST / 1e-3
    head = Head(DotScore(np.full((NODES, 1), slope), z[:, None]))
    problem = AttentionInput(HashedGraph(labels, 0.5, 0.5, 1), labels, z, [head])
    assert suitable([head], z).all()
    results = CpuBackend().attend([problem])[0]
    suite.assert_correct(problem, results)
    gamma = suite.dense_gamma(suite.adjacency(problem.graph), suite.dense_scores(head.score)[0], True)
    np.testing.assert_allclose(results[0].output[:4], gamma[:4] @ z, rtol=2e-6)


def test_a_tiny_spread_within_classes_that_weigh_very_differently():
    labels = np.arange(NODES) % 2
    z = SHAPES["far apart"](np.random.default_rng(0), 2.0 * labels - 1)
    head = Head(DotScore(np.ones((NODES, 1)), z[:, None]))
    problem = AttentionInput(HashedGraph(labels, 1, 1, 0), labels, z, [head])
    gamma = np.exp(z) / np.exp(z).sum()
    summary = CpuBackend().attend([problem])[0][0].summary
    for source in range(2):
        spread = mean_and_std(summary.pairs[1 - source, source])[1]
        assert spread == pytest.approx(gamma[labels == source].std(), rel=0.01)


def test_scores_whose_rounding_exceeds_their_range_stay_finite():
    labels = np.arange(NODES) % 2
    z = 2.0**33 + 512 + np.random.default_rng(0).normal(size=NODES)
    head = Head(DotScore(np.ones((NODES, 1)), z[:, None]))
    result = CpuBackend().attend([AttentionInput(HashedGraph(labels, 0.5, 0.5, 0), labels, z, [head])])[0][0]
    np.testing.assert_allclose(result.output, z, rtol=1e-6)


@pytest.mark.parametrize(("gain", "sign"), [(1e4, 1), (1e4, -1), (1e9, 1), (1e9, -1)])
def test_a_huge_gain_gives_the_numbers_of_the_row_kernel(gain, sign):
    problem = suite.hashed_problem(NODES, 0.05, 0.02)
    problem = replace(problem, heads=[suite.mlp_gat_head(problem.values, gain, sign)])
    assert suitable(problem.heads, problem.values).all()
    ((ours,),), ((other,),) = CpuBackend().attend([problem]), RowBackend().attend([problem])
    np.testing.assert_allclose(ours.output, other.output, atol=1e-6)
    for name in ("pairs", "loops", "entropy", "uniform_share"):
        np.testing.assert_allclose(
            getattr(ours.summary, name), getattr(other.summary, name), rtol=1e-5, atol=1e-12
        )
    assert ours.summary.called_intra == other.summary.called_intra


def test_which_heads_go_by_bands():
    problem = suite.hashed_problem(NODES, 0.5, 0.3)
    z = problem.values
    heads = suite.every_head(problem.graph, problem.labels, z)
    heads["selective"] = suite.mlp_gat_head(z, 100)
    heads["not monotone"] = suite.table_head(z, [(1, 1), (-1, -1)], [1, 1])
    chosen = {name for name, suits in zip(heads, suitable(list(heads.values()), z), strict=True) if suits}
    assert chosen == {
        "gcn",
        "gat",
        "mirrored gat",
        "mlp_gat",
        "negated mlp_gat",
        "selective",
        "cat",
        "oracle",
        "bayes_edge",
    }
    assert not suitable([heads["gcn"]], z * 1e20).any()


@pytest.mark.parametrize("shape", SHAPES)
def test_bands_cover_each_class_and_rebuild_z_without_cancelling(shape):
    labels = (np.arange(2000) % 3 == 0).astype(int)
    z = SHAPES[shape](np.random.default_rng(0), 2.0 * labels - 1)
    sources = arrange(HashedGraph(labels, 0.5, 0.5, 0), labels, [z], z.argsort())[0]
    bands = cut_bands(sources)
    for label in range(2):
        own = range(bands.firsts[label], bands.firsts[label + 1])
        positions = [bands.positions[slice(*bands.spans[band])] for band in own]
        rebuilt = [
            bands.centres[band] + bands.radii[band] * u for band, u in zip(own, positions, strict=True)
        ]
        np.testing.assert_allclose(np.concatenate(rebuilt), np.sort(z[labels == label]), rtol=5e-7)
        assert np.abs(np.concatenate(positions)).max() <= 1


def test_threads_and_company_change_no_number(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_PAIRS", 1)
    monkeypatch.setattr(blocks, "MIN_HASHED_ROWS", 40)
    problem = suite.hashed_problem(NODES, 0.5, 0.3)
    together = CpuBackend(3).attend([problem])[0]
    suite.assert_correct(problem, together)
    alone = CpuBackend().attend([replace(problem, heads=[head]) for head in problem.heads])
    suite.assert_identical(together, [results[0] for results in alone])


def test_outputs_of_many_rows_in_any_order():
    problem = suite.hashed_problem(NODES, 0.5, 0.3)
    rows = np.random.default_rng(0).integers(NODES, size=2 * NODES)
    expected = [result.output[rows] for result in CpuBackend().attend([problem])[0]]
    np.testing.assert_allclose(CpuBackend().outputs(problem, rows), expected, atol=1e-6)


def test_the_two_kernels_agree_on_a_large_graph(monkeypatch):
    labels = np.arange(12_000) % 2
    z = SHAPES["normal"](np.random.default_rng(0), 2.0 * labels - 1) / 5
    problem = AttentionInput(HashedGraph(labels, 0.5, 0.3, 0), labels, z, smooth_heads(z, 2))
    by_bands = CpuBackend().attend([problem])[0]
    monkeypatch.setattr(blocks, "MIN_BANDED_ROWS", len(z) + 1)
    for ours, other in zip(by_bands, CpuBackend().attend([problem])[0], strict=True):
        np.testing.assert_allclose(ours.output, other.output, atol=1e-6)
        for name in ("pairs", "loops", "entropy", "uniform_share"):
            np.testing.assert_allclose(getattr(ours.summary, name), getattr(other.summary, name), rtol=1e-5)
        assert ours.summary.called_intra == other.summary.called_intra
