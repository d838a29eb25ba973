"""Cutting a job into shards: rectangles of points by trials."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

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


class Rectangle(TypedDict):
    stage: str
    point_start: int
    point_stop: int
    trial_start: int
    trial_stop: int
    trials_per_claim: int
    candidate_start: int | None
    candidate_stop: int | None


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
