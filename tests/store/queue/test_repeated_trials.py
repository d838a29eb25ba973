"""Trials that only repeat a dataset's splits cost next to nothing, and stay together."""

import pytest

from gatcore.datasets import load_named
from gatcore.experiments.plan import make_plan
from gatlab_store.queue.sharding import trial_shards

DATA = {"source": "dataset", "name": "minesweeper"}


def cost_of(**fields):
    return make_plan({"data": DATA, **fields}, facts=lambda name: load_named(name).facts)[1][0]


def test_the_estimate_counts_each_split_once(shared_data):
    cost = cost_of()
    assert cost.total_seconds("cpu", 5) == pytest.approx(5 * cost.seconds)
    assert 10 * cost.seconds < cost.total_seconds("cpu", 200) < 30 * cost.seconds


@pytest.mark.parametrize(
    "fields", [{"models": ["linear", "mlp"]}, {"models": ["linear"], "data": DATA | {"edge_noise": 0.1}}]
)
def test_trials_that_depend_on_the_seed_never_repeat(shared_data, fields):
    assert cost_of(kind="train", **fields).distinct_trials is None


def test_repeated_trials_are_claimed_together():
    (apart,), (together,) = (trial_shards([0.1], 200, 4, repeats) for repeats in (False, True))
    assert apart["trials_per_claim"] < 200 <= together["trials_per_claim"]
