"""Intervals on a dataset, whose trials share their nodes."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

import gatcore
from benchmarks import calibration
from gatcore import Metric, NodeMetric
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.datasets import load_named
from gatcore.experiments.aggregate import OLD_INTERVALS, Tally, final_rows, running_rows
from gatcore.experiments.plan import Plan
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.results.outcomes import pack, unpack, unpack_part
from gatcore.results.statistics import Z, paired_interval
from tests.support.plugins import plugged_in

CORA = {"source": "dataset", "name": "cora", "one_vs_all": 3}
SPLITS = {"source": "dataset", "name": "chameleon_filtered", "one_vs_all": 0}


def width(statistic):
    low, high = statistic["ci95"]
    return high - low


def outcomes(outcome, model, metric="node_accuracy"):
    return unpack(outcome.trials[0]["models"][model]["outcomes"][metric])


@pytest.fixture(scope="module")
def cora(shared_data):
    return gatcore.run({"data": CORA, "models": ["gcn", "mlp_gat", "gatv2"], "baseline": "gcn"})


def test_identical_trials_get_wilsons_interval_over_the_test_nodes(cora):
    correct, found = outcomes(cora, "gcn"), cora.results[0]["metrics"]["node_accuracy"]
    assert (len(correct), found["mean"]) == (1000, pytest.approx(correct.mean()))
    expected = stats.binomtest(int(correct.sum()), 1000).proportion_ci(method="wilson")
    assert found["ci95"] == pytest.approx(list(expected))
    assert found["std"] == pytest.approx(0, abs=1e-12)
    assert found["covers"] == "the choice of test nodes, for this training set"


def test_a_difference_that_mcnemar_does_not_find_is_not_claimed(cora):
    theirs, ours = outcomes(cora, "gcn"), outcomes(cora, "mlp_gat")
    gained, lost = int((ours & ~theirs).sum()), int((theirs & ~ours).sum())
    assert stats.binomtest(gained, gained + lost).pvalue == pytest.approx(0.34, abs=0.01)
    difference = cora.results[1]["difference"]["metrics"]["node_accuracy"]
    assert difference["mean"] == pytest.approx(0.006)
    assert difference["ci95"] == pytest.approx([0.006 - 0.0104, 0.006 + 0.0104], abs=3e-4)


@pytest.mark.parametrize("pairs", [40, 1000])
def test_the_paired_interval_excludes_zero_exactly_when_mcnemar_rejects(pairs):
    for gained, lost in product(range(20), repeat=2):
        mean = (gained - lost) / pairs
        low, high = paired_interval(mean, ((gained + lost) / pairs - mean**2) / pairs, pairs, 1)
        assert low < mean < high
        assert (low > 0 or high < 0) == (abs(gained - lost) > Z * np.sqrt(gained + lost))


def test_roc_auc_gets_the_variance_that_the_jackknife_gives(shared_data):
    class Recording(FixedModel):
        def prepare(self, draw):
            seen.append(draw.z)
            return Rule(output=draw.z)

    seen = []
    with plugged_in(mine=Recording):
        outcome = gatcore.run({"data": CORA, "models": ["mine"]})
    nodes, labels, _ = unpack_part(outcome.trials[0]["split"]["parts"]["test"])
    without = [roc_auc(np.delete(seen[0][nodes], out), np.delete(labels, out) == 1) for out in range(1000)]
    expected = 2 * Z * np.sqrt(999 * np.var(without))
    assert width(outcome.results[0]["metrics"]["test_roc_auc"]) == pytest.approx(expected, rel=0.02)
    assert len(seen) == 1, "the ten identical trials must be computed once"


def test_every_statistic_says_what_it_covers(cora):
    for row in cora.results:
        compared = row.get("difference", {"metrics": {}})["metrics"]
        for statistic in [*row["metrics"].values(), *compared.values()]:
            assert statistic["ci95"][0] <= statistic["mean"] + 1e-12
            assert statistic["mean"] <= statistic["ci95"][1] + 1e-12
            assert (width(statistic) == 0) == statistic["covers"].startswith("nothing")
    metrics = cora.results[1]["metrics"]
    assert metrics["entropy"]["covers"] == "nothing, because the value is exact for this graph"
    assert metrics["perfect"]["ci95"] == pytest.approx([0, 0.793], abs=1e-3)


def test_trials_that_reuse_splits_change_no_interval(shared_data):
    spec = {"data": SPLITS, "models": ["linear", "gcn"], "baseline": "linear"}
    few, many = (gatcore.run(spec | {"trials": trials}).results[1] for trials in (10, 200))
    for part in (lambda row: row["metrics"], lambda row: row["difference"]["metrics"]):
        for name, statistic in part(few).items():
            assert part(many)[name]["ci95"] == pytest.approx(statistic["ci95"]), name
    assert few["metrics"]["node_accuracy"]["covers"] == "the choice of test nodes and the split"
    assert few["metrics"]["gamma_self_mean"]["covers"] == "the split"


def test_fresh_splits_cannot_shrink_an_interval_below_the_graphs_own_size(shared_data):
    unsplit = replace(load_named("chameleon_filtered"), splits=np.empty((0, 890), np.int8))
    spec = {"data": SPLITS, "models": ["linear"], "trials": 300}
    found = gatcore.run(spec, datasets={"chameleon_filtered": unsplit}).results[0]["metrics"]["node_accuracy"]
    with_every_node = 2 * Z * np.sqrt(found["mean"] * (1 - found["mean"]) / 890)
    assert 0.7 < width(found) / with_every_node < 1.1
    assert width(found) > 4 * 2 * Z * found["std"] / np.sqrt(300)


@pytest.mark.parametrize(
    ("data", "trials", "covers"),
    [
        (CORA, 1, "the choice of test nodes, for this training set and this one seed"),
        (CORA, 3, "the choice of test nodes and the seed, for this training set"),
        (SPLITS, 3, "the choice of test nodes, the split and the seed"),
    ],
)
def test_a_trained_model_adds_its_seed(shared_data, data, trials, covers):
    spec = {"kind": "train", "data": data, "models": ["linear", "mlp"], "baseline": "mlp", "trials": trials}
    linear, mlp = gatcore.run(spec | {"training": {"epochs": 3}}).results
    assert mlp["metrics"]["test_accuracy"]["covers"] == covers
    assert mlp["metrics"]["val_accuracy"]["covers"] == covers.replace("test", "validation")
    assert linear["difference"]["metrics"]["test_roc_auc"]["covers"] == covers
    assert "seed" not in linear["metrics"]["test_accuracy"]["covers"]


def test_a_plug_ins_metrics_never_get_false_certainty(shared_data):
    class Hinge(NodeMetric):
        def per_node(self, predictions):
            return np.maximum(1 - (2 * predictions.labels - 1) * predictions.margins, 0).astype(np.float32)

    class Reporting(FixedModel):
        reported_metrics = (Hinge("hinge", "Hinge loss", 0, better="lower"), Metric("own", "Own"))

        def prepare(self, draw):
            return Rule(output=draw.z, metrics={"own": float(draw.z.std()), "undeclared": 2.0})

    with plugged_in(mine=Reporting):
        one, ten = (gatcore.run({"data": data, "models": ["mine"]}) for data in (CORA, SPLITS))
    metrics, losses = one.results[0]["metrics"], outcomes(one, "mine", "hinge")
    assert width(metrics["hinge"]) == pytest.approx(2 * Z * losses.std() / np.sqrt(1000), rel=1e-4)
    assert metrics["own"]["ci95"] is metrics["undeclared"]["ci95"] is None
    own, overlap = ten.results[0]["metrics"]["own"], ten.trials[-1]["split"]["test_to_train"]
    assert width(own) == pytest.approx(2 * stats.t.ppf(0.975, 9) * own["std"] * np.sqrt(1 / 10 + overlap))


def test_a_running_job_shows_no_interval_that_it_cannot_stand_by(cora):
    tally = Tally("gcn")
    for record in cora.trials:
        tally.add(record)
    row = running_rows(Plan.load(cora.spec), 0, tally).results[1]
    assert row["metrics"]["node_accuracy"]["mean"] == cora.results[1]["metrics"]["node_accuracy"]["mean"]
    assert not any(it["ci95"] for it in [*row["metrics"].values(), *row["difference"]["metrics"].values()])


def test_trials_from_the_first_release_keep_its_intervals_with_a_note(cora):
    old, *new = json.loads(json.dumps(cora.trials))
    del old["split"], old["majority"]
    for model in old["models"].values():
        del model["outcomes"], model["metrics"]["test_roc_auc"]
    row = final_rows(Plan.load(cora.spec), 0, [old, *new]).results[1]
    assert row["difference"]["metrics"]["node_accuracy"]["ci95"] == pytest.approx([0.006, 0.006])
    assert OLD_INTERVALS in row["notes"]
    assert "test_roc_auc" not in row["metrics"]


def test_outcomes_are_compact(cora):
    assert len(cora.trials[0]["models"]["gcn"]["outcomes"]["node_accuracy"]) < 250
    for values in (np.array([True, False, True]), np.array([0.5, -2], np.float16), np.zeros(0, bool)):
        np.testing.assert_array_equal(unpack(pack(values)), values, strict=True)


def test_a_sweep_from_no_shift_to_a_shift_shares_no_projection(shared_data):
    spec = {"data": CORA, "models": ["linear"], "trials": 1}
    swept = gatcore.run(spec | {"sweep": {"data.shift": [None, 1]}}).results
    (alone,) = gatcore.run(spec | {"data": CORA | {"shift": 1}}).results
    assert swept[1]["metrics"] == alone["metrics"] != swept[0]["metrics"]


def test_a_short_calibration_misses_rarely_and_finds_a_gap():
    """Of 100 intervals that each miss one time in 20, more than 13 miss with a chance below 1 in 2,000."""
    for missed, found in calibration.calibrate(calibration.CASES["nothing"](), 100).values():
        assert missed <= 0.13
        assert found >= 0.8
