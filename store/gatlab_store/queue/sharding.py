"""Cutting a job into shards: rectangles of points by trials."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from gatcore.cost import Cost
from gatcore.experiments.plan import Plan

LONGEST_SECONDS = 2.0
"""The most that a fault undoes, and that a newcomer waits, unless a single trial takes longer."""
SHORTEST_SECONDS = 0.05
"""Below this, claiming and committing would be much of the work."""
MOST_TRIALS = 2_000
MOST_POINTS = 16
"""Enough for neighbouring points to share a graph. A commit rewrites the rows of each."""
POINT_SECONDS = 0.03
"""Ten times what rewriting a point's rows takes. With less for each point, a shard takes all their trials."""

_SUMMARY_TRIALS = 5_000
_SUMMARY_POINTS = 200

# What the service adds to the computation, fitted to `python -m benchmarks.service estimates`.
_SECONDS_PER_SHARD = 0.012
_SECONDS_PER_ROW = 8e-4
_SECONDS_PER_RECORD = 2.5e-4


class Rectangle(TypedDict):
    stage: str
    point_start: int
    point_stop: int
    trial_start: int
    trial_stop: int
    trials_per_claim: int
    candidate_start: int | None
    candidate_stop: int | None


class Layout(NamedTuple):
    rectangles: list[Rectangle]
    seconds: float
    """For the whole job on one slot, with claiming, storing and summarising."""


def lay_out(plan: Plan, costs: Sequence[Cost], slots: int) -> Layout:
    seconds = [cost.total_seconds(plan.device, plan.trials) / plan.trials for cost in costs]
    repeats = all(cost.distinct_trials and cost.distinct_trials < plan.trials for cost in costs)
    slow_training = plan.trains and len(plan.entries) > 1 and min(seconds) > LONGEST_SECONDS
    if plan.runs_apart or (slow_training and not repeats):
        rectangles = list(candidate_shards(plan.size, plan.trials, len(plan.entries)))
    else:
        rectangles = list(trial_shards(seconds, plan.trials, slots, repeats))
    overhead = plan.size * plan.trials * len(plan.entries) * _SECONDS_PER_RECORD
    for it in (*rectangles, *summary_shards(plan.size, plan.trials)):
        rows = len(points_of(it)) * len(plan.model_names)
        commits = math.ceil(plan.trials / it["trials_per_claim"])
        overhead += commits * ((it["candidate_stop"] or 1) * _SECONDS_PER_SHARD + rows * _SECONDS_PER_ROW)
    return Layout(rectangles, sum(seconds) * plan.trials + overhead)


def points_of(rectangle: Rectangle) -> range:
    return range(rectangle["point_start"], rectangle["point_stop"])


def trial_shards(
    seconds: Sequence[float], trials: int, slots: int, repeats: bool = False
) -> Iterator[Rectangle]:
    """Covers a job whose trials take `seconds` at each point, so that every slot gets some of it.

    Each rectangle spans all trials and is cut as it is claimed, so a submission stores at most one
    row for each point. Where trials only repeat the first few, cutting them apart would compute those again.
    """
    share = sum(seconds) * trials / (2 * max(slots, 2))
    target = min(max(share, SHORTEST_SECONDS), LONGEST_SECONDS)
    start = 0
    while start < len(seconds):
        stop, width = start + 1, seconds[start]
        while stop < min(len(seconds), start + MOST_POINTS):
            fewest_trials = 1 if (stop + 1 - start) * POINT_SECONDS <= target else trials
            if (width + seconds[stop]) * fewest_trials > target:
                break
            width += seconds[stop]
            stop += 1
        most = MOST_TRIALS // (stop - start)
        per_claim = most if repeats or width * most <= target else max(int(target / width), 1)
        yield _rectangle("trials", range(start, stop), trials, per_claim)
        start = stop


def candidate_shards(points: int, trials: int, candidates: int) -> Iterator[Rectangle]:
    """Covers a job so that each claim takes one candidate in one trial, and a fault undoes no more."""
    for point in range(points):
        whole = _rectangle("trials", range(point, point + 1), trials, 1)
        yield {**whole, "candidate_start": 0, "candidate_stop": candidates}


def summary_shards(points: int, trials: int) -> Iterator[Rectangle]:
    """Covers the last step, which reads every trial of a point in order and so cannot cut one."""
    width = min(max(_SUMMARY_TRIALS // trials, 1), _SUMMARY_POINTS)
    for start in range(0, points, width):
        yield _rectangle("summary", range(start, min(start + width, points)), trials, trials)


def _rectangle(stage: str, points: range, trials: int, per_claim: int) -> Rectangle:
    return {
        "stage": stage,
        "point_start": points.start,
        "point_stop": points.stop,
        "trial_start": 0,
        "trial_stop": trials,
        "trials_per_claim": per_claim,
        "candidate_start": None,
        "candidate_stop": None,
    }
