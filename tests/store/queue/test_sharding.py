from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatlab_store.queue.sharding import (
    LONGEST_SECONDS,
    MOST_POINTS,
    MOST_TRIALS,
    summary_shards,
    trial_shards,
)


def claimed(rectangles):
    """The (points, trials) of each claim."""
    return [
        (
            range(each["point_start"], each["point_stop"]),
            range(each["trial_stop"])[first:][: each["trials_per_claim"]],
        )
        for each in rectangles
        for first in range(each["trial_start"], each["trial_stop"], each["trials_per_claim"])
    ]


@given(st.lists(st.floats(0, 30), min_size=1, max_size=60), st.integers(1, 300), st.integers(0, 64))
def test_shards_cover_each_trial_once_and_are_short(seconds, trials, slots):
    shards = claimed(trial_shards(seconds, trials, slots))
    covered = Counter((point, trial) for points, some in shards for point in points for trial in some)
    assert covered == Counter((point, trial) for point in range(len(seconds)) for trial in range(trials))
    for points, some in shards:
        took = sum(seconds[point] for point in points) * len(some)
        assert took <= LONGEST_SECONDS * (1 + 1e-9) or len(points) == len(some) == 1


@pytest.mark.parametrize("slots", [2, 4, 8])
def test_a_sweep_of_under_a_second_reaches_every_slot(slots):
    assert len(claimed(trial_shards([0.002] * 30, 10, slots))) >= slots


def test_a_quick_sweep_commits_each_point_once():
    shards = claimed(trial_shards([0.001] * 30, 10, slots=1))
    assert [point for points, _ in shards for point in points] == list(range(30))


def test_a_long_sweep_keeps_many_points_on_one_graph():
    assert {len(points) for points, _ in claimed(trial_shards([0.01] * 32, 100, slots=2))} == {MOST_POINTS}


def test_a_tiny_job_is_one_shard():
    assert len(claimed(trial_shards([0.001] * 3, 5, slots=8))) == 1


@pytest.mark.parametrize("seconds", [1e-6, 60])
def test_a_million_trials_are_submitted_as_one_row(seconds):
    (rectangle,) = trial_shards([seconds], 1_000_000, slots=2)
    assert rectangle["trials_per_claim"] <= MOST_TRIALS


@pytest.mark.parametrize(("points", "trials"), [(1, 1_000_000), (10_000, 1), (1_000, 1_000), (7, 3)])
def test_summaries_cover_each_point_once_and_whole(points, trials):
    shards = claimed(summary_shards(points, trials))
    assert [point for some, _ in shards for point in some] == list(range(points))
    assert {some for _, some in shards} == {range(trials)}
