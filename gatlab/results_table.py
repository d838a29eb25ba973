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
_SPREAD_LEGEND = "mean ± half the 95% interval"
_COLUMN_GAP = 2

Column = list[str]
"""A heading, and then a cell for each point."""


def print_results(rows: Iterable[Record], metrics: Sequence[str] = ()) -> None:
    """Prints the chosen metrics, or else the main ones. Only the rows that are shown are read."""
    points = [list(group) for _, group in islice(groupby(rows, key=_place), _MOST_POINTS + 1)]
    shown = [row for point in points[:_MOST_POINTS] for row in point]
    if not shown:
        return
    say()
    if shown[0]["point"]:
        _print_sweep(points[:_MOST_POINTS], metrics)
    else:
        _print_point(shown, metrics)
    if len(points) > _MOST_POINTS:
        say(f"These are the first {_MOST_POINTS} points; results.csv has them all.")
    known = dict.fromkeys(metric for row in shown for metric in row["metrics"])
    for metric in metrics:
        if metric not in known:
            say_wrapped(f"No model has the metric {metric!r}. Choose from: {', '.join(known)}.")
    for remark in _remarks(points[:_MOST_POINTS]):
        say_wrapped(remark)


def _place(row: Record) -> list[object]:
    return list(row["point"].values())


def _main_metric(row: Record) -> str:
    return next((metric for metric in _MAIN_METRICS if row["metrics"].get(metric)), _fallback_metric(row))


def _fallback_metric(row: Record) -> str:
    return next((metric for metric in (*_MAIN_METRICS, *row["metrics"]) if metric in row["metrics"]), "")


def _print_point(rows: list[Record], metrics: Sequence[str]) -> None:
    lines = []
    for row in rows:
        wanted = metrics or [name for name in row["metrics"] if _is_telling(row, name)]
        block = [
            [name, _measured(name, row["metrics"][name]), *_prediction(row["theory"].get(name))]
            for name in wanted
            if name in row["metrics"]
        ]
        if difference := row.get("difference"):
            for name in metrics or [_main_metric(row)]:
                if change := difference["metrics"].get(name):
                    block.append([f"{name} − {difference['baseline']}", _mean(change, "+"), "", ""])
        lines += [["" if index else row["model"], *line] for index, line in enumerate(block)]
    width = 5 if any(line[3] for line in lines) else 3
    print_table(["model", "metric", "measured", "theory", ""][:width], (line[:width] for line in lines))
    names = {line[1] for line in lines}
    medians = " or ".join(name for name in _BY_MEDIAN if name in names)
    by_median = f"; for {medians}, the median and its interval" if medians else ""
    say_wrapped(f"Measured: {_SPREAD_LEGEND}{by_median}.")
    for row in rows:
        cited = dict.fromkeys(theory["source"] for name, theory in row["theory"].items() if name in names)
        if cited:
            say_wrapped(f"Theory for {row['model']}: {'; '.join(cited)}.")


def _is_telling(row: Record, metric: str) -> bool:
    accuracy = metric.endswith("_accuracy") or metric.startswith("edge_accuracy")
    return accuracy or metric in row["theory"] or metric == _main_metric(row)


def _print_sweep(points: list[list[Record]], metrics: Sequence[str]) -> None:
    by_model: dict[str, list[Record | None]] = {}
    for index, point in enumerate(points):
        for row in point:
            by_model.setdefault(row["model"], [None] * len(points))[index] = row
    firsts = {model: next(filter(None, rows)) for model, rows in by_model.items()}
    axes = [
        [path, *(_setting(point[0]["point"][path]) for point in points)] for path in points[0][0]["point"]
    ]

    for metric in metrics or dict.fromkeys(map(_main_metric, firsts.values())):
        models = [
            model
            for model, row in firsts.items()
            if (metric in row["metrics"] if metrics else metric == _main_metric(row))
        ]
        if not models:
            continue
        say(f"{metric}: {'median [95% interval]' if metric in _BY_MEDIAN else _SPREAD_LEGEND}", style="bold")
        for columns in _fit(axes, [_model_columns(model, by_model[model], metric) for model in models]):
            headers, *lines = zip(*columns, strict=True)
            print_table(headers, lines)
            say()
        for model in models:
            theories = (row["theory"].get(metric) for row in by_model[model] if row)
            if cited := dict.fromkeys(
                f"{theory['source']} ({theory['kind']})" for theory in theories if theory
            ):
                say_wrapped(f"Theory for {model}: {'; '.join(cited)}.")


def _model_columns(model: str, rows: list[Record | None], metric: str) -> list[Column]:
    measured = [_measured(metric, row["metrics"].get(metric)) if row else "" for row in rows]
    theory = [_prediction(row["theory"].get(metric))[0] if row else "" for row in rows]
    return [[model, *measured], ["theory", *theory]] if any(theory) else [[model, *measured]]


def _fit(axes: list[Column], models: list[list[Column]]) -> Iterator[list[Column]]:
    """Deals the models out over as many tables as the terminal's width needs, each led by the axes."""
    room = console().width + _COLUMN_GAP
    columns = axes
    for model in models:
        width = sum(max(cell_len(plain(cell)) for cell in column) + _COLUMN_GAP for column in columns + model)
        if width > room and columns is not axes:
            yield columns
            columns = axes
        columns = columns + model
    yield columns


def _remarks(points: list[list[Record]]) -> Iterator[str]:
    notes = Counter(
        note for point in points for note in dict.fromkeys(note for row in point for note in row["notes"])
    )
    for note, count in notes.items():
        yield f"Note: {note}" if count == len(points) else f"Note, at {count} of {len(points)} points: {note}"
    meanings = {"diverged": "diverged, and are left out", "censored": "never succeeded below kappa_max"}
    for field, meaning in meanings.items():
        trials: Counter[str] = Counter()
        for point in points:
            trials.update({row["model"]: row.get(field, 0) for row in point})
        for model, count in (+trials).items():
            yield f"Note: {count} of {model}'s trials {meaning}."


def _measured(metric: str, statistic: Record | None) -> str:
    if not statistic:
        return "-"
    if metric not in _BY_MEDIAN:
        return _mean(statistic)
    if not statistic["ci95"]:
        return _number(statistic["median"])
    low, high = statistic["ci95"]
    return f"{_number(statistic['median'], '∞')} [{_number(low, '0')}, {_number(high, '∞')}]"


def _mean(statistic: Record, sign: str = "") -> str:
    mean, interval = statistic["mean"], statistic["ci95"]
    text = (sign if mean and mean > 0 else "") + _number(mean)
    if not interval:
        return text
    half = (interval[1] - interval[0]) / 2
    return f"{text} ±{half:.0e}" if "e" in text else f"{text} ±{half:.3f}"


def _prediction(theory: Record | None) -> tuple[str, str]:
    return (_number(theory["value"]), theory["kind"]) if theory else ("", "")


def _number(value: float | None, absent: str = "-") -> str:
    if value is None:
        return absent
    return f"{value:.2e}" if 0 < abs(value) < 0.01 or abs(value) >= 10_000 else f"{value:.3f}"


def _setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
