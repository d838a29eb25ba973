import random
import subprocess
import sys
import traceback

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn

import gatcore
from gatcore import SpecError
from gatcore.experiments.plan import make_plan
from gatcore.nn import GAT, Network, SparseFeatures, load_network
from gatcore.results.kept import edge_batches
from gatcore.training.batches import edge_index
from gatcore.training.pyg import PYG_LAYERS, pyg_layer
from tests.support.training import CSBM, means, sample_of, spec


class Hops(nn.Module):
    def __init__(self, in_features, out_features, hops=1):
        super().__init__()
        self.linear, self.hops = nn.Linear(in_features, out_features), hops

    def forward(self, x, edge_index):
        x = self.linear(x)
        for _ in range(self.hops):
            x = x.index_add(0, edge_index[1], x[edge_index[0]] / 30)
        return x


def run(layer, model=(), data=CSBM, epochs=5, **fields):
    own = {"type": "layer", "name": "mine", "layer": "my_conv", **dict(model)}
    return gatcore.run(spec(data, [own], training={"epochs": epochs}, **fields), layers={"my_conv": layer})


def curves(outcome):
    return outcome.trials[0]["models"]["mine"]["curves"]


@pytest.mark.parametrize("block", ["plain", "residual", "feedforward"])
def test_a_plain_module_learns_in_every_block_and_its_weights_load(block):
    model = {"block": block, "depth": 2, "norm": "layer", "arguments": {"hops": 2}}
    outcome = run(Hops, model, epochs=40, keep=["weights", "edges"])
    scores, sample = means(outcome.results[0]), sample_of(CSBM)
    assert scores["test_accuracy"] > 0.9
    assert outcome.attention == []
    (kept,) = outcome.kept
    network = load_network(kept.data, Hops)
    assert [layer.module.hops for layer in network.layers] == [2, 2]
    predicted = network(torch.tensor(sample.features), edge_index(sample.stored_graph)).argmax(1).numpy()
    assert (predicted == sample.labels)[sample.split.test].mean() == pytest.approx(scores["test_accuracy"])
    with pytest.raises(ValueError, match="'my_conv': give its class"):
        load_network(kept.data)


def test_it_gets_dense_features_and_the_graphs_own_edges():
    seen = []

    class Watching(Hops):
        def forward(self, x, edge_index):
            seen.append((x, edge_index))
            return super().forward(x, edge_index)

    run(Watching, epochs=0)
    edges = seen[0][1]
    assert edges.dtype == torch.int64
    assert torch.equal(edges, edge_index(sample_of(CSBM).stored_graph))
    matrix = sparse.random_array((120, 9), density=0.2, dtype=np.float32, rng=0)
    Network("mlp", 9, 2, depth=1, layer_class=Watching)(SparseFeatures.from_scipy(matrix), edges)
    assert np.array_equal(seen[-1][0], matrix.toarray())


def test_changing_its_inputs_in_place_changes_nothing_else():
    class Careless(Hops):
        def __init__(self, in_features, out_features, marks):
            super().__init__(in_features, out_features, hops=len(marks))
            marks.append(1)

        def forward(self, x, edge_index):
            output = super().forward(x.clone(), edge_index.clone())
            x.zero_()
            edge_index.numpy()[:] = 0
            return output

    model = {"block": "residual", "depth": 2}
    careless, careful = (
        run(Careless, model | {"arguments": {"marks": [0]}}, trials=2),
        run(Hops, model, trials=2),
    )
    assert curves(careless) == curves(careful)
    assert means(careless.results[0]) == means(careful.results[0])


def test_every_generator_follows_the_trials_seed_and_is_given_back():
    class Noisy(Hops):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index) * (random.random() + np.random.rand() + torch.rand(()))

    def draws():
        return random.random(), np.random.rand(), torch.rand(()).item()

    def seed(number):
        for seeding in (random.seed, np.random.seed, torch.manual_seed):
            seeding(number)

    seed(1)
    undisturbed = draws()
    seed(1)
    first = curves(run(Noisy))
    assert draws() == undisturbed
    assert curves(run(Noisy)) == first


def test_a_lazy_layer_is_trained():
    class Lazy(Hops):
        def __init__(self, in_features, out_features):
            super().__init__(in_features, out_features)
            self.linear = nn.LazyLinear(out_features)

    assert means(run(Lazy, epochs=40).results[0])["test_accuracy"] > 0.9


def test_an_exception_keeps_the_users_traceback_and_names_the_layer():
    class Broken(Hops):
        def forward(self, x, edge_index):
            return {}["missing"]

    with pytest.raises(KeyError) as raised:
        run(Broken, {"arguments": {"hops": 3}, "width": 5})
    text = "".join(traceback.format_exception(raised.value))
    assert 'return {}["missing"]' in text
    assert ", 5, hops=3)" in text and "the layer my_conv(" in text


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda inputs, outputs: Hops(inputs, outputs + 1), r"= \(120, 8\), not \(120, 9\)"),
        (lambda inputs, outputs: "text", "must be a torch.nn.Module, not str"),
        (type("Pair", (Hops,), {"forward": lambda self, *given: given}), "not a tuple"),
        (
            type("Vague", (Hops,), {"coefficients": lambda self, x, edges: x}),
            "one row of gamma for each edge",
        ),
    ],
)
def test_a_layer_that_breaks_the_contract_is_told_how(layer, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(layer)


def test_a_graph_layer_of_gatcore_trains_and_is_summarised_as_the_built_in_one():
    shape = {"depth": 2, "width": 8, "dropout": 0.3}
    own = run(GAT, shape, keep=["edges"])
    models = [{"type": "gat", "name": "mine", **shape}]
    built_in = gatcore.run(spec(CSBM, models, training={"epochs": 5}, keep=["edges"]))
    assert curves(own) == curves(built_in)
    assert means(own.results[0]).items() < means(built_in.results[0]).items()
    assert "entropy" in means(own.results[0])
    assert list(edge_batches(own.kept[0].data)) == list(edge_batches(built_in.kept[0].data))


def test_layers_may_give_signed_coefficients_on_edges_of_their_own_choice():
    class Pruning(Hops):
        def forward(self, x, edge_index, return_attention_weights=False):
            output, used = super().forward(x, edge_index), edge_index[:, :: self.linear.out_features].flip(1)
            return (output, (used, -1.0 - used[0])) if return_attention_weights else output

    outcome = run(Pruning, {"depth": 2, "width": 3}, keep=["edges"])
    assert means(outcome.results[0])["entropy"] is None
    edges = edge_index(sample_of(CSBM).stored_graph)
    for rows, step in zip(edge_batches(outcome.kept[0].data), (3, 2), strict=True):
        found = {(int(source), int(target)): gamma for _, _, source, target, gamma in rows if gamma}
        assert found == {(source, target): -1 - source for source, target in edges[:, ::step].T.tolist()}


@pytest.mark.parametrize("name", PYG_LAYERS)
def test_each_listed_convolution_trains_with_all_of_its_arguments(name):
    arguments = PYG_LAYERS[name]().model_dump()
    attends = "heads" in arguments
    model = {"layer": name, "depth": 2, "arguments": arguments | ({"heads": 4} if attends else {})}
    raw = spec(CSBM, [{"type": "layer", "name": "mine", **model}], training={"epochs": 5, "lr": 0.003})
    outcome = gatcore.run(raw, layers={name: pyg_layer(name)})
    assert curves(outcome)["train_loss"][-1] < curves(outcome)["train_loss"][0]
    assert len(outcome.attention) == 8 * attends
    assert not attends or 0 < means(outcome.results[0])["entropy"] <= 1


@pytest.mark.parametrize(
    ("model", "at", "cause"),
    [
        ({}, "layer", "is required"),
        ({"layer": "pyg.GATv2conv"}, "layer", "did you mean 'pyg.GATv2Conv'"),
        ({"layer": "pyg.SAGEConv", "arguments": {"aggr": "lstm"}}, "arguments", "aggr: must be 'add'"),
        ({"layer": "pyg.ChebConv", "arguments": {"K": 10**6}}, "arguments", "K: must be less than or equal"),
        ({"layer": "pyg.GCNConv", "arguments": {"cached": True}}, "arguments", "unknown field 'cached'"),
        ({"layer": "mine", "arguments": {"text": "x" * 5000}}, "arguments", "at most 4000 characters"),
        ({"layer": "mine", "arguments": {"a b": 1}}, "arguments", "name of a Python argument"),
        ({"layer": "mine", "bias": False}, "bias", "unknown field"),
    ],
)
def test_faults_in_the_spec_are_refused(model, at, cause):
    with pytest.raises(SpecError) as refusal:
        make_plan(spec(models=[{"type": "layer", **model}]))
    (fault,) = refusal.value.faults
    assert fault.pointer == f"/models/0/{at}"
    assert cause in fault.detail


def test_planning_a_convolution_loads_no_torch():
    raw = spec(models=[{"type": "layer", "layer": "pyg.GATConv", "arguments": {"heads": 2}}])
    script = f"import sys, gatcore.experiments.plan as p; p.make_plan({raw}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
