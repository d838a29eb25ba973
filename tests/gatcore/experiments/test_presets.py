"""What each preset's title and description say, against its settings and its output.

The slow presets run only at the points that a statement is about, and with one trial.
"""

import pytest

import gatcore
from gatcore.ansatz.theory import easy_regime_kappa
from gatcore.datasets import load_named
from gatcore.experiments.plan import make_plan


def said(name, *phrases):
    """The preset's spec, once its text is known to hold the phrases that the test goes on to check."""
    preset = gatcore.PRESETS[name]
    assert [phrase for phrase in phrases if phrase not in f"{preset.title} {preset.description}"] == []
    return gatcore.preset(name)


def points(spec):
    plan, _ = make_plan(spec, facts=lambda name: load_named(name).facts)
    return [plan.point(index) for index in range(plan.size)]


def by_model(rows, metric, centre="mean"):
    found = {}
    for row in rows:
        if row["metrics"].get(metric):
            found.setdefault(row["model"], []).append(row["metrics"][metric][centre])
    return found


def is_easy(data):
    return data.signal > easy_regime_kappa(data.n)


def test_easy_regime():
    spec = said("easy-regime", "gcn falls to chance and gat to about 76%", "mlp_gat and linear stay perfect")
    last = points(spec)[-1].data
    assert is_easy(last)
    assert last.q == last.p
    accuracy = by_model(gatcore.run(spec).results, "node_accuracy")
    assert {*accuracy["mlp_gat"], *accuracy["linear"]} == {1}
    assert [accuracy["gcn"][-1], accuracy["gat"][-1]] == pytest.approx([0.5, 0.76], abs=0.01)


def test_hard_regime():
    spec = said("hard-regime", "57% of the edges", "Above q = 0.4, gat beats gcn", "no model beats linear")
    assert not is_easy(points(spec)[0].data)
    rows = gatcore.run(spec | {"baseline": "gcn"}).results
    for metric in ("edge_accuracy_intra", "edge_accuracy_inter"):
        assert by_model(rows, metric)["mlp_gat"] == pytest.approx([0.57] * 30, abs=0.005)
    leads = [it["difference"] for it in rows if it["model"] == "gat" and it["point"]["data.q"] > 0.4]
    assert min(lead["metrics"]["node_accuracy"]["ci95"][0] for lead in leads) > 0
    at_p = by_model(rows[-4:], "node_accuracy")
    assert max(at_p, key=at_p.get) == "linear"


@pytest.mark.parametrize(
    ("name", "phrase", "q"),
    [
        ("distance-wide-gap", "q = 0.1 far below p = 0.5", 0.1),
        ("distance-narrow-gap", "q = 0.4 close to p = 0.5", 0.4),
        ("trained-csbm", "from the hard regime to the easy one", 0.4),
    ],
)
def test_a_sweep_from_hard_to_easy_crosses_the_boundary(name, phrase, q):
    first, *_, last = (point.data for point in points(said(name, phrase)))
    assert (first.p, first.q, is_easy(first), is_easy(last)) == (0.5, q, False, True)


def test_citeseer_shift(shared_data):
    spec = said("citeseer-shift", "Class 0 against the rest", "means are moved apart")
    assert (spec["data"]["one_vs_all"], spec["metric"]) == (0, "node_accuracy")
    linear = by_model(gatcore.run(spec).results, "node_accuracy")["linear"]
    assert linear == sorted(linear)
    assert linear[0] < 0.5 < linear[-1] == 1


def test_conjecture_11():
    spec = said("conjecture-11", "to be perfect, over theory's scale", "n grows to 32,000")
    last = points(spec)[-1]
    assert (last.data.n, last.settings.criterion) == (32_000, "perfect")
    ratios = by_model(gatcore.run(spec | {"sweep": {"data.n": [500]}}).results, "kappa_ratio", "median")
    documented = {"gcn": 3.00, "cat": 3.00, "gat": 2.70, "mlp_gat": 4.72, "oracle": 0.66}
    assert {model: ratio for model, (ratio,) in ratios.items()} == pytest.approx(documented, abs=0.01)


def test_phase_diagram():
    spec = said("phase-diagram", "attention at its best gain", "the signal κ and the graph's noise q")
    (point,) = (it for it in points(spec) if it.coordinates["data.q"] == 0.45 and 1 < it.data.signal < 1.1)
    rows = gatcore.run(spec | {"sweep": {path: [it] for path, it in point.coordinates.items()}}).results
    assert [row["metrics"]["node_accuracy"]["mean"] for row in rows] == pytest.approx(
        [0.855, 0.849, 0.928], abs=0.001
    )
    assert by_model(rows, "chosen_R", "median") == {"mlp_gat": [0.3]}


def test_dictionary_lookup():
    spec = said("dictionary-lookup", "One GATv2 head can; one GAT head cannot")
    spec |= {"models": spec["models"][::2], "sweep": {"data.k": [4]}, "trials": 1}
    assert [(model.type, model.heads) for model in points(spec)[0].models] == [("gat", 1), ("gatv2", 1)]
    accuracy = by_model(gatcore.run(spec).results, "test_accuracy")
    assert accuracy["gat"][0] < 0.8 < accuracy["gatv2"][0] == 1


def test_cora(shared_data):
    (point,) = points(said("cora", "A perceptron, GCN, GAT and GATv2", "public split"))
    assert [model.type for model in point.models] == ["mlp", "gcn", "gat", "gatv2"]
    split = point.data.draw(point.seed, 4, load_named).split
    assert [int(part.sum()) for part in (split.train, split.val, split.test)] == [140, 500, 1000]


def test_noise_robustness(shared_data):
    spec = said("noise-robustness", "accuracy falls as random edges are added")
    spec |= {"models": ["gat"], "sweep": {"data.edge_noise": [0, 0.5]}, "trials": 1}
    clean, noisy = by_model(gatcore.run(spec | {"training": {"epochs": 30}}).results, "test_accuracy")["gat"]
    assert noisy < clean


def test_learn_the_construction():
    spec = said(
        "learn-the-construction", "One-layer mlp_gat and gatv2", "at random and from the first paper's"
    )
    assert {(model.type, model.depth, model.init) for model in points(spec)[0].models} == {
        (layer, 1, init) for layer in ("mlp_gat", "gatv2") for init in ("random", "ansatz")
    }


@pytest.mark.long
def test_contextual_phi():
    spec = said(
        "contextual-phi", "against the ceiling", "From heterophily through features alone to homophily"
    )
    signals = [point.data.graph_signal for point in points(spec)]
    assert signals[0] < 0 == signals[4] < signals[-1]
    spec |= {"models": ["amp_bp", "mlp", "gcn"], "sweep": {"data.phi": [0.75]}, "trials": 1}
    accuracy = by_model(gatcore.run(spec).results, "test_accuracy")
    assert max(accuracy, key=accuracy.get) == "amp_bp"


@pytest.mark.parametrize(
    ("name", "depths", "width", "dropout", "epochs", "decay", "metric"),
    [
        ("luo-chameleon", {"gat": 2}, 256, 0.7, 200, 1e-3, "accuracy"),
        ("luo-squirrel", {"gcn": 4}, 256, 0.7, 500, 5e-4, "accuracy"),
        ("luo-minesweeper", {"gcn": 12, "gat": 15}, 64, 0.2, 2000, 0, "roc_auc"),
    ],
)
def test_luos_settings(shared_data, name, depths, width, dropout, epochs, decay, metric):
    spec = said(name, "The settings of Luo", *(f"for {layer}" for layer in depths))
    (point,) = points(spec)
    assert {model.type: model.depth for model in point.models} == depths
    assert {(it.block, it.norm, getattr(it, "heads", 1), it.width, it.dropout) for it in point.models} == {
        ("residual", "batch", 1, width, dropout)
    }
    training = point.settings
    assert (training.optimizer, training.lr, training.weight_decay) == ("adam", 0.01, decay)
    assert (training.epochs, training.patience, training.monitor) == (epochs, epochs, metric)
    assert (spec["metric"], spec["trials"], point.data.scaling) == (f"test_{metric}", 10, "none")


@pytest.mark.parametrize("name", ["platonov-minesweeper", "platonov-tolokers"])
def test_platonovs_settings(shared_data, name):
    spec = said(name, "The settings of Platonov", "for mlp", "for gat-sep", "days without a GPU")
    plan, (cost,) = make_plan(spec, facts=lambda name: load_named(name).facts)
    point = plan.point(0)
    assert {(it.block, it.norm, getattr(it, "heads", 1) * it.width, it.dropout) for it in point.models} == {
        ("feedforward", "layer", 512, 0.2)
    }
    assert (point.models[-1].heads, point.models[-1].separate_self) == (8, True)
    training = point.settings
    assert (training.optimizer, training.lr, training.epochs) == ("adamw", 3e-5, 1000)
    assert spec["tune"] == {"models.*.depth": [1, 2, 3, 4, 5]}
    assert cost.total_seconds("cpu", plan.trials) > 2 * 24 * 3600


def at(spec, path, values, **fields):
    return gatcore.run(spec | {"sweep": {path: values}} | fields).results


def test_many_classes():
    spec = said("many-classes", "Four unequal classes", "degrees follow a power law", "κ grows")
    first, *_, last = (point.data for point in points(spec))
    assert (len(set(first.shares)), first.degree_exponent) == (4, 2.5)
    assert first.kappa < last.kappa


def test_edge_features():
    spec = said("edge-features", "nodes' features are weak", "the edges' own features grow clearer")
    ends = [points(spec)[index].data.edge_kappa for index in (0, -1)]
    accuracy = by_model(at(spec, "data.edge_kappa", ends, trials=10), "node_accuracy")
    assert max(accuracy["linear"] + accuracy["gcn"] + accuracy["mlp_gat"] + accuracy["edge_gat"][:1]) < 0.7
    assert accuracy["edge_gat"][1] > 0.9


def test_depth():
    spec = said("depth", "after each of 32 layers", "with a corrected mean")
    rows = {row["model"]: row["by_layer"] for row in gatcore.run(spec | {"trials": 2}).results}
    assert {len(layers) for layers in rows.values()} == {33}
    assert rows["gcn"][-1]["accuracy"]["mean"] == 0.5 < 0.99 < rows["corrected gcn"][-1]["accuracy"]["mean"]


def test_graph_or_features():
    spec = said("graph-or-features", "spectral_gat finds the classes in the graph", "q rises to p")
    first, *_, last = (point.data for point in points(spec))
    assert last.q == last.p
    found = by_model(at(spec, "data.q", [first.q, last.q], trials=2), "graph_accuracy")["spectral_gat"]
    assert found == pytest.approx([1, 0.5], abs=0.05)


def test_cora_twin_and_its_reverse(shared_data):
    twin, noisy = said("cora-twin", "fitted to Cora"), said("cora-feature-noise", "its seven classes")
    (fit,) = gatcore.run(twin | {"sweep": {}, "trials": 1}).spec["data"]["fits"].values()
    assert (fit["n"], fit["class_sizes"]) == (2708, load_named("cora").facts.class_sizes)
    rows = at(noisy, "data.feature_noise", [0, 4], trials=1)
    clean, drowned = by_model(rows, "node_accuracy")["linear"]
    assert clean > 0.5 > drowned


def test_atlas():
    spec = said("atlas", "10,000 worlds", "Half of these random worlds are heterophilous")
    worlds = [point.data for point in points(spec | {"sample": 400})]
    assert (spec["sample"], {it.n for it in worlds}) == (10_000, {1000})
    assert sum(it.heterophilous for it in worlds) / 400 == pytest.approx(0.5, abs=0.1)
