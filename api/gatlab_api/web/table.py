"""Result rows laid out as the columns of the job page's table."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from gatcore.experiments.plan import Plan
from gatcore.results.metrics import Metric, main_metric, metric_named
from gatcore.results.rows import ResultRow, Statistic
from gatcore.results.wording import (
    Estimate,
    Remarks,
    chosen_text,
    is_paired,
    left_out,
    left_out_text,
    number_text,
    paired_statistic,
    setting_texts,
)


class Cell(NamedTuple):
    text: str
    small_print: str = ""
    hint: str = ""


class ResultsTable:
    """The main metric comes first, with its theory and its difference from the baseline."""

    def __init__(self, rows: list[ResultRow], plan: Plan) -> None:
        self.rows = rows
        paths = rows[0]["point"] if rows else ()
        self.axes = {path: setting_texts([row["point"][path] for row in rows]) for path in paths}
        points = (list(point) for _, point in groupby(rows, lambda row: row["point"]))
        self._point_of = {id(row): point for point in points for row in point}
        self._remarks = Remarks()
        for row in rows:
            self._remarks.add_row(row)
        self.notes = self._remarks.scopes()
        self.columns: dict[str, list[Cell]] = {"trials": [Cell(f"{row['trials']:,}") for row in rows]}
        self._add("notes", self._note_numbers)
        self._add("censored", lambda row: _count(row.get("censored")))
        self._add("diverged", lambda row: _count(row.get("diverged")))
        self._add("chosen", _chosen)
        names = _distinct(name for row in rows for name in row["metrics"])
        self.metrics = _distinct(name for row in rows for name, it in row["metrics"].items() if it)
        leading = [main_metric(names, plan.metric), main_metric(names)]
        metrics = [metric_named(name, plan.metrics) for name in _distinct(filter(None, [*leading, *names]))]
        for metric in metrics:
            self._add_metric(metric, paired=metric.name in leading)
        medians = (metric.name for metric in metrics if metric.centre == "median")
        self.captions = [
            self._remarks.statistics(medians),
            *self._remarks.coverage(),
            *self._remarks.lost_trials(),
        ]

    def _note_numbers(self, row: ResultRow) -> Cell | None:
        numbers = ", ".join(str(at) for at, note in enumerate(self.notes, start=1) if note in row["notes"])
        return Cell(numbers, hint=" ".join(row["notes"])) if numbers else None

    def _add_metric(self, metric: Metric, paired: bool) -> None:
        # A median stands beside a mean of differences, so both are named.
        name, median = metric.name, metric.centre == "median"
        self._add(f"{name}{', median' * median}", lambda row: self._measured(row, metric))
        self._add(f"{name}, theory", lambda row: _predicted(row, name))
        if paired:
            self._add(f"{name} − baseline{', mean' * median}", lambda row: self._paired(row, name))

    def _add(self, heading: str, cell_of: Callable[[ResultRow], Cell | None]) -> None:
        cells = [cell_of(row) for row in self.rows]
        if any(cells):
            self.columns[heading] = [cell or Cell("") for cell in cells]

    def _measured(self, row: ResultRow, metric: Metric) -> Cell | None:
        if metric.name not in row["metrics"]:
            return None
        self._remarks.add_interval(row, metric.name)
        estimate = Estimate.of_metric(row, metric)
        return Cell(*estimate.texts(), _hint(row["metrics"][metric.name], estimate))

    def _paired(self, row: ResultRow, metric: str) -> Cell | None:
        if not is_paired(row, metric):
            return None
        self._remarks.add_interval(row, metric, paired=True)
        estimate = Estimate.of_difference(row, metric)
        value, interval = estimate.texts()
        lacking = left_out_text(*left_out(row, self._point_of[id(row)], metric))
        return Cell(value, f"{interval} {lacking}".strip(), _hint(paired_statistic(row, metric), estimate))


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _count(count: int | None) -> Cell | None:
    return Cell(f"{count:,}") if count else None


def _chosen(row: ResultRow) -> Cell | None:
    if not row.get("chosen"):
        return None
    return Cell("", chosen_text(row, 1), f"By {row['chosen_by']}: {chosen_text(row, 10)}")


def _hint(statistic: Statistic | None, estimate: Estimate) -> str:
    if statistic is None:
        return "Undefined"
    if estimate.value is None:
        return "Known once the job ends"
    return (
        f"The interval covers {statistic['covers']}." if estimate.interval and "covers" in statistic else ""
    )


def _predicted(row: ResultRow, metric: str) -> Cell | None:
    prediction = row["theory"].get(metric)
    return prediction and Cell(
        number_text(prediction["value"]), hint=f"{prediction['source']} ({prediction['kind']})"
    )
