"""Fixed-weight models beside trained ones."""

import numpy as np
import pytest

import gatcore
from gatcore import SpecError
from gatcore.experiments.plan import make_plan
from tests.support.training import CSBM, draw_of, means, sample_of, spec, train

FIXED = {"type": "mlp_gat", "name": "written", "fixed": True, "R": 3}
DATA = CSBM | {"kappa": 0.5}
QUICK = {"training": {"epochs": 5}, "trials": 3}


@pytest.fixture(scope="module")
def mixed():
    return train(
        DATA, ["gat", "genie", "linear", "local_bayes", FIXED], baseline="gat", keep=["edges"], **QUICK
    )


def test_each_model_gives_the_numbers_that_it_gives_alone(mixed):
    models = ["genie", "linear", "local_bayes", {"type": "mlp_gat", "name": "written", "R": 3}]
    fixed = gatcore.run({"data": DATA, "models": models, "trials": 3})
    alone = [*train(DATA, ["gat"], **QUICK).results, *fixed.results]
    for row, expected in zip(mixed.results, alone, strict=True):
        assert {name: row["metrics"][name] for name in expected["metrics"]} == expected["metrics"]
    assert [kept.model for kept in mixed.kept] == ["gat", "written"]


def test_a_fixed_model_is_scored_on_the_trained_models_test_nodes(mixed):
    draw, test = draw_of({"data": DATA}), sample_of(DATA).split.test
    expected = ((draw.z > 0) == (draw.y > 0))[test].mean()
    assert mixed.trials[0]["models"]["linear"]["metrics"]["test_accuracy"] == expected


def test_differences_are_paired_by_trial(mixed):
    gaps = [
        trial["models"]["genie"]["metrics"]["test_accuracy"]
        - trial["models"]["gat"]["metrics"]["test_accuracy"]
        for trial in mixed.trials
    ]
    difference = mixed.results[1]["difference"]["metrics"]["test_accuracy"]
    assert (difference["mean"], difference["std"]) == pytest.approx((np.mean(gaps), np.std(gaps, ddof=1)))


def test_theory_and_privileges_are_stated(mixed):
    gat, genie, linear, *_ = mixed.results
    assert linear["theory"]["test_accuracy"]["value"] == pytest.approx(0.6915, abs=1e-4)
    assert any("told the label of every other node" in note for note in genie["notes"])
    assert not any("told" in note for note in gat["notes"] + linear["notes"])


def test_the_resolved_spec_keeps_the_flag(mixed):
    assert [model.get("fixed") for model in mixed.spec["models"]] == [None, True, True, True, True]
    assert make_plan(mixed.spec)[0].spec == mixed.spec


def test_progress_only_rises():
    shares = []
    gatcore.run(spec(DATA, ["genie", "mlp", "gcn"], **QUICK), progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_no_theory_is_given_where_its_assumptions_fail():
    (row,) = train(DATA | {"edge_noise": 0.5}, [{"type": "gcn", "fixed": True}]).results
    assert row["theory"] == {}
    assert row["metrics"]["gamma_inter_mean"]["mean"] < 1 / 30


def test_a_fixed_model_takes_its_sign_from_a_heterophilous_contextual_graph():
    data = {"source": "contextual", "n": 2000, "features": 20, "lambda": -3, "degree": 10, "mu": 30}
    (row,) = train(data, [{"type": "gcn", "fixed": True}]).results
    assert means(row)["test_accuracy"] > 0.7


def test_one_vs_all_gives_both_families_the_same_two_classes(shared_data):
    data = {"source": "dataset", "name": "cora", "one_vs_all": 3}
    outcome = train(data, ["gcn", FIXED], training={"epochs": 150})
    (alone,) = gatcore.run({"data": data, "models": [{"type": "mlp_gat", "R": 3}], "trials": 1}).results
    assert means(outcome.results[1])["test_accuracy"] == means(alone)["node_accuracy"]
    assert means(outcome.results[0])["test_roc_auc"] > 0.8
    assert {pair["target"] for row in outcome.attention for pair in row["by_class"]} == {"3", "not 3"}


@pytest.mark.parametrize(
    ("data", "model", "at", "cause"),
    [
        (DATA | {"classes": 3}, FIXED, "/data/classes", "two classes, not 3"),
        (DATA | {"proportions": [1, 2]}, "local_bayes", "/data/proportions", "equal size"),
        (DATA | {"edge_noise": 0.1}, "local_bayes", "/data/edge_noise", "false edges"),
        ({"source": "dictionary_lookup", "k": 4}, "genie", "/models/0", "only on the source 'csbm'"),
        (DATA, {"type": "lcat", "fixed": True}, "/models/0/fixed", "no fixed-weight model"),
        (DATA, {"type": "genie", "fixed": False}, "/models/0/fixed", "no trained model"),
        (DATA, {"type": "gat", "fixed": "yes"}, "/models/0/fixed", "boolean"),
        (DATA, {"type": "gat", "fixed": True, "heads": 2}, "/models/0/heads", "unknown field"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(data, model, at, cause):
    with pytest.raises(SpecError) as refusal:
        make_plan(spec(data, [model]))
    (fault,) = refusal.value.faults
    assert fault.pointer == at
    assert cause in fault.detail
