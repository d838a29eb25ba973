"""The construction as a starting point, and the ceiling on the contextual model."""

import pytest

import gatcore
from tests.support.training import CSBM, means, train


@pytest.mark.parametrize("layer", ["mlp_gat", "gatv2"])
@pytest.mark.parametrize("changes", [{}, {"p": 0.05, "labels": "bernoulli"}], ids=["p>q", "p<q"])
def test_an_untrained_ansatz_start_is_the_fixed_model(layer, changes):
    data = CSBM | {"kappa": 0.8} | changes
    (fixed,) = gatcore.run({"data": data, "models": [{"type": "mlp_gat", "R": 5}], "trials": 2}).results
    model = {"type": layer, "init": "ansatz", "R": 5, "heads": 2, "residual": True}
    (started,) = train(data, [model], training={"epochs": 0}, trials=2).results
    assert {name: means(started)[name] for name in fixed["metrics"]} == pytest.approx(means(fixed), rel=1e-4)


@pytest.mark.parametrize("p", [0.3, 0.05], ids=["p>q", "p<q"])
def test_edge_auc_runs_from_chance_to_one_with_the_signal(p):
    data, model = {"n": 300, "p": p, "q": 0.1}, {"type": "gatv2", "init": "ansatz"}
    outcome = train(data, [model], training={"epochs": 0}, sweep={"data.kappa": [0, 8]})
    assert [means(row)["edge_auc"] for row in outcome.results] == pytest.approx([0.5, 1], abs=0.03)


@pytest.mark.parametrize(
    ("graph_signal", "mu", "low", "high"),
    [(0.5, 1, 0, 0.08), (0.9, 1.6, 0.3, 0.55), (1.5, 2, 0.82, 0.93), (-1.5, 2, 0.82, 0.93), (0, 3, 0.4, 0.7)],
)
def test_without_labels_amp_bp_detects_classes_only_above_the_threshold(graph_signal, mu, low, high):
    data = {"source": "contextual", "n": 3000, "features": 750, "lambda": graph_signal, "mu": mu}
    (row,) = train(data | {"train_fraction": 0}, None, trials=3).results
    assert low <= means(row)["overlap"] <= high
    assert means(row)["test_accuracy"] == pytest.approx((1 + means(row)["overlap"]) / 2)
    assert ("overlap" in row["theory"]) == (graph_signal**2 + mu**2 / 4 < 1)


def test_amp_bp_is_a_ceiling_for_trained_models():
    data = {"source": "contextual", "n": 1000, "features": 400, "phi": 0.4}
    ceiling, *trained = train(data, ["amp_bp", "mlp", "gcn"], training={"epochs": 60}).results
    assert means(ceiling)["train_accuracy"] == 1
    assert all(0.6 < means(row)["test_accuracy"] < means(ceiling)["test_accuracy"] for row in trained)


def test_amp_bp_copes_with_no_edge_across_the_classes():
    data = {"source": "contextual", "n": 500, "features": 50, "degree": 4, "lambda": 2, "mu": 0}
    assert means(train(data, ["amp_bp"]).results[0])["test_accuracy"] > 0.95
