"""What a metric is."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Floats, Integers, Mask
from gatcore.results.rows import Statistic
from gatcore.results.statistics import Moments, censored_median, describe, wilson_interval

Part = Literal["train", "val", "test", "scored"]
"""A set of nodes. `scored` is every node of a `csbm`, and otherwise the test nodes."""


@dataclass(eq=False)
class Predictions:
    """One model's output on some labelled nodes."""

    labels: Integers
    scores: Floats
    """Logits of shape (nodes, classes), or for two classes one number that is positive for class 1."""

    @cached_property
    def classes(self) -> NDArray[Any]:
        """The class that is predicted for each node."""
        return self.scores > 0 if self.scores.ndim == 1 else self.scores.argmax(axis=1)

    @cached_property
    def correct(self) -> Mask:
        correct: Mask = self.classes == self.labels
        return correct

    @property
    def margins(self) -> Floats:
        """For two classes, how far each node leans towards class 1."""
        return self.scores if self.scores.ndim == 1 else self.scores[:, 1] - self.scores[:, 0]


@dataclass(frozen=True)
class Metric:
    """A number that each trial gives. Rows show its mean, with an interval cut to `low` and `high`.

    `better` is `higher`, `lower`, or None for a number that describes a model and does not rank it.
    """

    name: str
    label: str
    low: float = -math.inf
    high: float = math.inf
    better: Literal["higher", "lower"] | None = None
    _: KW_ONLY
    plotted: bool = True
    """Whether a job gets a figure of it."""
    whole_graph: bool = False
    """Whether it is a fact about the whole graph, which no choice of test nodes could change."""

    centre: ClassVar[Literal["mean", "median"]] = "mean"
    """The statistic that the interval is for, and that tables and figures show."""

    @property
    def phrase(self) -> str:
        """The label, for the middle of a sentence. An abbreviation keeps its capitals."""
        return self.label[:1].lower() + self.label[1:] if self.label[1:2].islower() else self.label

    @property
    def axis_label(self) -> str:
        return f"Median {self.phrase}" if self.centre == "median" else self.label

    def describe(self, moments: Moments, values: Sequence[float] | None, censored: int) -> Statistic | None:
        """The statistic of independent trials. A running job knows only their moments."""
        statistic = describe(moments, values)
        if statistic and statistic["ci95"]:
            statistic["ci95"] = self.within_range(moments[1] / moments[0], statistic["ci95"])
        return statistic

    def within_range(self, mean: float, interval: Sequence[float | None]) -> list[float | None]:
        """A mean outside the range shows that the range is wrong, and then nothing is cut."""
        low, high = (self.low, self.high) if self.low <= mean <= self.high else (-math.inf, math.inf)
        return [float(min(max(end or 0.0, low), high)) for end in interval]


class Rate(Metric):
    """Whether something happened in the trial, as 0 or 1. Its interval is Wilson's."""

    def describe(self, moments: Moments, values: Sequence[float] | None, censored: int) -> Statistic | None:
        statistic = describe(moments, values)
        return statistic and {**statistic, "ci95": wilson_interval(moments[1], moments[0])}


class Threshold(Metric):
    """A value that a trial may never reach. Such a trial ranks as +∞, so rows go by the median."""

    centre = "median"

    def describe(self, moments: Moments, values: Sequence[float] | None, censored: int) -> Statistic | None:
        statistic = describe(moments, values)
        if not (statistic or censored):
            return None
        median, interval = (None, None) if values is None else censored_median(values, censored)
        # A mean over the draws that did succeed would understate the threshold.
        if statistic is None or censored:
            return {"mean": None, "std": None, "median": median, "ci95": interval}
        return {**statistic, "median": median, "ci95": interval}


@dataclass(frozen=True)
class NodeMetric(Metric):
    """A metric of predictions, which is measured on every model that classifies nodes.

    Write `per_node`, and the metric is the mean of its values over the `nodes`. Write `measure` instead
    for a metric that is no such mean; on a dataset its interval is then rougher.
    """

    _: KW_ONLY
    nodes: Part = "test"

    most_classes: ClassVar[float] = math.inf
    by_class: ClassVar[bool] = False
    """Whether the values of `per_node` are averaged within each class first."""

    @property
    def held_out_part(self) -> str:
        """The part of a dataset's split that it is measured on; empty for the training nodes."""
        return {"train": "", "scored": "test"}.get(self.nodes, self.nodes)

    def per_node(self, predictions: Predictions) -> NDArray[Any] | None:
        """One value for each node. On a dataset they are stored, so give them a narrow type."""
        return None

    def weights(self, labels: Integers) -> Floats:
        """How much the metric changes with each node's value."""
        return np.full(len(labels), 1 / len(labels))

    def measure(self, predictions: Predictions) -> float | None:
        """None where the metric is undefined. There is at least one node."""
        values = self.per_node(predictions)
        if values is None:
            raise NotImplementedError(f"the metric {self.name!r} must write per_node or measure")
        return float(values.mean(dtype=np.float64))


class Accuracy(NodeMetric):
    """The share of the nodes that are classified correctly."""

    def per_node(self, predictions: Predictions) -> Mask:
        return predictions.correct

    def measure(self, predictions: Predictions) -> float:
        return int(np.count_nonzero(predictions.correct)) / len(predictions.labels)
