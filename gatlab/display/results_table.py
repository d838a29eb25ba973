"""A job's results as terminal tables, with theory beside each measurement."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import cast

from rich.cells import cell_len

from gatcore.results.metrics import main_metric, metric_named
from gatcore.results.rows import ResultRow
from gatcore.results.wording import (
    Estimate,
    Remarks,
    chosen_text,
    is_paired,
    left_out,
    left_out_text,
    number_text,
    setting_texts,
)
from gatlab.display.terminal import console, plain, print_table, say, say_wrapped
from gatlab.transport import Record

_MOST_POINTS = 64
_WITHOUT_PREDICTIONS = ("edge_accuracy_inter", "uniform_share")
"""A model that classifies no node is shown by the first of these that it has."""
_NOT_PREDICTIONS = ("bound", "conjecture")
"""Kinds of theory that a measurement is not expected to equal."""
_COLUMN_GAP = 2

Column = list[str]
"""A heading, and then a cell for each point."""
PointRows = dict[str, ResultRow]
"""One point's rows, by model."""


def print_results(rows: Iterable[Record], metrics: Sequence[str] = (), chosen: str | None = None) -> None:
    """Prints these metrics, or else the main ones. Only the rows that are shown are read.

    `chosen` is the spec's `metric`.
    """
    points = list(islice(_by_point(cast(Iterable[ResultRow], rows)), _MOST_POINTS + 1))
    points, more = points[:_MOST_POINTS], points[_MOST_POINTS:]
    if not points:
        return
    say()
    remarks, shown = Remarks(), [row for point in points for row in point.values()]
    for row in shown:
        remarks.add_row(row)
    if _place(points[0]):
        _print_sweep(points, metrics, chosen, remarks)
    else:
        _print_point(points[0], metrics, chosen, remarks)
    _print_choices(shown)
    known = dict.fromkeys(metric for row in shown for metric in row["metrics"])
    for metric in metrics:
        if metric not in known:
            say_wrapped(f"No model has the metric {metric!r}. Choose from: {', '.join(known)}.")
    for remark in (*remarks.coverage(), *remarks.notes(), *remarks.lost_trials()):
        say_wrapped(remark)
    if more:
        say(f"These are the first {_MOST_POINTS} points; results.csv has them all.")


def _print_choices(rows: list[ResultRow]) -> None:
    if tuned := [row for row in rows if row.get("chosen")]:
        axes = {path: setting_texts([row["point"][path] for row in tuned]) for path in tuned[0]["point"]}
        say()
        print_table(
            [*axes, "model", f"chosen by {tuned[0]['chosen_by']}"],
            zip(*axes.values(), (row["model"] for row in tuned), map(chosen_text, tuned), strict=True),
        )
        say()


def _by_point(rows: Iterable[ResultRow]) -> Iterator[PointRows]:
    for _, group in groupby(rows, key=lambda row: row["point"]):
        yield {row["model"]: row for row in group}


def _place(point: PointRows) -> Record:
    return next(iter(point.values()))["point"]


def _main_metric(rows: Iterable[ResultRow], chosen: str | None) -> str:
    measured = [name for row in rows for name, statistic in row["metrics"].items() if statistic]
    return main_metric(measured, chosen) or next(
        (it for it in (*_WITHOUT_PREDICTIONS, *measured) if it in measured), ""
    )


def _print_point(point: PointRows, metrics: Sequence[str], chosen: str | None, remarks: Remarks) -> None:
    """A line for each model and metric."""
    lines, credits = [], []
    medians: dict[str, None] = {}
    for model, row in point.items():
        main = _main_metric([row], chosen)
        telling = dict.fromkeys(
            [main, *(it for it in row["metrics"] if _is_accuracy(it) or it in row["theory"])]
        )
        names = [name for name in metrics or telling if name in row["metrics"]]
        medians |= dict.fromkeys(name for name in names if metric_named(name).centre == "median")
        block = [[it, _measured(row, it, remarks), _predicted(row, it), _kind(row, it)] for it in names]
        for name in metrics or [main]:
            if change := _difference(point, model, name, remarks):
                label = f"{'mean of ' * (name in medians)}{name} − {row['difference']['baseline']}"
                block.append([label, change, "", ""])
        lines += [["" if index else model, *line] for index, line in enumerate(block)]
        if sources := dict.fromkeys(row["theory"][name]["source"] for name in names if name in row["theory"]):
            credits.append(f"Theory for {model}: {'; '.join(sources)}.")
    headers = ["model", "metric", "measured", *(["theory", "kind"] if credits else [])]
    print_table(headers, (line[: len(headers)] for line in lines))
    say()
    say_wrapped(remarks.statistics(medians))
    for credit in credits:
        say_wrapped(credit)


def _is_accuracy(metric: str) -> bool:
    return "accuracy" in metric and "balanced" not in metric


def _print_sweep(
    points: list[PointRows], metrics: Sequence[str], chosen: str | None, remarks: Remarks
) -> None:
    """For each metric, a line for each point and a column for each model."""
    names = dict.fromkeys(model for point in points for model in point)
    # A job that is under way may lack some rows.
    by_model = {model: [point[model] for point in points if model in point] for model in names}
    mains = {model: _main_metric(rows, chosen) for model, rows in by_model.items()}
    leading = main_metric(mains.values(), chosen)
    places = [_place(point) for point in points]
    axes = [[path, *map(str, setting_texts([place[path] for place in places]))] for path in places[0]]
    credits = []
    for metric in filter(None, metrics or dict.fromkeys([leading, *mains.values()])):
        measurements, differences = [], []
        for model, rows in by_model.items():
            if not (any(metric in row["metrics"] for row in rows) if metrics else mains[model] == metric):
                continue
            cells = [point.get(model) for point in points]
            measurements.append([[model, *(_measured(row, metric, remarks) if row else "" for row in cells)]])
            if theories := [row["theory"][metric] for row in rows if metric in row["theory"]]:
                kinds = {it["kind"] if it["kind"] in _NOT_PREDICTIONS else "theory" for it in theories}
                predictions = (_predicted(row, metric) if row else "" for row in cells)
                measurements[-1].append([" or ".join(sorted(kinds)), *predictions])
                sources = dict.fromkeys(f"{theory['source']} ({theory['kind']})" for theory in theories)
                credits.append(f"Theory for {model}: {'; '.join(sources)}.")
            if baselines := [row["difference"]["baseline"] for row in rows if is_paired(row, metric)]:
                changes = (_difference(point, model, metric, remarks) for point in points)
                differences.append([[f"{model} − {baselines[0]}", *changes]])
        interval = " and 95% interval" * remarks.has_intervals
        _print_side_by_side(f"{metric}: {metric_named(metric).centre}{interval}", axes, measurements)
        _print_side_by_side(f"{metric}: mean paired difference{interval}", axes, differences)
    for credit in dict.fromkeys(credits):
        say_wrapped(credit)


def _print_side_by_side(title: str, axes: list[Column], models: list[list[Column]]) -> None:
    """Deals the models out over as many tables as the terminal's width needs, each led by the axes."""
    room = console().width + _COLUMN_GAP
    tables: list[list[Column]] = []
    for columns in models:
        if tables and _width(tables[-1] + columns) <= room:
            tables[-1] += columns
        else:
            tables.append(axes + columns)
    for columns in tables:
        headers, *lines = zip(*columns, strict=True)
        say(title, style="bold")
        print_table(headers, lines)
        say()


def _width(columns: list[Column]) -> int:
    return sum(max(cell_len(plain(cell)) for cell in column) + _COLUMN_GAP for column in columns)


def _measured(row: ResultRow, metric: str, remarks: Remarks) -> str:
    remarks.add_interval(row, metric)
    censored = f" ({row['censored']:,} censored)" if row.get("censored") else ""
    return Estimate.of_metric(row, metric_named(metric)).compact_text() + censored


def _difference(point: PointRows, model: str, metric: str, remarks: Remarks) -> str:
    if not ((row := point.get(model)) and is_paired(row, metric)):
        return ""
    remarks.add_interval(row, metric, paired=True)
    text = Estimate.of_difference(row, metric).compact_text()
    lacking = left_out_text(*left_out(row, point.values(), metric))
    return "+" * text[0].isdigit() + text + (lacking and f" ({lacking})")


def _predicted(row: ResultRow, metric: str) -> str:
    return number_text(row["theory"][metric]["value"]) if metric in row["theory"] else ""


def _kind(row: ResultRow, metric: str) -> str:
    return row["theory"][metric]["kind"] if metric in row["theory"] else ""
