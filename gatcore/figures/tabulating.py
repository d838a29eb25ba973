"""A table of models by points, with the leaders marked, as LaTeX or as Markdown."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Literal, NamedTuple

from gatcore.errors import spec_error
from gatcore.experiments.aggregate import differences_from
from gatcore.experiments.plan import Plan
from gatcore.figures.leaders import best_row, leaders
from gatcore.figures.markup import latex, markdown
from gatcore.figures.text import criterion_label, field_label, value_labels
from gatcore.figures.view import View
from gatcore.results.metrics import Metric, main_metric, metric_named
from gatcore.results.records import TrialRecord
from gatcore.results.rows import ResultRow
from gatcore.results.wording import Estimate, Remarks, denoised, faithful_format, scale_of

TableFormat = Literal["tex", "md"]
Records = Callable[[int], Iterable[TrialRecord]]
"""Gives the trials at the point of this index."""

MOST_POINTS = 400
RISK = 0.05
_MOST_PAIRED_RUNS = 50_000
"""Reading more would take minutes. The rows' own intervals then decide, which errs towards a tie."""
_COLUMNS_ON_A_PAGE = 4


class Cell(NamedTuple):
    value: str = "–"
    spread: str = ""
    """The deviation after `±`, or an interval in brackets."""
    leads: bool = False


class Table(NamedTuple):
    axes: list[tuple[str, list[str]]]
    """Each field that varies, and its value in each column."""
    label: str
    cells: dict[str, list[Cell]]
    """By model."""
    caption: list[str]


def tabulate(
    format: TableFormat,
    plan: Plan,
    rows: Iterable[tuple[int, ResultRow]],
    view: View,
    records: Records | None,
) -> str:
    """Each row comes with the index of its point."""
    table = _make(plan, rows, view, records)
    return _as_latex(table) if format == "tex" else _as_markdown(table)


def _make(plan: Plan, rows: Iterable[tuple[int, ResultRow]], view: View, records: Records | None) -> Table:
    # A diagnosis's ceiling is told the labels, and no spec chose to have it compete.
    shown = [it for it in view.shown(plan) if view.models or (plan.kind, it) != ("diagnose", "ceiling")]
    by_point = groupby((it for it in rows if it[1]["model"] in shown), itemgetter(0))
    points = {index: [row for _, row in group] for index, group in islice(by_point, MOST_POINTS + 1)}
    if len(points) > MOST_POINTS:
        raise spec_error("", f"a table holds at most {MOST_POINTS} points; results.csv has them all")
    every = [row for point in points.values() for row in point]
    measured = [name for row in every for name, statistic in row["metrics"].items() if statistic]
    view.check_metric(measured)
    if not measured:
        raise spec_error("", "there is nothing to tabulate, since no trial has given a number yet")
    metric = metric_named(view.metric or main_metric(measured, plan.metric) or measured[0], plan.metrics)
    models = [
        it for it in shown if any(row["model"] == it and metric.name in row["metrics"] for row in every)
    ]
    points = {index: [row for row in point if row["model"] in models] for index, point in points.items()}

    if plan.size * plan.trials * len(plan.entries) > _MOST_PAIRED_RUNS:
        records = None
    verdicts = [_leaders(plan, index, point, metric, records) for index, point in points.items()]
    columns = [_column(point, metric, it or []) for point, it in zip(points.values(), verdicts, strict=True)]
    settings = [point[0]["point"] if point else plan.point(at).coordinates for at, point in points.items()]
    axes = [(field_label(path), value_labels([it[path] for it in settings])) for path in settings[0]]
    return Table(
        [it for it in axes if len(set(it[1])) > 1],
        metric.label,
        {model: [column.get(model, Cell()) for column in columns] for model in models},
        _caption(plan, [row for point in points.values() for row in point], metric, verdicts),
    )


def _leaders(
    plan: Plan, index: int, point: list[ResultRow], metric: Metric, records: Records | None
) -> list[str] | None:
    """Each model is paired with the best one, so the verdict does not depend on the spec's `baseline`."""
    if not metric.better or len(point) < 2:
        return []
    level, on_dataset = RISK / (len(point) - 1), plan.point(index).data.shares_nodes
    if records and metric.centre == "mean" and (best := best_row(point, metric)):
        paired = differences_from(plan, index, records(index), best["model"], metric.name)
        point = [
            {**row, "difference": paired[row["model"]]} if row["model"] in paired else row for row in point
        ]
    if not (tied := leaders(point, metric, level, on_dataset=on_dataset)):
        return tied
    # A steadier rival may be ruled out where a worse one is not. No reader would take that from a table.
    sign = -1 if metric.better == "lower" else 1
    values = {row["model"]: Estimate.of_metric(row, metric).value for row in point}
    scores = {model: sign * value for model, value in values.items() if value is not None}
    return [model for model, score in scores.items() if score >= min(scores[it] for it in tied)]


def _column(point: Sequence[ResultRow], metric: Metric, leading: Sequence[str]) -> dict[str, Cell]:
    estimates = {row["model"]: Estimate.of_metric(row, metric) for row in point}
    values = {model: it.value for model, it in estimates.items() if it.value is not None}
    _, decimals = scale_of(values.values())
    # Rounding must neither make a score perfect, nor make a beaten model look equal to a leader.
    pairs = [[it, values[other]] for model, it in values.items() for other in leading if model not in leading]
    groups = [[it] for it in values.values()] + pairs
    styles = (faithful_format(group, decimals, "f") for group in groups)
    style = max(styles, key=lambda it: (len(it), it), default="")

    def text(number: float) -> str:
        return format(denoised(number), style).replace("inf", "∞")

    cells = {}
    for row in point:
        if (model := row["model"]) in values and (statistic := row["metrics"][metric.name]):
            spread = "" if statistic["std"] is None else f"± {text(statistic['std'])}"
            if metric.centre == "median":
                ends = ", ".join(map(text, estimates[model].interval))
                spread = ends and f"[{ends}]"
            cells[model] = Cell(text(values[model]), spread, model in leading)
    return cells


def _caption(
    plan: Plan, rows: Sequence[ResultRow], metric: Metric, verdicts: Sequence[list[str] | None]
) -> list[str]:
    fewest, most = (pick(row["trials"] for row in rows) for pick in (min, max))
    trials = f"{fewest:,} to {most:,} trials" if fewest < most else f"{most:,} trial{'s' * (most > 1)}"
    centre = "median [95% interval]" if metric.centre == "median" else "mean ± standard deviation"
    lines = [f"{metric.label}{criterion_label(plan)}: {centre} over {trials}."]
    if fewest < plan.trials or len(verdicts) < plan.size:
        lines.append(f"The results are partial: the spec asks for {plan.trials:,} trials at every point.")
    if any(verdicts):
        lines.append(
            f"Bold marks the {'lowest' if metric.better == 'lower' else 'highest'} value in each column and "
            f"those tied with it, by a test at the {RISK:.0%} level with Bonferroni's correction for the "
            "number of rivals. That is stricter than a single 95% interval."
        )
    if None in verdicts:
        lines.append("Nothing is bold in a column that has no intervals to judge by.")
    remarks = Remarks()
    for row in rows:
        remarks.add_row(row)
    return [*lines, *remarks.notes(), *remarks.lost_trials()]


def _as_markdown(table: Table) -> str:
    def cell(it: Cell) -> str:
        text = f"{it.value} {it.spread}".strip()
        return f"**{text}**" if it.leads else text

    count = len(next(iter(table.cells.values())))
    headings = [", ".join(f"{name} = {values[at]}" for name, values in table.axes) for at in range(count)]
    lines = [
        ["Model", *(markdown(it or table.label) for it in headings)],
        [":---", *["---:"] * count],
        *([markdown(model), *map(cell, cells)] for model, cells in table.cells.items()),
    ]
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return grid + "".join(f"\n{markdown(line)}\n" for line in table.caption)


def _as_latex(table: Table) -> str:
    """A bare `tabular`, for the paper's own float. More columns than fit a page go on in blocks below."""

    def cell(it: Cell) -> str:
        text = latex(f"{it.value} {it.spread}".strip().replace("-", "−"))
        return rf"\textbf{{{text}}}" if it.leads else text

    count = len(next(iter(table.cells.values())))
    width = count if count <= _COLUMNS_ON_A_PAGE + 1 else _COLUMNS_ON_A_PAGE
    headings = [["", *(latex(f"{name} = {it}") for it in values)] for name, values in table.axes]
    headings = headings or [["", *[latex(table.label)] * count]]
    headings[-1][0] = "Model"
    body = [[latex(model), *map(cell, cells)] for model, cells in table.cells.items()]
    lines = [r"% Needs \usepackage{booktabs}.", *(f"% {latex(it)}" for it in table.caption)]
    if re.search("[^\0-\u024f]", "".join(it for row in (*headings, *body) for it in row)):
        lines.insert(1, "% Some of its letters need XeLaTeX or LuaLaTeX, and a font that has them.")
    lines.append(rf"\begin{{tabular}}{{l{'r' * width}}}")
    for start in range(1, count + 1, width):
        for part in (headings, body):
            lines.append(r"\toprule" if start == 1 and part is headings else r"\midrule")
            lines += [" & ".join([row[0], *row[start : start + width]]) + r" \\" for row in part]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
