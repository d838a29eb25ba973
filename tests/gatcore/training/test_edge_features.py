"""Jobs whose models have `edge_features`."""

import io
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

import gatcore
from benchmarks.known_answers import World
from gatcore import SpecError
from gatcore.experiments.plan import make_plan
from gatcore.nn import in_parts, load_network
from gatcore.training.batches import edge_index
from gatcore.training.passes import whole_logits
from tests.gatcore.training.resuming import ATTENDING, Shelf, job, run
from tests.gatcore.training.test_sampling import prepared, trial_on
from tests.support.training import means, spec, train

PLAIN = World("unrelated", 400, classes=3, kappa=1).draw(0)
DATA = {"source": "dataset", "name": "mine"}
_IS_INTRA = PLAIN.labels[PLAIN.graph.targets()] == PLAIN.labels[PLAIN.graph.indices]
_NOISE = np.random.default_rng(0).random((len(_IS_INTRA), 2))
# The two directions of an edge differ, and half of those across classes weigh 0.
WEIGHTED = replace(PLAIN, edge_features=np.float32(np.maximum(_IS_INTRA + _NOISE[:, 0] - 0.5, 0))[:, None])
COUNTED = replace(PLAIN, edge_features=np.float32(5000 + 3000 * np.c_[WEIGHTED.edge_features, _NOISE[:, 1]]))
SIGNED = replace(PLAIN, edge_features=WEIGHTED.edge_features - 1)


def using(kind, **options):
    return {"type": kind, "edge_features": True, **options}


def data_for(model):
    return WEIGHTED if model["type"] == "gcn" else COUNTED


@pytest.mark.parametrize(
    ("model", "training"),
    [
        (using("gat", block="plain"), {}),
        (using("gatv2", block="residual"), {}),
        (using("gcn", block="feedforward"), {}),
        (
            using("gat", block="residual", self_loops=False),
            {"neighbours": 10, "batch_size": 80, "epochs": 15},
        ),
    ],
    ids=str,
)
def test_a_model_learns_from_the_edges_and_its_kept_weights_take_them_unscaled(model, training):
    dataset, shape = data_for(model), {"depth": 1, "width": 8, "dropout": 0.0}
    shape |= {} if model["type"] == "gcn" else {"heads": 2, "attention_dropout": 0.0}
    outcome = train(
        DATA,
        [model | shape],
        training={"epochs": 40, "lr": 0.05} | training,
        sweep={"models.*.edge_features": [False, True]},
        keep=["weights", "edges"],
        datasets={"mine": dataset},
    )
    blind, seeing = map(means, outcome.results)
    assert seeing["test_accuracy"] > blind["test_accuracy"]
    # Either kind of edge, once it is singled out, says something about the target's class.
    contrasts = [abs(np.log(it["gamma_intra_mean"] / it["gamma_inter_mean"])) for it in (blind, seeing)]
    assert contrasts[0] < np.log(1.5) < contrasts[1]
    assert outcome.provenance["backends"] == ["cpu"]

    kept, sample = {it.kind: it.data for it in outcome.kept if it.point}, trial_on(dataset, model, {}).sample
    network = load_network(kept["weights"])
    inputs = torch.tensor(sample.features), edge_index(dataset.graph), torch.tensor(dataset.edge_features)
    right = network(*inputs).argmax(1).numpy() == sample.labels
    assert right[sample.split.test].mean() == seeing["test_accuracy"]
    (x,) = network.layer_inputs(*inputs)
    gamma = network.layers[0].coefficients(x, inputs[1], network.scale_edges(inputs[2])).gamma
    np.testing.assert_allclose(np.load(io.BytesIO(kept["edges"]))["gammas"], gamma.T.detach(), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        using("gcn"),
        using("gcn", block="residual", self_loops=False),
        using("gcn", normalization="mean", separate_self=True),
        using("gat", heads=2, attention_dropout=0.0),
        using("gatv2", heads=2, attention_dropout=0.0, block="feedforward"),
    ],
    ids=str,
)
def test_with_every_neighbour_a_batch_has_the_logits_and_gradients_of_the_whole_graph(model, monkeypatch):
    monkeypatch.setattr(in_parts, "PART_VALUES", 300)
    dataset = data_for(model)
    trial = trial_on(dataset, model | {"width": 4, "dropout": 0.0}, {"neighbours": -1, "batch_size": 3})
    network, data = prepared(trial)
    x, hops, _ = next(data.batches(0))
    targets = trial.generator("order of epoch 1").permutation(np.flatnonzero(trial.sample.split.train))[:3]
    whole = data.whole.features(slice(None)), edge_index(dataset.graph), torch.tensor(dataset.edge_features)

    twin = deepcopy(network)
    logits = network(x, hops), twin(*whole)
    gradients = [
        torch.autograd.grad(found.square().sum(), list(it.parameters()))
        for found, it in zip((logits[0], logits[1][targets]), (network, twin), strict=True)
    ]
    torch.testing.assert_close(logits[0], logits[1][targets], rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(whole_logits(network, data.whole), logits[1], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "scaling", "is_raw"), [("gat", "auto", False), ("gat", "none", True), ("gcn", "auto", True)]
)
def test_only_attention_gets_standardised_columns(kind, scaling, is_raw):
    _, data = prepared(trial_on(WEIGHTED, using(kind, self_loops=False), {}, scaling=scaling))
    raw = WEIGHTED.edge_features
    expected = raw if is_raw else (raw - raw.mean()) / raw.std()
    np.testing.assert_allclose(data.whole.graph.features, expected, atol=1e-5)


def test_a_run_resumes_to_the_same_bits(monkeypatch):
    monkeypatch.setattr("tests.gatcore.training.resuming.make_plan", lambda raw: plan_of(COUNTED, raw))
    raw, options = job(using("gatv2", **ATTENDING), DATA), {"load_dataset": lambda name: COUNTED}
    expected, _ = run(raw, first := Shelf(), **options)
    assert run(raw, resumed := Shelf(first.saved[1]), **options)[0] == expected
    assert len(resumed.saved) == len(first.saved) - 2


def test_tuning_turns_them_on():
    model = {"type": "gcn", "depth": 1, "dropout": 0.0}
    fields = {"tune": {"models.*.edge_features": [False, True]}, "training": {"epochs": 20, "lr": 0.05}}
    row = train(DATA, [model], datasets={"mine": WEIGHTED}, **fields).results[0]
    assert row["chosen"] == [{"values": {"models.*.edge_features": True}, "trials": 1}]


def test_an_own_layer_gets_them_as_its_third_argument():
    seen = []

    class Own(torch.nn.Linear):
        def __init__(self, in_features, out_features, edge_dim):
            super().__init__(in_features, out_features)
            seen.append(edge_dim)

        def forward(self, x, edge_index, edge_attr):
            seen.append((edge_index, edge_attr))
            return super().forward(x)

    raw = spec(DATA | {"scaling": "none"}, [using("layer", layer="own", depth=1)], training={"epochs": 1})
    gatcore.run(raw, datasets={"mine": COUNTED}, layers={"own": Own})
    assert seen[0] == 2
    torch.testing.assert_close(seen[-1], (edge_index(PLAIN.graph), torch.tensor(COUNTED.edge_features)))


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv", "ResGatedGraphConv"])
def test_pytorch_geometrics_layers_read_them(name):
    raw = {
        "training": {"epochs": 1, "neighbours": 3},
        "models": [using("layer", layer=f"pyg.{name}", width=4)],
    }
    flipped = replace(COUNTED, edge_features=-COUNTED.edge_features)
    first, second = (
        train(DATA, datasets={"mine": it}, **raw).results[0]["curves"] for it in (COUNTED, flipped)
    )
    assert first["train_loss"] != second["train_loss"]


def plan_of(dataset, raw):
    return make_plan(raw, facts=lambda name: dataset.facts)


@pytest.mark.parametrize(
    ("dataset", "model", "reason"),
    [
        (PLAIN, using("gat"), "has no edge features.*edge_feature_columns.*data.edge_kappa"),
        (PLAIN, using("layer", layer="own"), "has no edge features"),
        (COUNTED, using("gcn"), "have 2 columns"),
        (SIGNED, using("gcn"), "have negative values"),
        (WEIGHTED, using("layer", layer="pyg.SAGEConv"), "only to pyg.ResGatedGraphConv, pyg.GATConv"),
        *((WEIGHTED, using(it), "unknown") for it in ("mlp", "sage", "gate", "mlp_gat", "dot", "lcat")),
    ],
)
def test_what_cannot_use_them_is_refused(dataset, model, reason):
    with pytest.raises(SpecError, match=f"/models/0/edge_features: .*{reason}"):
        plan_of(dataset, spec(DATA, [model]))


@pytest.mark.parametrize("training", [{}, {"neighbours": 5}], ids=str)
def test_the_estimates_grow_with_the_columns(training):
    wide = replace(PLAIN, edge_features=np.tile(COUNTED.edge_features, 10))
    cases = (COUNTED, {"type": "gatv2"}), (COUNTED, using("gatv2")), (wide, using("gatv2"))
    off, few, many = (plan_of(it, spec(DATA, [model], training=training))[1][0] for it, model in cases)
    assert off.seconds < few.seconds < many.seconds
    assert off.memory_bytes < few.memory_bytes < many.memory_bytes
