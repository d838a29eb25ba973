"""The Triton kernels' tests: on a card, or on the processor when TRITON_INTERPRET=1.

Triton reads that variable as it is imported, so `benchmarks.gpu` runs this file in a process of its own.
It does so without conftest.py, whose fixtures need the service's packages.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
import triton
from hypothesis import settings

import gatcore
from gatcore.graphs import CsrGraph, HashedGraph, to_csr
from gatcore.graphs.pair_hash import adjacency_rows, node_words, pair_draw
from gatcore.kernels.cuda import attention, head_queue, neighbours, operator
from gatcore.kernels.cuda.backend import CudaBackend
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.operands import Dropout
from gatcore.kernels.reference.backend import ReferenceBackend
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.attention import mean_and_std
from tests.gatcore.kernels import suite
from tests.gatcore.kernels.cuda import interpreter
from tests.gatcore.kernels.operator_suite import (
    EdgeOperatorSuite,
    OperatorSuite,
    awkward_edges,
    output_and_gradients,
    random_tensors,
)

ON_CARD = not triton.knobs.runtime.interpret
DEVICE = "cuda" if ON_CARD else "cpu"

# A first call compiles, so no example can have a deadline.
settings.register_profile("kernels", derandomize=True, deadline=None, database=None)
settings.load_profile("kernels")

# The interpreter computes every place of a tile in numpy, masked or not.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton.runtime.interpreter")


@pytest.fixture(scope="module", autouse=True)
def _brisk_interpreter():
    if not ON_CARD:
        interpreter.hasten()


@pytest.fixture
def _large_tiles(monkeypatch):
    """The interpreter's time follows the number of tiles. The tests outside the suites keep the real size."""
    if not ON_CARD:
        monkeypatch.setattr(neighbours.ROWS, "value", 128)
        monkeypatch.setattr(neighbours.COLUMNS, "value", 64)
        monkeypatch.setattr(operator, "TILE_ELEMENTS", 1 << 18)
        monkeypatch.setattr(operator, "TILE_EDGES", 32)
        monkeypatch.setattr(operator, "MAX_LANES", 128)


@pytest.fixture
def backend():
    return CudaBackend(DEVICE)


@pytest.mark.usefixtures("_large_tiles")
class TestBackend(suite.BackendSuite):
    examples = 25 if ON_CARD else 2
    listed_classes = suite.BackendSuite.listed_classes if ON_CARD else 3

    if not ON_CARD:
        # Its one example would be a graph without an edge. Fixed cases below take its place.
        test_richer_worlds = None


@pytest.mark.usefixtures("_large_tiles")
class TestOperator(OperatorSuite):
    backend = "cuda"
    device = DEVICE


@pytest.mark.usefixtures("_large_tiles")
class TestEdgeOperator(EdgeOperatorSuite):
    backend = "cuda"
    device = DEVICE


def with_heads(problem, *names):
    heads = suite.every_head(problem.graph, problem.labels, problem.values, R=5)
    return replace(problem, heads=[heads[name] for name in names])


@pytest.mark.parametrize("stored", [False, True], ids=["hashed", "stored"])
def test_rows_span_many_tiles_stretches_and_launches(backend, monkeypatch, stored):
    n = 2500 if ON_CARD else 75
    if not ON_CARD:
        monkeypatch.setattr(attention._STRETCH, "value", 2 * neighbours.COLUMNS.value)
    problem = suite.stored_problem(n, 0.1) if stored else suite.hashed_problem(n, 0.5, 0.3)
    problem = with_heads(problem, "mlp_gat", "symmetric gcn")
    monkeypatch.setattr(head_queue, "PROGRAMS_PER_LAUNCH", 2)
    shares = []
    suite.assert_correct(problem, backend.attend([problem], shares.append)[0])
    assert len(set(shares)) > len(problem.heads)


@pytest.mark.parametrize("kind", ["planted", "blocks", "uneven", "stored"])
def test_classes_span_blocks_and_columns_span_programs(backend, kind):
    problem = suite.richer_problem(kind, 500 if ON_CARD else 40, 5, head_queue.CHANNELS + 2, R=5)
    wide, unweighted, first_edge_score, last_edge_score = (problem.heads[k] for k in (2, 4, 6, 7))
    heads = {"planted": unweighted, "blocks": wide, "uneven": last_edge_score, "stored": first_edge_score}
    problem = problem if ON_CARD else replace(problem, heads=[heads[kind]])
    suite.assert_correct(problem, backend.attend([problem])[0])


@pytest.mark.parametrize("stored", [False, True], ids=["hashed", "stored"])
def test_each_pair_of_classes_keeps_a_tiny_spread_about_its_own_mean(backend, stored):
    labels = np.repeat([0, 1, 3], [20, 5, 5])
    graph, members = HashedGraph(labels, 1, 1, 0), np.eye(4)[labels]
    noise = 3e-5 * np.random.default_rng(0).normal(size=members.shape)
    head = Head(DotScore(3 * members - 1, members + noise))
    problem = AttentionInput(to_csr(graph) if stored else graph, labels, noise[:, 0], [head], 4)
    results, (expected,) = backend.attend([problem])[0], ReferenceBackend().attend([problem])[0]
    suite.assert_correct(problem, results)
    for pair in [(0, 0), (0, 3), (1, 0), (3, 3)]:
        mean, spread = mean_and_std(expected.summary.pairs[pair])
        assert spread < 2e-4 * mean
        assert mean_and_std(results[0].summary.pairs[pair])[1] == pytest.approx(spread, rel=0.01)


def test_a_draw_at_its_limit_is_decided_as_on_the_processor(backend):
    # Each θ puts the limit of a pair with node 0 within rounding of its draw, so the order of products shows.
    n, key, chance = 100, 7, 0.37
    low, high = node_words(key, n)
    theta = np.float32([0.7, *pair_draw(low[:1], high[:1], low[1:], high[1:]) / (0.7 * chance * 2**31)])
    graph = HashedGraph(np.zeros(n, int), 0, 0, key, np.array([[chance]]), theta)
    expected = adjacency_rows(graph, node_words(key, n), np.array([0]))
    assert 0 < expected.sum() < n - 1
    head = Head(DotScore(np.ones((n, 1)), np.ones((n, 1))), softmax=False, self_loops=False)
    bits = np.eye(5).repeat(20, 0) * 2.0 ** (np.arange(n) % 20)[:, None]
    found = backend.outputs(AttentionInput(graph, graph.labels, bits, [head]), np.array([0]))
    np.testing.assert_array_equal(found[0], expected @ bits)


def test_listed_features_need_a_stored_graph(backend):
    listed = suite.richer_problem("stored", 9, 2, 0).heads[6]
    with pytest.raises(ValueError, match="stored graph"):
        backend.attend([replace(suite.hashed_problem(9, 0.5, 0.5), heads=[listed])])


def test_heads_of_one_form_share_a_launch_across_problems(backend, monkeypatch):
    problems = [with_heads(suite.hashed_problem(n, 0.5, 0.3), "gat") for n in (5, 33, 9)]
    launches, launch = [], head_queue.launch
    monkeypatch.setattr(head_queue, "launch", lambda *arguments: launches.append(launch(*arguments)))
    for problem, results in zip(problems, backend.attend(problems), strict=True):
        suite.assert_correct(problem, results)
    assert len(launches) == 1


def test_long_rows_keep_their_digits(backend):
    n = 1_000_000 if ON_CARD else 2200
    random = np.random.default_rng(0)
    labels, z = random.integers(2, size=n), random.uniform(0.5, 1, n)
    problem = AttentionInput(HashedGraph(labels, 0.5, 0.3, 2**64 - 1), labels, z, [suite.mlp_gat_head(z, 3)])
    rows = np.array([0, n // 2, n - 1])
    expected = ReferenceBackend().outputs(problem, rows)
    np.testing.assert_allclose(backend.outputs(problem, rows), expected, rtol=suite.BASE_TOLERANCE)


def test_degrees_are_the_processors_for_any_number_of_classes(backend):
    n = 1_000_000 if ON_CARD else 40
    graph = HashedGraph(np.random.default_rng(0).choice([0, 1, 2, 4], n), 0.6, 0.1, 7)
    rows = np.linspace(0, n - 1, 20).astype(int)
    expected = adjacency_rows(graph, node_words(graph.key, n), rows).sum(1)
    np.testing.assert_array_equal(backend.neighbour_sum(graph, np.ones((n, 1)))[rows, 0], expected)


def test_a_stored_graph_may_have_no_edge_and_no_label(backend):
    graph, z = CsrGraph(np.zeros(4, np.int64), np.empty(0, np.int32)), np.array([0.5, -1, 0.25])
    problem = with_heads(AttentionInput(graph, np.full(3, -1), z, []), "mlp_gat")
    suite.assert_correct(problem, backend.attend([problem])[0])


@pytest.mark.parametrize(("form", "nodes", "heads", "width"), [("additive", 13, 2, 8), ("dot", 6, 1, 1100)])
def test_the_operator_spans_many_programs_and_tiles(form, nodes, heads, width):
    tensors = random_tensors(form, heads, width, width, nodes)
    options = {"edges": awkward_edges(nodes, 2 * nodes), "dropout": Dropout(0.3, seed=1)}
    expected = output_and_gradients(tensors, "reference", dtype=torch.float64, **options)
    found = output_and_gradients(tensors, "cuda", DEVICE, **options)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("_large_tiles")
def test_a_spec_gives_the_references_numbers():
    models = ["gcn", "gat", "mlp_gat", "cat", "genie"]
    spec = {"data": {"n": 60, "p": 0.5, "q": 0.2, "kappa": 1}, "models": models, "trials": 1}
    found, expected = gatcore.run(spec, device=DEVICE, backend="cuda"), gatcore.run(spec, backend="reference")
    assert found.provenance["backend"] == "cuda"
    for name, model in expected.trials[0]["models"].items():
        assert found.trials[0]["models"][name]["metrics"] == pytest.approx(
            model["metrics"], rel=1e-4, abs=1e-6
        )


@pytest.mark.usefixtures("_large_tiles")
def test_training_repeats_exactly():
    models = ["gat", "gatv2", "mlp_gat", "dot", "lcat"] if ON_CARD else ["gatv2"]
    spec = {
        "kind": "train",
        "data": {"n": 500 if ON_CARD else 20, "p": 0.5, "q": 0.2, "kappa": 1},
        "models": [{"type": model, "attention_dropout": 0.5} for model in models],
        "training": {"epochs": 20 if ON_CARD else 1},
        "trials": 1,
    }
    first, second = (gatcore.run(spec, device=DEVICE, backend="cuda") for _ in range(2))
    assert first.provenance["backends"] == ["cuda"]
    assert not any(model["diverged"] for model in first.trials[0]["models"].values())
    assert first.trials == second.trials


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_card_other_than_the_current_one():
    problem = suite.hashed_problem(71, 0.5, 0.2)
    suite.assert_correct(problem, CudaBackend("cuda:1").attend([problem])[0])
    tensors = random_tensors("additive", 2, 4, 4)
    on_each = [output_and_gradients(tensors, "cuda", device) for device in ("cuda:0", "cuda:1")]
    torch.testing.assert_close(*on_each)
