"""Result rows laid out as the columns of the job page's table."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gatcore.figures.catalogue import HEADLINE_METRICS, THRESHOLD_METRICS
from gatcore.rows import ResultRow, Statistic
from gatlab_api.web.formats import number


class Cell(NamedTuple):
    text: str
    interval: str = ""
    hint: str = ""


class ResultsTable:
    """The headline metric comes first, with its theory and its difference from the baseline."""

    def __init__(self, rows: list[ResultRow]) -> None:
        self.rows = rows
        self.axes = list(rows[0]["point"]) if rows else []
        self.notes = _distinct(note for row in rows for note in row["notes"])
        self.columns: dict[str, list[Cell]] = {"trials": [Cell(f"{row['trials']:,}") for row in rows]}
        self._add("notes", self._note_numbers)
        self._add("censored", lambda row: _count(row.get("censored")))
        self._add("diverged", lambda row: _count(row.get("diverged")))
        metrics = _distinct(metric for row in rows for metric in row["metrics"])
        for metric in sorted(metrics, key=lambda metric: metric not in HEADLINE_METRICS):
            self._add_metric(metric)

    def _note_numbers(self, row: ResultRow) -> Cell | None:
        numbers = ", ".join(str(self.notes.index(note) + 1) for note in row["notes"])
        return Cell(numbers, hint=" ".join(row["notes"])) if numbers else None

    def _add_metric(self, metric: str) -> None:
        self._add(metric, lambda row: _measured(row, metric))
        self._add(f"{metric}, theory", lambda row: _predicted(row, metric))
        if metric in HEADLINE_METRICS:
            self._add(f"{metric} − baseline", lambda row: _paired(row, metric))

    def _add(self, heading: str, cell_of: Callable[[ResultRow], Cell | None]) -> None:
        cells = [cell_of(row) for row in self.rows]
        if any(cells):
            self.columns[heading] = [cell or Cell("") for cell in cells]


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _count(count: int | None) -> Cell | None:
    return Cell(f"{count:,}") if count else None


def _statistic(statistic: Statistic | None, *, median: bool = False) -> Cell:
    if statistic is None:
        return Cell(number(None), hint="Undefined")
    ends = ["∞" if end is None else number(end) for end in statistic["ci95"] or []]
    return Cell(number(statistic["median" if median else "mean"]), f"[{', '.join(ends)}]" if ends else "")


def _measured(row: ResultRow, metric: str) -> Cell | None:
    if metric not in row["metrics"]:
        return None
    return _statistic(row["metrics"][metric], median=metric in THRESHOLD_METRICS)


def _predicted(row: ResultRow, metric: str) -> Cell | None:
    prediction = row["theory"].get(metric)
    return prediction and Cell(
        number(prediction["value"]), hint=f"{prediction['source']} ({prediction['kind']})"
    )


def _paired(row: ResultRow, metric: str) -> Cell | None:
    return _statistic(row["difference"]["metrics"].get(metric)) if "difference" in row else None
