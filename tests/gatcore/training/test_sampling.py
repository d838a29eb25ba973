"""Training on sampled neighbourhoods."""

from collections import Counter
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

import gatcore
from gatcore import SpecError
from gatcore.datasets.dataset import Dataset
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import draw_trials
from gatcore.graphs.neighbour_sampling import sample_subgraph
from gatcore.nn import in_parts, load_network
from gatcore.runtime import Runtime
from gatcore.training import inspection
from gatcore.training.batches import edge_index
from gatcore.training.data import training_data
from gatcore.training.passes import whole_logits
from gatcore.training.runner import build_network
from tests.gatcore.training.resuming import ATTENDING, assert_resumes, job
from tests.support.training import CSBM, means, sample_of, spec, train, trial_of

SPARSE = {"n": 200, "p": 0.04, "q": 0.01, "d": 6, "kappa": 1}


def prepared(trial):
    model = trial.point.models[0]
    torch.manual_seed(0)
    network = build_network(model, trial)
    return network, training_data(model, network, trial, trial.point.settings)


def as_dataset(sample, features):
    ids, no_splits = np.arange(len(sample.labels)).astype(str), np.empty((0, len(sample.labels)), np.int8)
    return Dataset(ids, sample.stored_graph, False, features, sample.labels, ["a", "b"], no_splits)


def trial_on(dataset, model, training, **data):
    raw = spec({"source": "dataset", "name": "mine", **data}, [model], training=training)
    point = make_plan(raw, facts=lambda name: dataset.facts)[0].point(0)
    return next(draw_trials([point], range(1), Runtime(load_dataset=lambda name: dataset)))


def test_a_subgraph_has_real_distinct_edges_up_to_each_hops_fan_out():
    graph = sample_of(SPARSE).stored_graph
    drawn = sample_subgraph(graph, np.array([7, 3, 150]), [4, -1, 2], False, np.random.default_rng(0))
    assert list(drawn.nodes[:3]) == [7, 3, 150]
    assert len(set(drawn.nodes)) == len(drawn.nodes) == drawn.reached[-1]
    assert drawn.edges.nodes == drawn.reached[-2]
    for row, places in enumerate(np.split(drawn.edges.indices, drawn.edges.indptr[1:-1])):
        hop, node = np.searchsorted(drawn.reached, row, side="right"), drawn.nodes[row]
        real = set(graph.indices[graph.indptr[node] : graph.indptr[node + 1]])
        assert set(drawn.nodes[places]) <= real
        assert len(set(places)) == len(places) == min([4, 1000, 2][hop], len(real))
        assert (places < drawn.reached[hop + 1]).all()


@pytest.mark.parametrize(("self_loops", "chance"), [(False, 3 / 5), (True, 4 / 6)])
def test_every_neighbour_and_the_loop_are_drawn_equally_often(self_loops, chance):
    graph, generator = sample_of(SPARSE).stored_graph, np.random.default_rng(0)
    node = np.flatnonzero(np.diff(graph.indptr) == 5)[:1]
    samples = (sample_subgraph(graph, node, [3], self_loops, generator) for _ in range(2000))
    counts = Counter(it for drawn in samples for it in drawn.nodes[drawn.edges.indices])
    assert (node[0] in counts) == self_loops
    deviation = (2000 * chance * (1 - chance)) ** 0.5
    assert list(counts.values()) == pytest.approx([2000 * chance] * (5 + self_loops), abs=4 * deviation)


@pytest.mark.parametrize(
    "model",
    [
        {"type": "mlp", "block": "feedforward"},
        {"type": "gcn"},
        {"type": "gcn", "block": "residual", "self_loops": False},
        {"type": "sage", "block": "residual", "norm": "layer"},
        {"type": "gat", "heads": 2, "residual": True},
        {"type": "gat", "uniform": True, "separate_self": True, "block": "feedforward"},
        {"type": "gatv2", "share_weights": True, "block": "residual"},
        {"type": "gate"},
        {"type": "mlp_gat", "block": "feedforward", "norm": "layer"},
        {"type": "dot", "heads": 2},
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_with_every_neighbour_a_batch_has_the_logits_and_gradients_of_the_whole_graph(
    model, form, monkeypatch
):
    monkeypatch.setattr(in_parts, "PART_VALUES", 300)
    sample = sample_of(SPARSE)
    model |= {"depth": 3, "width": 4, "dropout": 0.0}
    model |= {} if model["type"] in ("mlp", "gcn", "sage") else {"attention_dropout": 0.0}
    dataset = as_dataset(sample, form(np.maximum(sample.features, 0) * 10))
    trial = trial_on(dataset, model, {"neighbours": -1, "batch_size": 3}, scaling="none")
    network, data = prepared(trial)
    for weights in network.parameters():
        weights.detach().add_(0.1 * torch.randn_like(weights))
    x, hops, _ = next(data.batches(0))
    targets = trial.generator("order of epoch 1").permutation(np.flatnonzero(trial.sample.split.train))[:3]
    assert x.shape[0] < dataset.graph.nodes

    twin = deepcopy(network)
    logits = network(x, hops), twin(data.whole.features(slice(None)), edge_index(dataset.graph))[targets]
    gradients = [
        torch.autograd.grad(found.square().sum(), list(it.parameters()), allow_unused=True)
        for found, it in zip(logits, (network, twin), strict=True)
    ]
    torch.testing.assert_close(*logits, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(whole_logits(network, data.whole)[targets], logits[1], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("size", "sizes"), [(50, [40] * 3), (2, [2] * 60), (1000, [120])])
def test_an_epoch_has_each_training_node_once_in_a_new_order(size, sizes):
    trial = trial_of(spec(SPARSE, ["mlp"], training={"neighbours": [2], "batch_size": size}))
    _, data = prepared(trial)
    batches = data.batches(0)
    first, second = ([next(batches).x for _ in range(data.steps_per_epoch)] for _ in range(2))
    assert list(map(len, first)) == sizes
    assert not torch.equal(torch.cat(first), torch.cat(second))
    assert sorted(torch.cat(second)[:, 0]) == sorted(trial.sample.features[trial.sample.split.train, 0])


def test_batch_norm_is_never_left_with_one_node():
    data, model = (
        SPARSE | {"n": 10, "train_fraction": 0.5, "proportions": [3, 2]},
        {"type": "gat", "norm": "batch"},
    )
    assert sample_of(data).split.train.sum() % 2
    row = train(data, [model], training={"neighbours": 2, "batch_size": 2, "epochs": 1}).results[0]
    assert means(row)["epochs"] == 1


def test_a_sampled_run_resumes_to_the_same_bits_and_differs_from_a_full_batch():
    model = {"type": "gatv2", "block": "residual", "norm": "batch", **ATTENDING}
    sampled, _ = assert_resumes(job(model, neighbours=[3, 2], batch_size=10))
    assert sampled != assert_resumes(job(model), stops=[])[0]


def test_a_resumed_epoch_gets_the_batches_that_it_would_have_got():
    _, data = prepared(trial_of(spec(SPARSE, ["gat"], training={"neighbours": 2, "batch_size": 50})))
    running = data.batches(0)
    for _ in range(2 * data.steps_per_epoch):
        next(running)
    assert torch.equal(next(running).x, next(data.batches(2)).x)


def test_it_learns_and_its_test_accuracy_is_that_of_the_whole_graph():
    data, training = CSBM | {"kappa": 1}, {"neighbours": [3, 3], "batch_size": 24, "epochs": 15}
    outcome = train(
        data, [{"type": "gat", "depth": 2}], recipe="residual", training=training, keep=["weights"]
    )
    scores, sample = means(outcome.results[0]), sample_of(data)
    logits = load_network(outcome.kept[0].data)(
        torch.tensor(sample.features), edge_index(sample.stored_graph)
    )
    assert (
        (logits.argmax(1).numpy() == sample.labels)[sample.split.test].mean() == scores["test_accuracy"] > 0.7
    )
    groups = outcome.attention[0]["groups"]
    assert groups["intra"]["count"] + groups["inter"]["count"] == len(sample.stored_graph.indices)


@pytest.mark.parametrize("scaling", ["none", "columns"])
def test_the_features_are_scaled_as_for_a_full_batch_but_never_copied_whole(scaling):
    sample = sample_of(SPARSE)
    features = np.c_[1e4 + sample.features, np.ones(200, np.float32)]
    trial = trial_on(as_dataset(sample, features), {"type": "gat"}, {"neighbours": 2}, scaling=scaling)
    _, data = prepared(trial)
    next(data.batches(0))
    whole = data.whole.features(slice(None))
    assert vars(trial.sample).get("features", features) is features
    np.testing.assert_allclose(whole, trial.sample.features, rtol=2e-7)


@pytest.mark.parametrize("layer", ["gcn", "gatv2"])
def test_on_a_large_graph_the_summaries_have_exact_coefficients_of_some_nodes_and_say_so(layer, monkeypatch):
    raw, found = spec(CSBM, [{"type": layer, "depth": 2}], training={"neighbours": 3, "epochs": 0}), []
    add_heads = inspection.Inspection._add_heads

    def noting(self, index, coefficients, *rest):
        ends = zip(*(self._nodes[it] for it in coefficients[:2]), strict=True)
        found.append(dict(zip(ends, coefficients.gamma[:, 0].tolist(), strict=True)))
        return add_heads(self, index, coefficients, *rest)

    monkeypatch.setattr(inspection.Inspection, "_add_heads", noting)
    whole = gatcore.run(raw)
    for limit in ("MOST_INSPECTED_EDGES", "SAMPLE_OF_EDGES"):
        monkeypatch.setattr(inspection, limit, 500)
    part = gatcore.run(raw)
    for every, some in zip(found[:2], found[2:], strict=True):
        targets = {target for _, target in some}
        assert 400 < len(some) < 600
        assert some == pytest.approx({ends: it for ends, it in every.items() if ends[1] in targets}, rel=1e-5)
    assert part.attention[0]["groups"]["intra"]["count"] > 2 * part.attention[0]["groups"]["inter"]["count"]
    for outcome, is_partial in (whole, False), (part, True):
        assert outcome.attention[0]["histogram"]["sampled"] == is_partial
        assert any("random sample" in note for note in outcome.results[0]["notes"]) == is_partial


def test_a_layer_of_ones_own_is_trained_on_samples_with_a_note():
    model = {"type": "layer", "layer": "pyg.SAGEConv", "depth": 2}
    row = train(CSBM, [model], training={"neighbours": [3, 3], "epochs": 30}).results[0]
    assert means(row)["test_accuracy"] > 0.7
    assert any("trained on sampled edges" in note for note in row["notes"])


@pytest.mark.parametrize(
    ("changes", "at", "cause"),
    [
        *[
            ({"training": {"neighbours": wrong}}, "/training/neighbours", "a whole number from 1 up")
            for wrong in (0, [], [5, 0], [-2], [2.5], ["a"], True, {"a": 1})
        ],
        (
            {"training": {"neighbours": [5, 5]}},
            "/training/neighbours",
            "length of 2, but gat has a depth of 1",
        ),
        (
            {"models": [{"type": "gat", "training": {"neighbours": [5, 5]}}]},
            "/models/0/training/neighbours",
            "depth",
        ),
        (
            {"training": {"neighbours": [5]}, "tune": {"models.*.depth": [1, 2]}},
            "/training/neighbours",
            "depth = 2",
        ),
        ({"training": {"batch_size": 5}}, "/training/batch_size", "needs `neighbours`"),
        ({"training": {"neighbours": 5}, "models": ["lcat"]}, "/training/neighbours", "neighbours: null"),
        (
            {"training": {"neighbours": 5, "batch_size": 1}, "models": [{"type": "mlp", "norm": "batch"}]},
            "/training/batch_size",
            "at least 2",
        ),
        (
            {"training": {"neighbours": 5}, "data": {"source": "dictionary_lookup", "k": 4}},
            "/training/neighbours",
            "many small ones",
        ),
    ],
)
def test_a_spec_that_cannot_be_sampled_is_told_why(changes, at, cause):
    with pytest.raises(SpecError) as refusal:
        make_plan(spec() | changes)
    ((pointer, detail),) = refusal.value.faults
    assert (pointer, cause in detail) == (at, True), detail


def test_fan_outs_can_be_swept_and_turned_off_for_one_model():
    models = ["gat", {"type": "lcat", "training": {"neighbours": None, "batch_size": None}}, "mlp"]
    raw = spec(
        CSBM, models, training={"batch_size": 50, "epochs": 1}, sweep={"training.neighbours": [[2], 30]}
    )
    losses = [row["curves"]["train_loss"] for row in gatcore.run(raw).results]
    assert [a == b for a, b in zip(losses[:3], losses[3:], strict=True)] == [False, True, True]


def test_a_graph_too_large_for_a_full_batch_is_told_of_sampling_which_then_fits():
    small = as_dataset(sample := sample_of(SPARSE), sample.features).facts
    sizes = {"nodes": 2_449_029, "edges": 61_859_140, "features": 100, "feature_values": 244_902_900}
    facts = replace(small, **sizes, class_sizes=[1_224_514] * 2, training_nodes=196_615)
    raw = spec(
        {"source": "dataset", "name": "products"}, ["gatv2"], recipe="residual", training={"epochs": 5}
    )
    with pytest.raises(SpecError, match=r"GATLAB_MAX_TRIAL_BYTES\)\. .*training\.neighbours.*\[15, 10, 5\]"):
        make_plan(raw, facts=lambda name: facts)
    raw["training"]["neighbours"] = [15, 10, 5]
    assert make_plan(raw, facts=lambda name: facts)[1][0].memory_bytes < 8e9
