"""Intervals for trials that share one graph's nodes, and so are not independent.

A score's variance has two parts. The nodes' part adds up each node's influence on the mean over all the
trials, so a node that is tested again and again counts once. The trials' part is the spread between splits,
or with a single split between seeds.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.results.metrics import Metric, NodeMetric, Rate
from gatcore.results.outcomes import unpack, unpack_part
from gatcore.results.records import ModelRecord, SplitRecord
from gatcore.results.rows import Statistic
from gatcore.results.statistics import Z, paired_interval, student_quantile, wilson_interval

_NODES = {"test": "the choice of test nodes", "val": "the choice of validation nodes"}
_EXACT = "nothing, because the value is exact for this graph"


class _Spread(NamedTuple):
    """How much a mean over trials varies with the splits or the seeds, of which there are `groups`."""

    variance: float
    groups: int

    @property
    def quantile(self) -> float:
        return student_quantile(self.groups - 1) if self.groups > 1 else Z


class _Interval(NamedTuple):
    ends: list[float | None]
    covers: str
    degrees_of_freedom: float | None = None


class Paired(NamedTuple):
    """One model's outcome on each held-out node of one trial, minus another model's if there is one."""

    part: str
    size: int
    """Of the whole graph."""
    right_or_wrong: bool
    nodes: Integers
    outcomes: Floats
    centres: Floats
    """The mean of the outcomes that the metric averages each one with."""
    weights: Floats

    def among(self, members: Mask) -> tuple[float, "Paired"]:
        """The weighted mean over some of the nodes, and those nodes alone."""
        outcomes, weights = self.outcomes[members], self.weights[members] / self.weights[members].sum()
        mean = float(weights @ outcomes)
        centres = np.full(len(outcomes), mean)
        return mean, self._replace(
            nodes=self.nodes[members], outcomes=outcomes, centres=centres, weights=weights
        )


def pair_nodes(
    metric: Metric, split: SplitRecord, own: ModelRecord, other: ModelRecord | None
) -> Paired | None:
    """None if the metric has no value for each node."""
    packed = [model.get("outcomes", {}).get(metric.name) for model in (own, other) if model]
    if not (isinstance(metric, NodeMetric) and all(packed)):
        return None
    ours, *theirs = (unpack(text or "") for text in packed)
    outcomes = ours.astype(np.float64) - sum(theirs)
    nodes, labels, size = unpack_part(split["parts"][metric.held_out_part])
    strata = labels if metric.by_class else np.zeros_like(labels)
    centres = np.bincount(strata, outcomes)[strata] / np.bincount(strata)[strata]
    return Paired(
        metric.held_out_part, size, ours.dtype == bool, nodes, outcomes, centres, metric.weights(labels)
    )


class SharedNodes:
    """One metric of one model, or its difference from another model's, over the trials at one point."""

    def __init__(self, metric: Metric, paired: bool, seeded: bool) -> None:
        """`seeded` says whether the seed can change the value once the split is fixed."""
        self._metric, self._paired, self._seeded = metric, paired, seeded
        self._values: list[float] = []
        self._splits: list[int] = []
        self._overlap = 0.0
        self._part = ""
        # Each node's influence and weight, summed over the trials.
        self._influence: Floats = np.zeros(0)
        self._weight: Floats = np.zeros(0)
        self._right_or_wrong = False
        # The squares of the influences within each trial, and within each split that may come again.
        self._trial_squares = 0.0
        self._by_split: dict[int, Floats] = {}

    def add(self, value: float, split: SplitRecord, own: ModelRecord, other: ModelRecord | None) -> None:
        self.add_nodes(value, split, pair_nodes(self._metric, split, own, other))

    def add_nodes(self, value: float, split: SplitRecord, paired: Paired | None) -> None:
        self._values.append(value)
        self._splits.append(split["index"])
        self._overlap = split["test_to_train"]
        if paired is None:
            return
        self._part, self._right_or_wrong = paired.part, paired.right_or_wrong
        if not len(self._weight):
            self._influence, self._weight = np.zeros(paired.size), np.zeros(paired.size)
        influence = paired.weights * (paired.outcomes - paired.centres)
        self._influence[paired.nodes] += influence
        self._trial_squares += float(influence @ influence)
        if split["reused"]:
            self._by_split[split["index"]] = self._by_split.get(split["index"], 0) + influence
        self._weight[paired.nodes] += paired.weights

    def nodes_interval(self, mean: float) -> list[float | None]:
        """A difference's interval if the tested nodes were all that is uncertain."""
        trials = len(self._values)
        variance = max(float(self._influence @ self._influence), self._trial_squares) / trials**2
        return paired_interval(mean, variance, trials**2 / float(self._weight @ self._weight), self._reach())

    def least_margin(self) -> float:
        """The half-width that a difference's interval would keep, however many trials were added."""
        low, high = paired_interval(0, *self._of_nodes(self._spread()), self._reach())
        return ((high or 0) - (low or 0)) / 2

    def describe(self, statistic: Statistic) -> Statistic:
        """The statistic, with this interval in place of the one for independent trials."""
        mean, spread = statistic["mean"], self._spread()
        assert mean is not None
        found = self._from_nodes(mean, spread) if self._part else self._from_values(mean, spread)
        if found is None:
            return {**statistic, "ci95": None}
        ends = found.ends if self._paired else self._metric.within_range(mean, found.ends)
        described: Statistic = {**statistic, "ci95": ends, "covers": found.covers}
        if found.degrees_of_freedom:
            described["degrees_of_freedom"] = found.degrees_of_freedom
        return described

    def _spread(self) -> _Spread:
        """Trials on one split are not independent of each other, so each split counts once."""
        by_split = len(set(self._splits)) > 1 or not self._seeded
        mean = sum(self._values) / len(self._values)
        deviations: dict[int, float] = defaultdict(float)
        for trial, (split, value) in enumerate(zip(self._splits, self._values, strict=True)):
            deviations[split if by_split else trial] += (value - mean) / len(self._values)
        groups = len(deviations)
        squares = sum(deviation**2 for deviation in deviations.values())
        return _Spread(squares * groups / (groups - 1) if groups > 1 else 0.0, groups)

    def _of_nodes(self, spread: _Spread) -> tuple[float, float]:
        """The nodes' part of the variance, and how many equally weighted nodes the tested ones are worth."""
        trials = len(self._values)
        of_nodes = float(self._influence @ self._influence) / trials**2
        if spread.groups > 1:
            # The spread already holds each group's own noise, which leaves what the groups have in common.
            own = (
                sum(float(it @ it) for it in self._by_split.values())
                if len(self._by_split) > 1
                else self._trial_squares
            )
            of_nodes = max(of_nodes - own / trials**2, 0) * spread.groups / (spread.groups - 1)
        return of_nodes, trials**2 / float(self._weight @ self._weight)

    def _from_nodes(self, mean: float, spread: _Spread) -> _Interval:
        of_nodes, nodes = self._of_nodes(spread)
        # The spread is known less well than the nodes' part, so it is scaled up to Student's quantile.
        variance = of_nodes + spread.variance * (spread.quantile / Z) ** 2
        if (self._metric.low, self._metric.high) != (0, 1):
            ends = _around(mean, Z * math.sqrt(variance))
        elif self._paired:
            ends = paired_interval(mean, variance, nodes, self._reach())
        else:
            ends = _share_interval(mean, variance, nodes)
        # Satterthwaite's, for whoever must widen the interval to another level.
        freedom = (spread.groups - 1) * (1 + of_nodes / spread.variance) ** 2 if spread.variance else math.inf
        return _Interval(ends, self._covers(_NODES[self._part]), min(freedom, max(nodes, spread.groups) - 1))

    def _reach(self) -> float:
        """How large a difference on an unseen node may be. A graded one is taken to be like those seen."""
        tested = self._weight > 0
        largest = float(np.abs(self._influence[tested] / self._weight[tested]).max())
        return 1.0 if self._right_or_wrong else largest or 1.0

    def _from_values(self, mean: float, spread: _Spread) -> _Interval | None:
        """For a metric that gives one number a trial, and none for each node."""
        metric, splits = self._metric, len(set(self._splits))
        # How many independent trials these are worth. For test sets that overlap, after Nadeau and Bengio.
        worth = spread.groups if metric.whole_graph else max(1 / (1 / splits + self._overlap), 1.0)
        if metric.whole_graph and spread.groups == 1:
            return None if self._seeded else _Interval([mean, mean], _EXACT)
        covers = self._covers("" if metric.whole_graph else _NODES["test"])
        if isinstance(metric, Rate) and self._paired:
            variance = (sum(map(abs, self._values)) / len(self._values) - mean**2) / worth
            return _Interval(paired_interval(mean, variance, worth, 1), covers)
        if isinstance(metric, Rate):
            return _Interval(wilson_interval(mean * worth, worth), covers)
        if spread.groups == 1:
            return None
        if splits == 1 and not metric.whole_graph:
            worth, covers = spread.groups, f"the seed, but not {_NODES['test']}"
        margin = spread.quantile * math.sqrt(spread.variance * spread.groups / worth)
        return _Interval(_around(mean, margin), covers, spread.groups - 1)

    def _covers(self, nodes: str) -> str:
        several_splits, several_seeds = len(set(self._splits)) > 1, self._seeded and len(self._values) > 1
        *others, last = filter(None, [nodes, "the split" * several_splits, "the seed" * several_seeds])
        covers = f"{', '.join(others)} and {last}" if others else last
        if self._seeded and not several_seeds:
            return f"{covers}, for this training set and this one seed"
        return covers if several_splits or not nodes else f"{covers}, for this training set"


def _around(mean: float, margin: float) -> list[float | None]:
    return [mean - margin, mean + margin]


def _share_interval(share: float, variance: float, nodes: float) -> list[float | None]:
    """Wilson's, for as many independent nodes as would give this variance.

    Nodes unlike any that were tested can make up z² / (n + z²) of the graph, so it reaches at least that far.
    """
    worth = share * (1 - share) / variance if variance and 0 < share < 1 else math.inf
    low, high = wilson_interval(share * worth, worth) if math.isfinite(worth) else (share, share)
    unseen = Z**2 / (nodes + Z**2)
    return [min(low or 0.0, share * (1 - unseen)), max(high or 0.0, share + (1 - share) * unseen)]
