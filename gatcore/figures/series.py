"""Rows boiled down to arrays over the sweep's grid, with NaN wherever there is no number yet."""

from collections.abc import Sequence

import numpy as np

from gatcore.figures.grid import Cell, Grid
from gatcore.figures.palette import Look
from gatcore.figures.subject import Subject
from gatcore.figures.text import plain
from gatcore.results.metrics import Metric
from gatcore.results.rows import Prediction, ResultRow
from gatcore.results.wording import Estimate, is_paired, left_out

PROVISIONAL = "Means stand in for medians until the job ends."


class Series:
    """A quantity with its interval and its prediction. A censored value or an open end is +∞."""

    def __init__(self, label: str, look: Look, grid: Grid, model: str = "") -> None:
        """Give the `model` where the label is not its name."""
        self.label, self._model = label, model
        self.look = look
        self.value, self.low, self.high, self.theory = (np.full(grid.shape, np.nan) for _ in range(4))
        self._theories: set[str] = set()

    @property
    def theory_label(self) -> str:
        whose = f"{self._model}, {self.label.lower()}" if self._model else self.label
        return f"{whose}: {'; '.join(sorted(self._theories))}" if self._theories else ""

    def measure(
        self, cell: Cell, value: float | None, interval: Sequence[float | None] | None = None
    ) -> None:
        self.value[cell] = value
        if interval:
            self.low[cell], self.high[cell] = interval

    def predict(self, cell: Cell, prediction: Prediction | None) -> None:
        if prediction and prediction["value"] is not None:
            self.theory[cell] = prediction["value"]
            source, kind = prediction["source"], prediction["kind"]
            self._theories.add(source if kind in source.lower() else f"{source}, {kind}")


class Measurements:
    """Some metrics of every model, in one pass over the results. Models are in the spec's order."""

    def __init__(self, subject: Subject, metrics: Sequence[str]) -> None:
        self._subject = subject
        self.metrics: dict[str, dict[str, Series]] = {metric: {} for metric in metrics}
        self.differences: dict[str, Series] = {}
        """From the baseline, in the first metric."""
        self.left_out: dict[str, Series] = {}
        """The share of trials that each difference lacks. Where it is not known exactly, its range."""
        self.censored: dict[str, Series] = {}
        self.provisional = False
        """Whether a mean stands in for a median that a running job does not have yet."""
        for cell, point in subject.points():
            for row in (it for it in point if it["model"] in subject.looks):
                for metric in metrics:
                    if metric in row["metrics"]:
                        self._add(row, cell, subject.metric(metric))
                if is_paired(row, metrics[0]):
                    self._series(self.differences, row).measure(
                        cell, *Estimate.of_difference(row, metrics[0])
                    )
                    shares = [count / row["trials"] for count in left_out(row, point, metrics[0])]
                    self._series(self.left_out, row).measure(cell, shares[0], shares)
        for by_model in (*self.metrics.values(), self.differences, self.left_out, self.censored):
            by_model |= {model: by_model.pop(model) for model in subject.looks if model in by_model}

    def _series(self, by_model: dict[str, Series], row: ResultRow) -> Series:
        model = row["model"]
        if model not in by_model:
            by_model[model] = Series(plain(model), self._subject.looks[model], self._subject.grid)
        return by_model[model]

    def _add(self, row: ResultRow, cell: Cell, metric: Metric) -> None:
        series, statistic = self._series(self.metrics[metric.name], row), row["metrics"][metric.name]
        series.predict(cell, row["theory"].get(metric.name))
        value, interval = Estimate.of_metric(row, metric)
        if metric.centre == "median":
            self._series(self.censored, row).measure(cell, row.get("censored", 0) / row["trials"])
            if statistic and value is None:
                self.provisional, value = True, statistic["mean"]
        series.measure(cell, value, interval)
