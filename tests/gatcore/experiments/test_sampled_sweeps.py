"""`sample`: random points in place of a grid, and what attention gains at each."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

import gatcore
from gatcore.experiments.plan import Plan, make_plan
from gatcore.figures import atlas, render
from gatcore.results.gain import Contest
from gatcore.results.metrics import METRICS

DATA = {"n": 100, "p": 0.3, "q": 0.1, "kappa": 1}
SWEEP = {
    "data.kappa": {"start": 0.1, "stop": 10, "scale": "log"},
    "data.q": {"start": 0.5, "stop": 0.1},
    "data.classes": {"start": 2, "stop": 4},
    "data.degree_exponent": [2.5, None],
}


def values(points, sweep=SWEEP, **fields):
    plan = Plan.load(
        make_plan({"data": DATA, "models": ["gcn"], "sweep": sweep, "sample": points, **fields})[0].spec
    )
    assert plan.size == points
    return {path: [plan.point(index).coordinates[path] for index in range(points)] for path in sweep}


def test_each_axis_is_drawn_evenly_on_its_own_scale():
    kappa, q, classes, exponents = values(900).values()
    assert stats.kstest(kappa, stats.loguniform(0.1, 10).cdf).pvalue > 1e-4
    assert stats.kstest(q, stats.uniform(0.1, 0.4).cdf).pvalue > 1e-4
    assert stats.spearmanr(kappa, q).pvalue > 1e-4
    for drawn, allowed in ((classes, {2, 3, 4}), (exponents, {2.5, None})):
        assert set(drawn) == allowed
        assert stats.chisquare(list(Counter(drawn).values())).pvalue > 1e-4


def test_only_the_seed_changes_a_points_values():
    few = values(5, {"data.q": SWEEP["data.q"]})["data.q"]
    assert few == values(20)["data.q"][:5] != values(5, seed=1)["data.q"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"sample": 5}, "sweep"),
        ({"sweep": SWEEP}, "steps"),
        ({"sweep": SWEEP, "sample": 10**12}, "GATLAB_MAX_POINTS"),
        ({"sweep": {"data.q": {"start": 0.5, "stop": 2}}, "sample": 50}, "less than or equal to 1"),
    ],
)
def test_a_bad_sample_is_refused(fields, cause):
    with pytest.raises(gatcore.SpecError, match=cause):
        make_plan({"data": DATA, "models": ["gcn"], **fields})


def test_the_gain_is_over_the_better_rival_and_its_interval_is_paired():
    names = ["linear", "gcn", "posterior_gat"]
    spec = {"data": DATA, "models": names, "sweep": SWEEP, "sample": 6, "baseline": names[2], "trials": 5}
    outcome, contest = gatcore.run(spec), Contest.among({it: it for it in names}, names[2])
    scores = [[it["models"][name]["metrics"]["node_accuracy"] for name in names] for it in outcome.trials]
    for index, trials in enumerate(np.reshape(scores, (6, 5, 3))):
        gain = contest.gain(outcome.results[3 * index : 3 * index + 3], names[2], METRICS["node_accuracy"])
        leads = trials[:, 2:] - trials[:, :2]
        margins = stats.t.ppf(0.975, 4) * leads.std(axis=0, ddof=1) / 5**0.5
        assert gain.mean == pytest.approx(leads.mean(axis=0).min())
        assert gain.interval == pytest.approx([(leads.mean(axis=0) + it).min() for it in (-margins, margins)])


def test_a_censored_world_raises_a_line_of_thresholds_and_is_never_left_out():
    trait = atlas._Trait("classes", np.repeat([2.0, 3.0], 3))
    _, medians, _ = atlas._binned(trait, np.array([1, 2, np.inf, 0.1, np.inf, np.inf]), by_median=True)
    np.testing.assert_array_equal(medians, [2, np.nan])
    spec = {
        "kind": "threshold",
        "data": {"n": 60, "p": 0.3},
        "threshold": {"criterion": 0.9, "kappa_max": 1.5},
    }
    outcome = gatcore.run(
        spec | {"models": ["gcn"], "sweep": {"data.q": [0.01, 0.3]}, "sample": 6, "trials": 2}
    )
    drawn = render("worlds", "svg", outcome.spec, outcome.results, outcome.attention).decode()
    assert "counts as the highest" in drawn
