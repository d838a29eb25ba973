import numpy as np
import pytest
from scipy import stats

import gatcore
from gatcore.ansatz.threshold import first_success, kappa_grid
from tests.support.training import draw_of

DATA = {"n": 400, "p": 0.5, "q": 0.3}


def thresholds(outcome, model):
    return [trial["models"][model]["metrics"]["kappa_star"] for trial in outcome.trials]


def test_linears_threshold_is_the_most_adverse_noise():
    spec = {"kind": "threshold", "data": DATA, "models": ["linear"], "trials": 3}
    for trial, found in enumerate(thresholds(gatcore.run(spec), "linear")):
        draw = draw_of(spec, trial)
        assert 1 <= found / np.max(-draw.y * draw.scene.noise) <= 1.001


@pytest.mark.parametrize("n", [100, 1000, 10_000, 100_000])
def test_linears_median_threshold_matches_theory(n):
    outcome = gatcore.run({"kind": "threshold", "data": {**DATA, "n": n}, "models": ["linear"], "trials": 60})
    median = stats.norm.ppf(2 ** (-1 / n))
    assert outcome.results[0]["theory"]["kappa_star"]["value"] == pytest.approx(median)
    assert stats.binomtest(sum(kappa < median for kappa in thresholds(outcome, "linear")), 60).pvalue > 1e-3


@pytest.mark.parametrize("criterion", ["perfect", 0.9])
@pytest.mark.parametrize("model", ["gcn", "gat", "mlp_gat", "cat", "oracle", "local_bayes"])
def test_the_search_finds_what_scanning_whole_ansatz_runs_finds(model, criterion):
    def succeeds(kappa):
        (row,) = gatcore.run({"data": {**DATA, "kappa": kappa}, "models": [model], "trials": 1}).results
        return row["metrics"]["node_accuracy"]["mean"] >= (1 if criterion == "perfect" else criterion)

    spec = {"kind": "threshold", "data": DATA, "models": [model], "threshold": {"criterion": criterion}}
    (found,) = thresholds(gatcore.run({**spec, "trials": 1}), model)
    assert succeeds(found)
    assert found == pytest.approx(first_success(succeeds, kappa_grid(20)), rel=1e-3)


def test_the_first_success_counts_even_if_it_does_not_last():
    found = first_success(lambda kappa: 0.1 < kappa < 0.2 or kappa > 3, kappa_grid(20))
    assert 0.1 < found <= 0.1001


def test_a_model_that_never_succeeds_is_censored():
    spec = {"kind": "threshold", "data": {**DATA, "q": 0.5}, "models": ["gcn", "linear"], "trials": 6}
    gcn, linear = gatcore.run(spec).results
    assert (gcn["censored"], linear["censored"]) == (6, 0)
    assert gcn["metrics"]["kappa_star"]["median"] is None
    assert gcn["theory"]["kappa_star"] == {"value": None, "kind": "conjecture", "source": "Conjecture 11"}
