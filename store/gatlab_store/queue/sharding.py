"""Cutting a job into shards: rectangles of points by trials."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypedDict

from gatcore.cost import Cost
from gatcore.experiments.plan import Plan
from gatlab_store.data.batches import MOST_TRIALS

LONGEST_SECONDS = 2.0
"""The most that a fault undoes, and that a newcomer waits, unless a single trial takes longer."""
SHORTEST_SECONDS = 0.05
"""Below this, claiming and committing would be much of the work."""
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
# A large graph's records and outputs are large too. This guess only keeps a shard of copies small.
_COPYING_SHARE = 1e-3


class Rectangle(TypedDict):
    stage: str
    point_start: int
    point_stop: int
    trial_start: int
    trial_stop: int
    trials_per_claim: int
    candidate_start: int | None
    candidate_stop: int | None
    stored: int | None
    trial_seconds: float


class Stretch(NamedTuple):
    """Consecutive trials at one point, in which the same candidates are stored."""

    trials: range
    stored: frozenset[int]
    cost: Cost
    """One trial of the other candidates."""


class Layout(NamedTuple):
    rectangles: list[Rectangle]
    seconds: float
    """For the whole job on one slot, with claiming, storing and summarising."""


def lay_out(
    plan: Plan, costs: Sequence[Cost], slots: int, stretches: Sequence[Sequence[Stretch]] = ()
) -> Layout:
    """`stretches` has those of each point. By default nothing is stored."""
    stretches = stretches or [[Stretch(range(plan.trials), frozenset(), cost)] for cost in costs]
    rectangles, total = [], plan.size * plan.trials * len(plan.entries) * _SECONDS_PER_RECORD
    for _, group in groupby(range(plan.size), lambda point: [it[:2] for it in stretches[point]]):
        points = list(group)
        afresh = [costs[point].seconds_on(plan.device) for point in points]
        for block in zip(*(stretches[point] for point in points), strict=True):
            trials, stored, _ = block[0]
            seconds = [it.cost.total_seconds(plan.device, len(trials)) / len(trials) for it in block]
            repeats = all(it.cost.distinct_trials and it.cost.distinct_trials < len(trials) for it in block)
            total += sum(seconds) * len(trials)
            if stored:
                copying = len(stored) * _SECONDS_PER_RECORD
                seconds = [
                    it + copying + _COPYING_SHARE * whole for it, whole in zip(seconds, afresh, strict=True)
                ]
            for it in _cut(plan, points[0], trials, stored, seconds, slots, repeats):
                slowest = max(afresh[point - points[0]] for point in points_of(it))
                rectangles.append(it | {"trial_seconds": slowest})
    overhead = sum(_overhead(plan, it) for it in (*rectangles, *summary_shards(plan.size, plan.trials)))
    return Layout(rectangles, total + overhead)


def _overhead(plan: Plan, it: Rectangle) -> float:
    """The seconds that claiming it and rewriting its rows take."""
    cuts = math.ceil((it["trial_stop"] - it["trial_start"]) / it["trials_per_claim"])
    first, stop = it["candidate_start"] or 0, it["candidate_stop"] or 1
    rows = 0 if first else len(points_of(it)) * len(plan.model_names)
    return cuts * ((1 if it["stored"] else stop - first) * _SECONDS_PER_SHARD + rows * _SECONDS_PER_ROW)


def cut_again(
    plan: Plan, points: range, trials: range, candidates: range | None, seconds: float, slots: int
) -> Iterator[Rectangle]:
    """Covers one claim, now that nothing is expected to be stored."""
    if candidates:
        return iter([candidate_shard(points.start, trials, candidates, stored=0)])
    return _cut(plan, points.start, trials, frozenset(), [seconds] * len(points), slots, repeats=False)


def _cut(
    plan: Plan,
    first_point: int,
    trials: range,
    stored: frozenset[int],
    seconds: Sequence[float],
    slots: int,
    repeats: bool,
) -> Iterator[Rectangle]:
    """Covers these trials at neighbouring points, where they take `seconds`."""
    missing, none_stored = len(plan.entries) - len(stored), 0 if plan.reuse else None
    slow_training = plan.trains and missing > 1 and min(seconds) > LONGEST_SECONDS
    if missing and (plan.runs_apart or (slow_training and not repeats)):
        for is_stored, group in groupby(range(len(plan.entries)), stored.__contains__):
            places = list(group)
            candidates, expected = range(places[0], places[-1] + 1), len(places) if is_stored else none_stored
            for point in range(first_point, first_point + len(seconds)):
                yield candidate_shard(point, trials, candidates, expected)
        return
    for it in trial_shards(seconds, len(trials), slots, repeats, copies=not missing):
        points = range(first_point + it["point_start"], first_point + it["point_stop"])
        moved = _rectangle("trials", points, trials, it["trials_per_claim"])
        yield moved | {"stored": len(stored) or none_stored}


def points_of(rectangle: Rectangle) -> range:
    return range(rectangle["point_start"], rectangle["point_stop"])


def trial_shards(
    seconds: Sequence[float], trials: int, slots: int, repeats: bool = False, copies: bool = False
) -> Iterator[Rectangle]:
    """Covers a job whose trials take `seconds` at each point, so that every slot gets some of it.

    Each rectangle spans all trials and is cut as it is claimed, so a submission stores at most one
    row for each point. Where trials only repeat the first few, cutting them apart would compute those again.
    Points that are only copied share nothing, so each stays whole if it can, and then needs no summary.
    """
    share = sum(seconds) * trials / (2 * max(slots, 2))
    target = min(max(share, SHORTEST_SECONDS), LONGEST_SECONDS)
    start = 0
    while start < len(seconds):
        stop, width = start + 1, seconds[start]
        while stop < min(len(seconds), start + MOST_POINTS):
            fewest_trials = trials if copies or (stop + 1 - start) * POINT_SECONDS > target else 1
            if (width + seconds[stop]) * fewest_trials > target:
                break
            width += seconds[stop]
            stop += 1
        most = MOST_TRIALS // (stop - start)
        per_claim = most if repeats or width * most <= target else max(int(target / width), 1)
        yield _rectangle("trials", range(start, stop), range(trials), per_claim)
        start = stop


def candidate_shard(point: int, trials: range, candidates: range, stored: int | None) -> Rectangle:
    """Each claim computes one candidate in one trial, so a fault undoes no more. Or it copies them all."""
    whole = _rectangle("trials", range(point, point + 1), trials, 1)
    return whole | {"candidate_start": candidates.start, "candidate_stop": candidates.stop, "stored": stored}


def summary_shards(points: int, trials: int) -> Iterator[Rectangle]:
    """Covers the last step, which reads every trial of a point in order and so cannot cut one."""
    width = min(max(_SUMMARY_TRIALS // trials, 1), _SUMMARY_POINTS)
    for start in range(0, points, width):
        yield _rectangle("summary", range(start, min(start + width, points)), range(trials), trials)


def _rectangle(stage: str, points: range, trials: range, per_claim: int) -> Rectangle:
    return {
        "stage": stage,
        "point_start": points.start,
        "point_stop": points.stop,
        "trial_start": trials.start,
        "trial_stop": trials.stop,
        "trials_per_claim": per_claim,
        "candidate_start": None,
        "candidate_stop": None,
        "stored": None,
        "trial_seconds": 0,
    }
