"""Estimates at the workers' measured speed."""

import pytest

from gatcore.cost import Speeds
from gatcore.errors import SpecError
from gatcore.experiments.plan import make_plan
from gatcore.limits import Limits

SPEC = {"kind": "train", "data": {"n": 1000, "p": 0.05, "q": 0.01, "kappa": 1}, "models": ["gat"]}


def seconds(device, speeds, **limits):
    _, (cost,) = make_plan(SPEC | {"device": device}, Limits(**limits), speeds=Speeds(speeds))
    return cost.seconds_on(device)


def test_an_estimate_goes_by_the_mean_speed_of_the_slots_that_could_run_it():
    speeds = {("cpu", "trained"): [0.2, 0.3], ("cpu", "fixed"): [9], ("cuda", "trained"): [2]}
    assert seconds("auto", speeds) == pytest.approx(4 * seconds("auto", {}))
    assert seconds("cuda", speeds) == pytest.approx(seconds("cuda", {}) / 2)


def test_only_a_measured_gpu_refuses_a_spec_for_its_time():
    limit = seconds("cuda", {}) / 2
    assert seconds("cuda", {}, max_trial_seconds=limit) > limit
    assert seconds("cuda", {("cuda", "trained"): [1, 3]}, max_trial_seconds=limit)
    with pytest.raises(SpecError, match="GATLAB_MAX_TRIAL_SECONDS"):
        seconds("cuda", {("cuda", "trained"): [1]}, max_trial_seconds=limit)


def test_a_slow_processor_refuses_no_spec_that_an_unmeasured_one_takes():
    limit = 1.01 * seconds("cpu", {})
    assert seconds("cpu", {("cpu", "trained"): [0.1]}, max_trial_seconds=limit) > limit
