"""Sets one side's test scores against another's. In each trial, validation nodes choose a side's best."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import Plan
from gatcore.results.metrics import NodeMetric, validation_twin
from gatcore.results.outcomes import unpack
from gatcore.results.records import ModelRecord, TrialRecord
from gatcore.results.shared_nodes import Paired, SharedNodes, pair_nodes
from gatcore.results.statistics import describe, merge_moments, moments_of
from gatcore.studies.diagnose.report import Band, Finding, Gain, Verdict

Side = Sequence[ModelRecord | None]
"""A record for each trial, or None where every candidate diverged."""

SIDES = {
    "graph": (("no_attention", "static", "dynamic"), ("no_graph",)),
    "attention": (("static", "dynamic"), ("no_attention",)),
    "dynamic": (("dynamic",), ("static",)),
}
"""The families that each question compares."""

_BANDS = 5
_FRESH_DRAWS = "the random graph, the split and the seed"


def verdict_of(gain: Gain | Finding) -> Verdict:
    low, high = gain["ci95"] or (0, 0)
    return "helps" if low > 0 else "hurts" if high < 0 else "no_evidence"


class Comparisons:
    def __init__(self, plan: Plan, records: Sequence[TrialRecord], has_features: bool) -> None:
        self.records = records
        # With only a node's id as its input, a perceptron can do nothing but guess, and may guess badly.
        self.members = FAMILIES if has_features else FAMILIES | {"no_graph": ("majority",)}
        self.metric = cast(NodeMetric, plan.metrics[plan.metric or "test_accuracy"])
        self.criterion = validation_twin(plan.metrics, plan.metric).name
        self._shares_nodes = plan.point(0).data.shares_nodes

    def best_of(self, models: Iterable[str]) -> Side:
        """A tie goes to the earlier model."""
        names = list(models)
        entrants = (
            [trial["models"][name] for name in names if name in trial["models"]] for trial in self.records
        )
        return [
            max((it for it in found if not it.get("diverged")), key=self._validation, default=None)
            for found in entrants
        ]

    def best_in(self, families: Iterable[str]) -> Side:
        return self.best_of(model for family in families for model in self.members[family])

    def score(self, side: Side) -> Gain | None:
        return self.gain(side, None)

    def gain(self, side: Side, other: Side | None) -> Gain | None:
        return self._estimate(self._trials(side, other), other is not None)[0]

    def findings(self) -> dict[str, Finding]:
        """One trial cannot show how much the seed matters, so a verdict needs two."""
        found: dict[str, Finding] = {}
        for name, families in SIDES.items():
            trials = self._trials(*map(self.best_in, families))
            gain, covers, least_margin = self._estimate(trials, paired=True)
            if gain and gain["ci95"]:
                # Trials can find a difference that is well outside the margin which they leave.
                verdict, by_effort = verdict_of(gain), max(map(abs, gain["ci95"])) > 2 * least_margin
                found[name] = {
                    "verdict": verdict,
                    "difference": gain["difference"],
                    "ci95": gain["ci95"],
                    "covers": covers,
                    "least_margin": least_margin,
                    "settled_by": None if verdict != "no_evidence" else "effort" if by_effort else "labels",
                }
        return found

    @cached_property
    def beats_guessing(self) -> bool:
        gains = (self.gain(self.best_in([family]), self.best_of(["majority"])) for family in FAMILIES)
        return any(gain and verdict_of(gain) == "helps" for gain in gains)

    def bands(self, trait: str) -> list[Band]:
        """The gain of attention, in bands of the trait that hold about as many test nodes each.

        A band that only one trial tests has no interval, and is left out.
        """
        trials = self._trials(*map(self.best_in, SIDES["attention"]))
        traits = [unpack(trial["models"]["survey"]["traits"][trait]) for trial, _, _ in trials]
        known = np.sort(np.concatenate([[], *(it[~np.isnan(it)] for it in traits)]))
        tops = np.quantile(known, np.arange(1, _BANDS + 1) / _BANDS, method="lower") if len(known) else []
        # If the largest value is common, as a local homophily of 1 is, it gets a band to itself.
        if len(known) and tops[-2] == known[-1] > known[0]:
            tops = [*tops, known[known < known[-1]][-1]]
        bands: list[Band] = []
        for below, high in pairwise([-np.inf, *np.unique(tops)]):
            low = known[known > below][0]
            within = [
                (trial, *nodes.among(members))
                for (trial, _, nodes), values in zip(trials, traits, strict=True)
                if (members := (values >= low) & (values <= high)).any()
            ]
            if (gain := self._estimate(within, paired=True)[0]) and gain["ci95"]:
                count = np.count_nonzero((known >= low) & (known <= high)) / len(trials)
                bands.append({**gain, "low": float(low), "high": float(high), "nodes": float(count)})
        return bands

    def _validation(self, record: ModelRecord) -> float:
        return record["metrics"][self.criterion] or 0.0

    def _trials(self, side: Side, other: Side | None) -> list[tuple[TrialRecord, float, Paired]]:
        found = []
        for at, (trial, own) in enumerate(zip(self.records, side, strict=True)):
            rival = other[at] if other else None
            if (
                own
                and (rival or not other)
                and (nodes := pair_nodes(self.metric, trial["split"], own, rival))
            ):
                ours, theirs = (it["metrics"][self.metric.name] or 0.0 if it else 0.0 for it in (own, rival))
                found.append((trial, ours - theirs, nodes))
        return found

    def _estimate(
        self, trials: Sequence[tuple[TrialRecord, float, Paired]], paired: bool
    ) -> tuple[Gain | None, str, float]:
        """The mean with its interval, what that covers, and the margin that no number of trials removes."""
        moments, shared = moments_of(None), SharedNodes(self.metric, paired, seeded=True)
        for trial, value, nodes in trials:
            moments = merge_moments(moments, moments_of(value))
            shared.add_nodes(value, trial["split"], nodes)
        if not (statistic := describe(moments, None)):
            return None, "", 0
        mean = statistic["mean"] or 0.0
        if not statistic["ci95"]:
            return Gain(difference=mean, ci95=None), "", 0
        statistic = shared.describe(statistic) if self._shares_nodes else statistic
        # A few trials can agree by chance, which must not hide how few nodes were tested.
        ends = cast(
            list[float], [*(statistic["ci95"] or ()), *(shared.nodes_interval(mean) if paired else ())]
        )
        gain = Gain(difference=mean, ci95=[max(min(ends), -1.0 if paired else 0.0), min(max(ends), 1.0)])
        if self._shares_nodes:
            return gain, statistic["covers"], shared.least_margin()
        return gain, _FRESH_DRAWS, 0
