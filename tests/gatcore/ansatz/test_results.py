"""Whole experiments against the paper's numbers, theory, and each other."""

import csv
import math

import pytest
from scipy import stats

import gatcore
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.runtime import Runtime

# With some 120 comparisons, chance alone passes four standard errors in under one run in a hundred.
STANDARD_ERRORS = 4


@pytest.mark.parametrize(("preset", "axis"), [("easy-regime", "q"), ("distance-wide-gap", "distance")])
def test_presets_agree_with_the_authors_code(shared_reference, preset, axis):
    with (shared_reference / "synthetic.csv").open() as file:
        published = [line for line in csv.DictReader(file) if line["preset"] == preset]
    results = gatcore.run({**gatcore.preset(preset), "trials": 40}).results
    assert len(published) == 60
    for line in published:
        (row,) = (
            row
            for row in results
            if row["model"] == line["model"]
            and math.isclose(row["point"][f"data.{axis}"], float(line[axis]), rel_tol=1e-5)
        )
        ours, theirs = row["metrics"][line["metric"]], float(line["mean"])
        their_std = float(line["std_over_trials"] or ours["std"])
        if line["metric"] == "edge_accuracy_intra":
            # Their code counts the 1,000 self-loops as correct intra-class edges.
            edges = 1000 * 499 * 0.5
            theirs = (theirs * (edges + 1000) - 1000) / edges
        rounding = 5e-5 * theirs
        allowed = STANDARD_ERRORS * math.sqrt((ours["std"] ** 2 + their_std**2) / 40) + rounding
        assert abs(ours["mean"] - theirs) <= allowed, line


@pytest.mark.parametrize(("q", "labels"), [(0.2, "balanced"), (0.7, "bernoulli")])
def test_every_exact_prediction_holds(q, labels):
    data = {"n": 200, "p": 0.4, "q": q, "labels": labels}
    spec = {
        "data": data,
        "models": ["linear", "mlp_gat"],
        "sweep": {"data.kappa": [0, 1, 2.7]},
        "trials": 300,
    }
    checked = 0
    for row in gatcore.run(spec).results:
        for name, prediction in row["theory"].items():
            measured = row["metrics"][name]
            assert prediction["kind"] == "exact"
            if name == "perfect":
                assert stats.binomtest(round(300 * measured["mean"]), 300, prediction["value"]).pvalue > 1e-4
            else:
                assert (
                    abs(measured["mean"] - prediction["value"])
                    <= STANDARD_ERRORS * measured["std"] / 300**0.5
                )
            checked += 1
    assert checked == 12


def test_theory_values_and_flags():
    data = {"n": 1000, "p": 0.5, "kappa": 0.5}
    spec = {"data": data, "models": ["linear", "mlp_gat"], "sweep": {"data.q": [0.01, 0.45]}, "trials": 1}
    linear, mlp_gat, crowded, _ = gatcore.run(spec).results
    assert linear["theory"]["node_accuracy"]["value"] == pytest.approx(0.69146, abs=1e-5)
    assert mlp_gat["theory"]["edge_accuracy_inter"]["value"] == pytest.approx(0.57332, abs=1e-5)
    assert ["log²n" in linear["notes"][0], "Lemma 12" in linear["notes"][1]] == [True, True]
    assert crowded["notes"] == []


def test_no_model_but_the_oracle_beats_the_genie():
    models = ["genie", "linear", "gcn", "gat", "mlp_gat", "tuned_mlp_gat", "cat", "sign", "local_bayes"]
    data = {"n": 300, "p": 0.04, "labels": "bernoulli"}
    sweep = {"data.q": [0.02, 0.04, 0.06], "data.kappa": [0.3, 1.5]}
    spec = {"data": data, "models": models, "sweep": sweep, "baseline": "genie", "trials": 30}
    leads = [
        row["difference"]["metrics"]["node_accuracy"]
        for row in gatcore.run(spec).results
        if "difference" in row
    ]
    assert len(leads) == 48
    assert all(lead["mean"] <= STANDARD_ERRORS * lead["std"] / 30**0.5 for lead in leads)


def test_tuning_picks_averaging_on_a_good_graph_and_the_features_on_a_useless_one():
    data = {"n": 400, "p": 0.5, "kappa": 1}
    spec = {
        "data": data,
        "models": [{"type": "tuned_mlp_gat", "R": [0, 1e6]}],
        "sweep": {"data.q": [0.1, 0.5]},
    }
    assert [row["metrics"]["chosen_R"]["mean"] for row in gatcore.run(spec).results] == [0, 1e6]


def test_a_trials_numbers_depend_on_nothing_beside_it():
    data = {"n": 150, "p": 0.5, "labels": "bernoulli"}
    sweep = {"data.q": [0.01, 0.3], "data.kappa": [0.5, 2]}
    models = ["gcn", "gat", "mlp_gat", "cat", "tuned_mlp_gat"]
    together = gatcore.run(
        {"data": data, "models": models, "sweep": sweep, "trials": 4, "seed": 7}, threads=2
    )
    for model in models:
        plan, _ = make_plan(
            {"data": {**data, "q": 0.3, "kappa": 2}, "models": [model], "trials": 9, "seed": 7}
        )
        (alone,) = run_trials(plan, range(1), range(2, 3), Runtime())
        assert alone.record["models"][model] == together.trials[3 * 4 + 2]["models"][model]


def test_seeds_and_trials_give_different_draws():
    spec = {"data": {"n": 100, "p": 0.5, "q": 0.3, "kappa": 1}, "models": ["mlp_gat"], "trials": 3}
    trials = [trial for seed in (0, 1) for trial in gatcore.run({**spec, "seed": seed}).trials]
    assert len({trial["models"]["mlp_gat"]["metrics"]["gamma_intra_mean"] for trial in trials}) == 6


def test_progress_rises_to_one():
    shares = []
    gatcore.run({"data": {"n": 3000, "p": 0.5, "q": 0.3, "kappa": 1}, "trials": 4}, progress=shares.append)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1
