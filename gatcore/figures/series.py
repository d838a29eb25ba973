"""Rows boiled down to arrays over the sweep's grid, with NaN wherever there is no number yet."""

import math
from collections.abc import Sequence

import numpy as np

from gatcore.figures.catalogue import THRESHOLD_METRICS
from gatcore.figures.grid import Cell, Grid
from gatcore.figures.palette import Look
from gatcore.figures.subject import Subject
from gatcore.figures.text import plain
from gatcore.rows import Prediction, ResultRow, Statistic


class Series:
    """A quantity with its interval and its prediction. A censored value or an open end is +∞."""

    def __init__(self, label: str, look: Look, grid: Grid) -> None:
        self.label = label
        self.look = look
        self.value, self.low, self.high, self.theory = (np.full(grid.shape, np.nan) for _ in range(4))
        self.theory_label = ""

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
            self.theory_label = source if kind in source.lower() else f"{source}, {kind}"


class Measurements:
    """Some metrics of every model, in one pass over the results."""

    def __init__(self, subject: Subject, metrics: Sequence[str]) -> None:
        self._subject = subject
        self.metrics: dict[str, dict[str, Series]] = {metric: {} for metric in metrics}
        self.differences: dict[str, Series] = {}
        """From the baseline, in the first metric."""
        self.censored: dict[str, Series] = {}
        self.provisional = False
        """Whether a mean stands in for a median that a running job does not have yet."""
        for row in subject.results:
            cell = subject.grid.cell(row["point"])
            for metric in metrics:
                if metric in row["metrics"]:
                    self._add(row, cell, metric)
            if paired := row.get("difference") and row["difference"]["metrics"].get(metrics[0]):
                self._series(self.differences, row).measure(cell, paired["mean"], paired["ci95"])

    def _series(self, by_model: dict[str, Series], row: ResultRow) -> Series:
        model = row["model"]
        if model not in by_model:
            by_model[model] = Series(plain(model), self._subject.looks[model], self._subject.grid)
        return by_model[model]

    def _add(self, row: ResultRow, cell: Cell, metric: str) -> None:
        series, statistic = self._series(self.metrics[metric], row), row["metrics"][metric]
        series.predict(cell, row["theory"].get(metric))
        if metric in THRESHOLD_METRICS:
            share = row.get("censored", 0) / row["trials"]
            self._series(self.censored, row).measure(cell, share)
            if statistic:
                self._add_median(series, cell, statistic, beyond=share >= 0.5)
        elif statistic:
            series.measure(cell, statistic["mean"], statistic["ci95"])

    def _add_median(self, series: Series, cell: Cell, statistic: Statistic, *, beyond: bool) -> None:
        median = math.inf if beyond else statistic["median"]
        self.provisional |= median is None
        interval = [math.inf if end is None else end for end in statistic["ci95"] or []]
        series.measure(cell, statistic["mean"] if median is None else median, interval)
