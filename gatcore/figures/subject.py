"""The job that a figure is about, and the caption that says what was run."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from gatcore.experiments.plan import Plan
from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell, Grid, spread
from gatcore.figures.palette import model_looks
from gatcore.figures.text import joined, plain, setting_label
from gatcore.results.metrics import Metric, metric_named
from gatcore.results.rows import AttentionRow, ResultRow
from gatcore.results.wording import Remarks

Row = TypeVar("Row", ResultRow, AttentionRow)

SNAPSHOTS = 3
_UNSAID = ("edge_noise", 0), ("feature_noise", 0), ("classes", 2)


class Subject:
    """`results` and `attention` can each be read once."""

    def __init__(
        self, plan: Plan, entry: FigureEntry, results: Iterable[ResultRow], attention: Iterable[AttentionRow]
    ) -> None:
        self.plan = plan
        self.grid = Grid(plan)
        first = plan.point(0)
        self.source, self.looks = first.data, model_looks(first.models)
        self.results = self._watch(results, entry)
        self.attention = attention
        self._model_trials = 0
        self._diverged = 0
        self.remarks = Remarks()
        """On the rows that the figure draws, as far as they have been read."""

    def metric(self, name: str) -> Metric:
        return metric_named(name, self.plan.metrics)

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
        deque(self.results, maxlen=0)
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
        done, total = self._model_trials // len(self.looks), self.plan.size * self.plan.trials
        trials = f"{self.plan.trials:,} trial{'s' * (self.plan.trials > 1)}"
        return joined(
            plain(self.plan.name or "", 60),
            settings,
            trials if done >= total else f"partial: {done:,} of {total:,} trials",
            f"{self._diverged:,} diverged and left out" if self._diverged else "",
        )

    def _watch(self, results: Iterable[ResultRow], entry: FigureEntry) -> Iterator[ResultRow]:
        for row in results:
            self._model_trials += row["trials"]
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
