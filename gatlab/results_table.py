"""A job's results as terminal tables, with theory beside each measurement."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from rich.cells import cell_len

from gatlab.terminal import console, plain, print_table, say, say_wrapped
from gatlab.transport import Record

_MOST_POINTS = 64
_MAIN_METRICS = ("kappa_star", "test_accuracy", "node_accuracy", "edge_accuracy_inter", "uniform_share")
"""A model is shown by the first of these that it has."""
_BY_MEDIAN = ("kappa_star", "kappa_ratio")
_NOT_PREDICTIONS = ("bound", "conjecture")
"""Kinds of theory that a measurement is not expected to equal."""
_COLUMN_GAP = 2

Column = list[str]
"""A heading, and then a cell for each point."""
PointRows = dict[str, Record]
"""One point's rows, by model."""


def print_results(rows: Iterable[Record], metrics: Sequence[str] = ()) -> None:
    """Prints the chosen metrics, or else the main ones. Only the rows that are shown are read."""
    points = list(islice(_by_point(rows), _MOST_POINTS + 1))
    points, more = points[:_MOST_POINTS], points[_MOST_POINTS:]
    if not points:
        return
    say()
    if _place(points[0]):
        _print_sweep(points, metrics)
    else:
        _print_point(points[0].values(), metrics)
    for remark in _remarks(points, metrics):
        say_wrapped(remark)
    if more:
        say(f"These are the first {_MOST_POINTS} points; results.csv has them all.")


def _by_point(rows: Iterable[Record]) -> Iterator[PointRows]:
    for _, group in groupby(rows, key=lambda row: row["point"]):
        yield {row["model"]: row for row in group}


def _place(point: PointRows) -> Record:
    return dict(next(iter(point.values()))["point"])


def _main_metric(rows: Sequence[Record]) -> str:
    measured = [name for row in rows for name, statistic in row["metrics"].items() if statistic]
    return next((name for name in (*_MAIN_METRICS, *measured) if name in measured), "")


def _print_point(rows: Iterable[Record], metrics: Sequence[str]) -> None:
    """A line for each model and metric."""
    lines, credits = [], []
    for row in rows:
        main = _main_metric([row])
        telling = [name for name in row["metrics"] if _is_accuracy(name) or name in (main, *row["theory"])]
        names = [name for name in metrics or telling if name in row["metrics"]]
        block = [[name, _measured(row, name), _predicted(row, name), _kind(row, name)] for name in names]
        for name in metrics or [main]:
            if change := _difference(row, name):
                block.append([f"{name} − {row['difference']['baseline']}", change, "", ""])
        lines += [["" if index else row["model"], *line] for index, line in enumerate(block)]
        if sources := dict.fromkeys(row["theory"][name]["source"] for name in names if name in row["theory"]):
            credits.append(f"Theory for {row['model']}: {'; '.join(sources)}.")
    headers = ["model", "metric", "measured", *(["theory", "kind"] if credits else [])]
    print_table(headers, (line[: len(headers)] for line in lines))
    say()
    medians = " and ".join(name for name in _BY_MEDIAN if any(line[1] == name for line in lines))
    say_wrapped("Means with 95% intervals" + (f"; medians for {medians}." if medians else "."))
    for credit in credits:
        say_wrapped(credit)


def _is_accuracy(metric: str) -> bool:
    return "accuracy" in metric and "balanced" not in metric


def _print_sweep(points: list[PointRows], metrics: Sequence[str]) -> None:
    """For each metric, a line for each point and a column for each model."""
    names = dict.fromkeys(model for point in points for model in point)
    # A job that is under way may lack some rows.
    by_model = {
        model: [point.get(model, {"metrics": {}, "theory": {}}) for point in points] for model in names
    }
    mains = {model: _main_metric(rows) for model, rows in by_model.items()}
    axes = [[path, *(_setting(_place(point)[path]) for point in points)] for path in _place(points[0])]
    credits = []
    for metric in filter(None, metrics or dict.fromkeys(mains.values())):
        measurements, differences = [], []
        for model, rows in by_model.items():
            if not (any(metric in row["metrics"] for row in rows) if metrics else mains[model] == metric):
                continue
            measurements.append([[model, *(_measured(row, metric) for row in rows)]])
            if theories := [row["theory"][metric] for row in rows if metric in row["theory"]]:
                kind = theories[0]["kind"]
                heading = kind if kind in _NOT_PREDICTIONS else "theory"
                measurements[-1].append([heading, *(_predicted(row, metric) for row in rows)])
                sources = dict.fromkeys(f"{theory['source']} ({theory['kind']})" for theory in theories)
                credits.append(f"Theory for {model}: {'; '.join(sources)}.")
            if baselines := [row["difference"]["baseline"] for row in rows if _difference(row, metric)]:
                differences.append(
                    [[f"{model} − {baselines[0]}", *(_difference(row, metric) for row in rows)]]
                )
        statistic = "median" if metric in _BY_MEDIAN else "mean"
        _print_side_by_side(f"{metric}: {statistic} and 95% interval", axes, measurements)
        _print_side_by_side(f"{metric}: mean paired difference and 95% interval", axes, differences)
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


def _remarks(points: list[PointRows], metrics: Sequence[str]) -> Iterator[str]:
    rows = [row for point in points for row in point.values()]
    known = dict.fromkeys(metric for row in rows for metric in row["metrics"])
    for metric in metrics:
        if metric not in known:
            yield f"No model has the metric {metric!r}. Choose from: {', '.join(known)}."
    notes: Counter[str] = Counter()
    for point in points:
        notes.update({note: 1 for row in point.values() for note in row["notes"]})
    for note, count in notes.items():
        yield f"Note: {note}" if count == len(points) else f"Note, at {count} of {len(points)} points: {note}"
    meanings = {"diverged": "diverged, and are left out", "censored": "never succeeded below kappa_max"}
    for field, meaning in meanings.items():
        trials: Counter[str] = Counter()
        for row in rows:
            trials[row["model"]] += row.get(field, 0)
        for model, count in (+trials).items():
            yield f"Note: {count} of {model}'s trials {meaning}."


def _measured(row: Record, metric: str) -> str:
    if not (statistic := row["metrics"].get(metric)):
        return "-"
    centre = statistic["median" if metric in _BY_MEDIAN else "mean"]
    interval = statistic["ci95"]
    # The intervals of a median, of a share of trials, and of a share cut off at both ends are lopsided.
    if interval and (metric in _BY_MEDIAN or metric.startswith("perfect") or interval == [0, 1]):
        return "{} [{}, {}]".format(*(_number(value, "∞") for value in (centre, *interval)))
    if centre is None and 2 * row.get("censored", 0) >= row["trials"]:
        return "∞"
    return _with_margin(centre, interval)


def _difference(row: Record, metric: str) -> str:
    if not (change := row.get("difference", {}).get("metrics", {}).get(metric)):
        return ""
    return ("" if change["mean"] < 0 else "+") + _with_margin(change["mean"], change["ci95"])


def _with_margin(centre: float | None, interval: list[float] | None) -> str:
    text = _number(centre)
    if centre is None or not interval:
        return text
    # One end of a share's interval may have been cut off at 0 or 1.
    margin = max(centre - interval[0], interval[1] - centre)
    return f"{text} ±{margin:.0e}" if "e" in text else f"{text} ±{margin:.3f}"


def _predicted(row: Record, metric: str) -> str:
    return _number(row["theory"][metric]["value"]) if metric in row["theory"] else ""


def _kind(row: Record, metric: str) -> str:
    return str(row["theory"].get(metric, {}).get("kind", ""))


def _number(value: float | None, absent: str = "-") -> str:
    if value is None:
        return absent
    return f"{value:.2e}" if 0 < abs(value) < 0.01 or abs(value) >= 10_000 else f"{value:z.3f}"


def _setting(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"
