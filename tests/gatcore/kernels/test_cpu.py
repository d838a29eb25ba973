import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatcore.graphs import CsrGraph
from gatcore.kernels import VECTORS, load_backend
from gatcore.kernels.cpu import blocks
from gatcore.kernels.cpu.backend import CpuBackend
from gatcore.kernels.cpu.short_rows import LONGEST_ROW
from gatcore.kernels.cpu.terms import tabulate
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.reference.backend import ReferenceBackend
from gatcore.kernels.scores import DotScore, Head
from gatcore.runtime import Runtime
from gatcore.selfcheck import load_checked
from tests.gatcore.kernels import suite


class TestCpu(suite.BackendSuite):
    examples = 60

    @pytest.fixture
    def backend(self):
        # If it failed its check, the reference would stand in for it and pass every test.
        assert load_checked(VECTORS, "cpu")
        return CpuBackend()


@pytest.fixture
def small_blocks(monkeypatch):
    for name, size in (("BLOCK_PAIRS", 1), ("MIN_HASHED_ROWS", 7), ("BLOCK_EDGES", 50)):
        monkeypatch.setattr(blocks, name, size)


@suite.both_graphs
def test_threads_change_no_number(problem, small_blocks):
    alone, shares = CpuBackend(1), []
    expected = alone.attend([problem])[0]
    suite.assert_correct(problem, expected)
    rows, values = np.arange(40)[::-1], problem.values[:, None]
    for backend in (CpuBackend(2), CpuBackend(5)):
        suite.assert_identical(backend.attend([problem], shares.append)[0], expected)
        np.testing.assert_array_equal(backend.outputs(problem, rows), alone.outputs(problem, rows))
        sums = backend.neighbour_sum(problem.graph, values)
        np.testing.assert_array_equal(sums, alone.neighbour_sum(problem.graph, values))
    assert len(set(shares)) > 5


small_numbers = st.sampled_from([-2.0, -1.0, 0.0, 1e-50, 0.5, 1.0])


@settings(max_examples=150)
@given(
    st.lists(st.tuples(*[small_numbers] * 4), min_size=1, max_size=6), st.sampled_from([-1, 1]), st.booleans()
)
def test_tables_with_repeated_mirrored_and_empty_rows(rows, sign, softmax):
    problem, table = suite.hashed_problem(23, 0.6, 0.4), np.array(rows)
    head = suite.table_head(problem.values, table[:, :2], table[:, 2], table[:, 3], sign)
    problem = replace(problem, heads=[replace(head, softmax=softmax)])
    results = CpuBackend().attend([problem])[0]
    if softmax:
        suite.assert_correct(problem, results)
    np.testing.assert_allclose(
        results[0].output, ReferenceBackend().attend([problem])[0][0].output, atol=1e-4
    )


def test_the_papers_heads_read_one_column_with_one_term_each():
    problem = suite.hashed_problem(20, 0.5, 0.5)
    heads = suite.every_head(problem.graph, problem.labels, problem.values)
    table, columns = tabulate([heads[name] for name in ("gcn", "gat", "mlp_gat")], problem.values)
    assert (np.diff(table.term_starts).tolist(), len(columns)) == ([0, 1, 1], 1)


def test_a_column_that_only_resembles_the_values_is_kept_apart():
    problem = suite.hashed_problem(20, 1, 1)
    for changed in (0, 19):
        v = 3 * problem.values[:, None]
        v[changed] = 0
        similar = replace(problem, heads=[Head(DotScore(v, v))])
        suite.assert_correct(similar, CpuBackend().attend([similar])[0])


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_score_of_exactly_zero_is_not_called_intra_class(sign):
    problem = suite.hashed_problem(20, 1, 1)
    z = np.where(problem.labels, problem.values, 0)
    heads = [suite.mlp_gat_head(z, R, sign) for R in (0, 3)]
    flat, construction = CpuBackend().attend([replace(problem, values=z, heads=heads)])[0]
    assert flat.summary.called_intra == (0, 0)
    assert construction.summary.called_intra == ((np.triu(np.outer(z, z), 1) > 0).sum() * 2, 0)


def test_mlp_gat_sees_a_tiny_feature_at_the_largest_gain():
    problem = suite.hashed_problem(101, 0.5, 0.4, kappa=0.3)
    z = problem.values.copy()
    z[:10] = 2e-8 * (-1) ** np.arange(10)
    problem = replace(problem, values=z, heads=[suite.mlp_gat_head(z, 1e9)])
    rows = np.arange(101)
    expected = ReferenceBackend().outputs(problem, rows)
    np.testing.assert_allclose(CpuBackend().outputs(problem, rows), expected, atol=1e-6)


def test_scores_past_float32_are_an_error():
    problem = suite.hashed_problem(20, 0.5, 0.5)
    z = problem.values * 1e29
    with pytest.raises(ValueError, match="too large for float32"):
        CpuBackend().attend([replace(problem, values=z, heads=[suite.mlp_gat_head(z, 1e12)])])


def test_a_hub_keeps_its_precision():
    n = 300_000
    random = np.random.default_rng(0)
    labels, z = random.integers(2, size=n), 1 + random.normal(size=n) / 10
    hub = CsrGraph(np.append(0, np.full(n, n - 1)), np.arange(1, n, dtype=np.int32))
    signs = 2.0 * labels[:, None] - 1
    problem = AttentionInput(hub, labels, z, [Head(DotScore(0.3 * signs, signs)), suite.mlp_gat_head(z, 1)])
    ours, expected = CpuBackend().attend([problem])[0], ReferenceBackend().attend([problem])[0]
    for result, other in zip(ours, expected, strict=True):
        np.testing.assert_allclose(result.output, other.output, rtol=suite.BASE_TOLERANCE)
        np.testing.assert_allclose(result.summary.pairs, other.summary.pairs, rtol=suite.BASE_TOLERANCE)


@pytest.mark.parametrize("gain", [0.1, 30])
def test_a_stored_graph_with_rows_on_both_sides_of_the_longest_short_one(gain):
    random, nodes = np.random.default_rng(0), 2 * LONGEST_ROW
    joined = (random.random((nodes, nodes)).argsort(1) < np.arange(nodes)[:, None]) & ~np.eye(
        nodes, dtype=bool
    )
    graph = CsrGraph(np.append(0, joined.sum(1).cumsum()), joined.nonzero()[1].astype(np.int32))
    # Nearly all of one class, so that a group fills its last step.
    labels, z = random.choice([-1, 0, 1], nodes, p=[0.004, 0.992, 0.004]), random.normal(size=nodes)
    problem = AttentionInput(graph, labels, z, [suite.mlp_gat_head(z, gain, sign) for sign in (1, -1)])
    suite.assert_correct(problem, CpuBackend().attend([problem])[0])


def test_long_hashed_rows_and_their_histograms():
    problem = suite.hashed_problem(600, 0.7, 0.3, R=3)
    suite.assert_correct(problem, CpuBackend().attend([problem])[0])


def test_a_trial_does_not_load_torch():
    program = """
import sys, gatcore
gatcore.run({"data": {"n": 200, "p": 0.005, "kappa": 1}, "sweep": {"data.q": [0.005, 0.5]}, "trials": 1})
print("numba" in sys.modules, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]


def test_back_ends_load_by_name():
    assert isinstance(load_backend(Runtime()), CpuBackend)
    assert isinstance(load_backend(Runtime(backend="reference")), ReferenceBackend)
    with pytest.raises(ValueError, match="no back end is called 'numba'"):
        load_backend(Runtime(backend="numba"))
