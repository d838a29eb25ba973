import json

import numpy as np
import pytest
from scipy import stats

import gatcore
from gatcore.experiments.aggregate import Tally, final_rows, running_rows
from gatcore.experiments.plan import make_plan
from gatcore.results.statistics import censored_median, wilson_interval

SPEC = {"data": {"n": 60, "p": 0.5, "q": 0.3, "kappa": 1}, "baseline": "gcn", "trials": 9}


@pytest.fixture(scope="module")
def outcome():
    return gatcore.run(SPEC)


def accuracies(outcome, model):
    return np.array([trial["models"][model]["metrics"]["node_accuracy"] for trial in outcome.trials])


def records(values_by_model, **flags):
    """One trial for each value, flagged where the value is None."""
    for trial, values in enumerate(zip(*values_by_model.values(), strict=True)):
        models = {
            name: {"metrics": {"kappa_star": value}, "heads": [], **(flags if value is None else {})}
            for name, value in zip(values_by_model, values, strict=True)
        }
        yield {"point": 0, "trial": trial, "models": models}


def test_a_row_holds_the_trials_statistics(outcome):
    values = accuracies(outcome, "linear")
    assert outcome.results[0]["metrics"]["node_accuracy"] == {
        "mean": pytest.approx(values.mean()),
        "std": pytest.approx(values.std(ddof=1)),
        "median": np.median(values),
        "ci95": pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval())),
    }


def test_a_difference_from_the_baseline_is_paired_by_trial(outcome):
    paired = stats.ttest_rel(accuracies(outcome, "gat"), accuracies(outcome, "gcn"))
    rows = {row["model"]: row for row in outcome.results}
    assert "difference" not in rows["gcn"]
    assert rows["gat"]["difference"]["baseline"] == "gcn"
    interval = rows["gat"]["difference"]["metrics"]["node_accuracy"]["ci95"]
    assert interval == pytest.approx(list(paired.confidence_interval()))


def test_stored_tallies_merge_in_any_order_to_the_final_rows_without_medians(outcome):
    plan, total = make_plan(SPEC)[0], Tally("gcn")
    for shard in (outcome.trials[5:], outcome.trials[:2], outcome.trials[2:5]):
        tally = Tally("gcn")
        for record in shard:
            tally.add(json.loads(json.dumps(record)))
        total.merge(Tally("gcn", json.loads(json.dumps(tally.state))))
    rows = running_rows(plan, 0, total)
    for running, final in zip(rows.results, outcome.results, strict=True):
        for name, statistic in running["metrics"].items():
            assert statistic["median"] is None
            assert statistic["mean"] == pytest.approx(final["metrics"][name]["mean"])
            assert statistic["std"] == pytest.approx(final["metrics"][name]["std"])
    assert [row["histogram"] for row in rows.attention] == [row["histogram"] for row in outcome.attention]


def test_attention_rows_pool_the_edges_of_all_trials(outcome):
    for row in outcome.attention:
        groups = row["groups"]
        assert groups["self"]["count"] == 9 * 60
        assert sum(group["count"] * group["mean"] for group in groups.values()) == pytest.approx(
            9 * 60, rel=1e-5
        )
        assert (
            sum(pair["count"] for pair in row["by_class"])
            == groups["intra"]["count"] + groups["inter"]["count"]
        )


@pytest.mark.parametrize("successes", [0, 3, 10])
def test_wilson_interval(successes):
    expected = stats.binomtest(successes, 10).proportion_ci(method="wilson")
    assert wilson_interval(successes, 10) == pytest.approx(list(expected))


@pytest.mark.parametrize(
    ("values", "censored", "expected"),
    [
        (range(1, 6), 0, (3, None)),
        (range(1, 7), 0, (3.5, [1, 6])),
        (range(1, 21), 0, (10.5, [6, 15])),
        (range(1, 13), 8, (10.5, [6, None])),
        (range(1, 11), 10, (None, [6, None])),
    ],
)
def test_the_medians_interval_comes_from_order_statistics(values, censored, expected):
    assert censored_median(list(values), censored) == expected


def test_censored_draws_are_counted_and_rank_last():
    plan, _ = make_plan({"kind": "threshold", "data": {"n": 9, "p": 1, "q": 0}, "models": ["gcn", "gat"]})
    some, all_of_them = final_rows(plan, 0, records({"gcn": [1, None, 2], "gat": [None] * 3}, censored=True))[
        0
    ]
    assert (some["censored"], all_of_them["censored"]) == (1, 3)
    assert some["metrics"]["kappa_star"] == {"mean": None, "std": None, "median": 2, "ci95": None}
    assert all_of_them["metrics"]["kappa_star"]["median"] is None


def test_points_that_repeat_a_swept_value_say_so():
    sweep = {"data.n": {"start": 20, "stop": 21, "steps": 3}}
    rows = gatcore.run(
        {"data": {"p": 0.5, "q": 0.1, "kappa": 1}, "models": ["linear"], "sweep": sweep}
    ).results
    assert [any("repeats data.n = 20." in it for it in row["notes"]) for row in rows] == [True, True, False]
