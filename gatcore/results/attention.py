"""What one attention head did on one graph, and the metrics that follow from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add

from gatcore.arrays import Floats, Integers
from gatcore.results.records import ClassName, HeadRecord, Metrics

HISTOGRAM_BINS = 32
HISTOGRAM_WIDTH = 0.125
"""Bin k of γ·|N_i| is centred on k times this, so that the uniform value 1 is far from any bin edge.

The last bin also takes everything above it.
"""


@dataclass(frozen=True, eq=False)
class HeadSummary:
    """Sums of γ. A triple is (count, sum, sum of squares); self-loops are only in `loops`."""

    loops: Floats
    """Shape (3,)."""
    pairs: Floats
    """Shape (classes, classes, 3), by target and source. Edges at an unlabelled node are left out."""
    relative: Floats
    """Shape (classes, classes): Σ γ·|N_i| over the edges of `pairs`."""
    entropy: float | None
    """Mean of H(γ_i) / log |N_i| over nodes with a neighbour; None without one, or without a softmax."""
    uniform_share: float | None
    """Share of all non-loop edges with 1/2 ≤ γ·|N_i| ≤ 2; None without an edge."""
    histogram: Integers
    """Shape (2, HISTOGRAM_BINS): intra-class edges, then inter-class ones."""
    histogram_nodes: int | None = None
    """How many target nodes the histogram covers, when they are a sample."""
    called_intra: tuple[int, int] | None = None
    """How many intra-class edges, and how many inter-class ones, the head calls intra-class."""
    totals: Floats | None = None
    """Shape (2, 3): all intra-class edges, then all inter-class ones, where `pairs` may omit classes."""
    listed: Integers | None = None
    """The classes that `pairs` has, if it may omit some."""

    def record(self, layer: int, head: int, class_names: Sequence[ClassName]) -> HeadRecord:
        names = list(class_names) if self.listed is None else [class_names[it] for it in self.listed.tolist()]
        groups = {"self": self.loops.tolist(), "intra": [0.0, 0.0, 0.0], "inter": [0.0, 0.0, 0.0]}
        by_class = []
        cells = self.pairs.reshape(-1, 3)
        used = cells[:, 0].nonzero()[0]
        for cell, sums in zip(used.tolist(), cells.take(used, 0).tolist(), strict=True):
            target, source = divmod(cell, len(self.pairs))
            group = "intra" if target == source else "inter"
            groups[group] = list(map(add, groups[group], sums))
            by_class.append((names[target], names[source], sums))
        if self.totals is not None:
            groups["intra"], groups["inter"] = self.totals.tolist()
        record: HeadRecord = {
            "layer": layer,
            "head": head,
            "groups": groups,
            "by_class": by_class,
            "relative_by_class": self.relative.take(used).tolist(),
            "entropy": self.entropy,
            "uniform_share": self.uniform_share,
            "histogram": self.histogram.tolist(),
            "histogram_nodes": self.histogram_nodes,
        }
        if len(names) < len(class_names):
            record["class_limit"] = {"classes": len(class_names), "listed": names}
        return record


def mean_and_std(sums: Sequence[float]) -> tuple[float | None, float | None]:
    count, total, squares = sums
    if not count:
        return None, None
    mean = total / count
    return mean, math.sqrt(max(squares / count - mean * mean, 0.0))


def attention_metrics(heads: Sequence[HeadRecord]) -> Metrics:
    """The γ metrics of each head, averaged over the heads."""
    return average_metrics([_head_metrics(head) for head in heads])


def average_metrics(by_head: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the heads where it is defined."""
    if len(by_head) == 1:
        return by_head[0]
    averaged: Metrics = {}
    for name in by_head[0]:
        values = [value for metrics in by_head if (value := metrics[name]) is not None]
        averaged[name] = sum(values) / len(values) if values else None
    return averaged


def _head_metrics(head: HeadRecord) -> Metrics:
    metrics: Metrics = {}
    for group in ("intra", "inter"):
        metrics[f"gamma_{group}_mean"], metrics[f"gamma_{group}_std"] = mean_and_std(head["groups"][group])
    metrics["gamma_self_mean"] = mean_and_std(head["groups"]["self"])[0]
    metrics["entropy"] = head["entropy"]
    metrics["uniform_share"] = head["uniform_share"]
    return metrics


def edge_metrics(head: HeadRecord, called_intra: tuple[int, int]) -> Metrics:
    intra, inter = head["groups"]["intra"][0], head["groups"]["inter"][0]
    return {
        "edge_accuracy_intra": called_intra[0] / intra if intra else None,
        "edge_accuracy_inter": (inter - called_intra[1]) / inter if inter else None,
        "perfect_inter": float(called_intra[1] == 0) if inter else None,
    }
