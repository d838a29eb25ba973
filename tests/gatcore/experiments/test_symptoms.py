"""Models that learnt nothing, and the metric that imbalanced data leads with."""

import pytest

import gatcore
from gatcore.datasets import load_named
from gatcore.experiments.plan import make_plan
from tests.support.training import CSBM, means, train

MINESWEEPER = {"source": "dataset", "name": "minesweeper"}
CHAMELEON = {"source": "dataset", "name": "chameleon_filtered"}


def symptoms(row):
    words = {"guessing": "commonest class", "one class": "predicts one class", "improving": "still improving"}
    return {name for name, phrase in words.items() if any(phrase in note for note in row["notes"])}


@pytest.mark.long
def test_on_minesweeper_the_defaults_are_exposed(shared_data):
    outcome = train(MINESWEEPER, ["majority", "mlp", "gcn"], training={"epochs": 60}, trials=2)
    majority, *trained = outcome.results
    assert [means(row)["test_accuracy"] for row in outcome.results] == pytest.approx([0.8] * 3, abs=5e-4)
    assert (means(majority)["test_roc_auc"], means(majority)["test_balanced_accuracy"]) == (0.5, 0.5)
    assert majority["notes"] == []
    assert all("guessing" in symptoms(row) for row in trained)
    assert "one class" in symptoms(trained[0])
    assert "test_roc_auc says more than accuracy" in trained[0]["notes"][0]
    assert outcome.spec["metric"] == "test_roc_auc"


@pytest.mark.long
def test_the_advice_on_scaling_mends_chameleon(shared_data):
    sweep = {"data.scaling": ["auto", "none"]}
    stuck, mended = train(CHAMELEON, ["mlp"], training={"epochs": 150}, sweep=sweep, trials=5).results
    assert "guessing" in symptoms(stuck)
    assert "data.scaling (such as none)" in stuck["notes"][0]
    assert symptoms(mended) == set()


def test_a_run_that_is_cut_short_says_so():
    data = CSBM | {"kappa": 0.7}
    short, enough = train(data, ["mlp"], sweep={"training.epochs": [3, 1000]}, trials=5).results
    assert "improving" in symptoms(short)
    assert symptoms(enough) == set()


def test_a_fixed_model_is_compared_with_the_majority_on_a_dataset_alone(shared_data):
    linear, majority = gatcore.run({"data": MINESWEEPER, "models": ["linear", "majority"]}).results
    assert means(majority)["node_accuracy"] == pytest.approx(0.8)
    assert symptoms(linear) == {"guessing"}
    (blind,) = gatcore.run({"data": CSBM | {"kappa": 0}, "models": ["linear"]}).results
    assert symptoms(blind) == set()


@pytest.mark.parametrize(
    ("fields", "metric"),
    [
        ({"data": CSBM}, None),
        ({"data": CSBM | {"proportions": [3, 2]}}, None),
        ({"data": CSBM | {"proportions": [2, 1]}}, "test_roc_auc"),
        ({"data": CSBM | {"classes": 3, "proportions": [5, 1, 1]}}, "test_balanced_accuracy"),
        ({"data": CHAMELEON}, None),
        ({"data": CHAMELEON | {"one_vs_all": 0}}, "test_roc_auc"),
        ({"data": MINESWEEPER, "metric": "test_accuracy"}, "test_accuracy"),
        ({"data": CHAMELEON, "sweep": {"data.name": ["cora", "minesweeper"]}}, "test_balanced_accuracy"),
    ],
)
def test_imbalanced_data_leads_with_a_metric_that_allows_for_it(shared_data, fields, metric):
    plan, _ = make_plan({"kind": "train", **fields}, facts=lambda name: load_named(name).facts)
    assert plan.spec.get("metric") == metric
