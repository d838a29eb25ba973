"""The job that a figure is about, and the caption that says what was run."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from gatcore.experiments.plan import Plan
from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell, Grid, spread
from gatcore.figures.palette import model_looks
from gatcore.figures.text import criterion_label, joined, plain, setting_label
from gatcore.figures.view import View
from gatcore.results.metrics import Metric, metric_named
from gatcore.results.rows import AttentionRow, ResultRow
from gatcore.results.wording import Remarks

Row = TypeVar("Row", ResultRow, AttentionRow)

SNAPSHOTS = 3
_COMPARING = ("difference", "gain", "atlas")
"""These drawings also read the rows of the models that they do not show."""
_UNSAID = ("edge_noise", 0), ("feature_noise", 0), ("classes", 2)


class Subject:
    """`results` and `attention` can each be read once."""

    def __init__(
        self,
        plan: Plan,
        entry: FigureEntry,
        results: Iterable[ResultRow],
        attention: Iterable[AttentionRow],
        view: View,
    ) -> None:
        self.plan = plan
        self.grid = Grid(plan)
        first = plan.point(0)
        self.source, looks = first.data, model_looks(first.models)
        self.looks = {name: looks[name] for name in view.shown(plan)}
        """Of the models that are shown, in their order."""
        self.results = self._watch(results, entry)
        self.attention = (row for row in attention if row["model"] in self.looks)
        self._model_trials = 0
        self._diverged = 0
        self.remarks = Remarks()
        """On the rows that the figure draws, as far as they have been read."""

    def metric(self, name: str) -> Metric:
        return metric_named(name, self.plan.metrics)

    def axis_label(self, metric: Metric, prefix: str = "") -> str:
        """With a `prefix`, such as `Gain in`, it names a quantity that is made of the metric."""
        label = f"{prefix} {plain(metric.phrase, 60)}" if prefix else plain(metric.axis_label, 60)
        criterion = criterion_label(self.plan)
        return label + (criterion and f"\n{criterion.strip()}")

    def points(self) -> Iterator[tuple[Cell, list[ResultRow]]]:
        for point, rows in groupby(self.results, lambda row: row["point"]):
            # A sweep may give the same value twice.
            yield self.grid.cell(point), list({row["model"]: row for row in rows}.values())

    def attention_of(self, model: str) -> Iterator[AttentionRow]:
        return (row for row in self.attention if row["model"] == model)

    def snapshots(self, rows: Iterable[Row]) -> dict[Cell, list[Row]]:
        """The rows at the finished points nearest to the start, the middle and the end of the sweep."""
        stops = [spread(size, SNAPSHOTS) for size in self.grid.shape]
        targets = [
            tuple(places[step * len(places) // SNAPSHOTS] for places in stops) for step in range(SNAPSHOTS)
        ]
        nearest: dict[Cell, tuple[int, Cell, list[Row]]] = {}
        for row in rows:
            cell = self.grid.cell(row["point"])
            for target in set(targets):
                distance = sum(abs(place - goal) for place, goal in zip(cell, target, strict=True))
                if target not in nearest or distance < nearest[target][0]:
                    nearest[target] = distance, cell, []
                if nearest[target][1] == cell:
                    nearest[target][2].append(row)
        return dict(sorted({cell: found for _, cell, found in nearest.values()}.items()))

    def caption(self) -> str:
        """The job's name, its fixed settings and its trials. Reads the results to their end."""
        partial = self.partial()
        data = self.plan.spec["data"] | {
            axis.path.removeprefix("data."): axis.values[0] for axis in self.plan.axes
        }
        data = {field: it for field, it in data.items() if (field, it) not in _UNSAID}
        varying = {it.path for it in self.grid.dimensions} | {
            axis.path for axis in self.plan.axes if axis.is_sampled
        }
        settings = ", ".join(
            setting_label("dataset" if field == "name" else field, data[field])
            for field in self.source.captioned
            or [name for name in self.plan.spec["data"] if name != "source"]
            if data.get(field) is not None and f"data.{field}" not in varying
        )
        return joined(
            plain(self.plan.name or "", 60),
            settings,
            partial or f"{self.plan.trials:,} trial{'s' * (self.plan.trials > 1)}",
            f"{self._diverged:,} diverged and left out" if self._diverged else "",
        )

    def partial(self) -> str:
        """Empty if all the trials have finished. Reads the results to their end."""
        deque(self.results, maxlen=0)
        done, total = self._model_trials // len(self.plan.model_names), self.plan.size * self.plan.trials
        return f"partial: {done:,} of {total:,} trials" if done < total else ""

    def _watch(self, results: Iterable[ResultRow], entry: FigureEntry) -> Iterator[ResultRow]:
        for row in results:
            self._model_trials += row["trials"]
            if row["model"] not in self.looks:
                if entry.drawing in _COMPARING:
                    yield row
                continue
            self._diverged += row.get("diverged", 0)
            if entry.draws(row):
                self.remarks.add_row(row)
                for metric in entry.metrics:
                    if entry.drawing in ("metrics", "winner"):
                        self.remarks.add_interval(row, metric)
                    if entry.drawing in ("difference", "gain") or (
                        entry.drawing == "winner" and self.metric(metric).centre == "mean"
                    ):
                        self.remarks.add_interval(row, metric, paired=True)
            yield row
