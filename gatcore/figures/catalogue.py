"""Which figures a job has."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gatcore.experiments.plan import Plan
from gatcore.figures.grid import Grid
from gatcore.figures.view import View
from gatcore.results.gain import Contest
from gatcore.results.metrics import Metric, main_metric, metric_named
from gatcore.results.rows import AttentionRow, ResultRow

Drawing = Literal[
    "metrics",
    "difference",
    "phase",
    "winner",
    "curves",
    "lookup",
    "gamma",
    "heads",
    "histogram",
    "classes",
    "layers",
    "gain",
    "atlas",
    "worlds",
]


@dataclass(frozen=True)
class FigureEntry:
    name: str
    title: str
    drawing: Drawing
    metrics: Sequence[str] = ()
    model: str = ""

    def draws(self, row: ResultRow) -> bool:
        """Whether the row's model is in the figure."""
        if self.metrics:
            return any(metric in row["metrics"] for metric in self.metrics)
        field = {"curves": "curves", "layers": "by_layer"}.get(self.drawing)
        return field in row if field else self.model in ("", row["model"])


METRIC_FIGURES = [
    FigureEntry("kappa-star", "Signal needed to succeed", "metrics", ["kappa_star"]),
    FigureEntry("kappa-ratio", "Threshold against the conjectured scale", "metrics", ["kappa_ratio"]),
    FigureEntry("test-accuracy", "Test accuracy", "metrics", ["test_accuracy"]),
    FigureEntry("node-accuracy", "Node accuracy", "metrics", ["node_accuracy"]),
    FigureEntry(
        "edge-accuracy",
        "Edge accuracy",
        "metrics",
        ["edge_accuracy_intra", "edge_accuracy_inter", "edge_auc"],
    ),
    FigureEntry("perfect", "Perfect classification", "metrics", ["perfect"]),
    FigureEntry("overlap", "Overlap with the labels", "metrics", ["overlap"]),
    FigureEntry("fit", "Training and validation accuracy", "metrics", ["train_accuracy", "val_accuracy"]),
    FigureEntry(
        "balanced", "Scores that allow for class sizes", "metrics", ["test_balanced_accuracy", "test_roc_auc"]
    ),
    FigureEntry("rank-reversals", "Static or dynamic attention", "metrics", ["rank_reversals"]),
    FigureEntry("uniformity", "How uniform attention is", "metrics", ["entropy", "uniform_share"]),
]
"""Metrics that share a figure, in the order of the figures. Any other gets one of its own."""

_GAIN_TITLE = "Attention's gain over the better of averaging and no graph"

MODEL_FIGURES: dict[Drawing, str] = {
    "gamma": "Attention within and across classes",
    "heads": "Attention by head and class",
    "histogram": "Distribution of attention",
    "classes": "Attention from class to class",
}


def catalogue(
    plan: Plan, results: Iterable[ResultRow], attention: Iterable[AttentionRow], view: View
) -> list[FigureEntry]:
    """The figures that these rows support, in whatever order the rows come."""
    measured: set[str] = set()
    paired: set[str] = set()
    attending: set[str] = set()
    has_curves = has_layers = has_matrices = False
    shown = view.shown(plan)
    for row in (it for it in results if it["model"] in shown):
        measured.update(metric for metric, statistic in row["metrics"].items() if statistic is not None)
        paired.update(row["difference"]["metrics"] if "difference" in row else ())
        has_curves |= "curves" in row
        has_layers |= "by_layer" in row
    for head in (it for it in attention if it["model"] in shown):
        has_matrices |= "matrix" in head
        if head["by_class"] or "left_out" in head:
            attending.add(head["model"])
    view.check_metric(measured)
    headline = main_metric(measured, view.metric or plan.metric)
    main = metric_named(headline or "", plan.metrics)
    contest = contest_of(plan, shown) if main.better and main.centre == "mean" else None
    if plan.sample:
        return list(_sample_figures(main, contest)) if headline else []
    plots = [
        replace(entry, metrics=sorted(entry.metrics, key=lambda metric: metric != headline))
        for entry in _metric_figures({**plan.metrics, main.name: main}, headline)
        if measured.intersection(entry.metrics)
    ]
    plots.sort(key=lambda entry: headline not in entry.metrics)
    if view.metric and plots:
        plots[0] = replace(plots[0], title=main.label, metrics=[main.name])
    entries = plots[:1]
    if headline and len(Grid(plan).dimensions) > 1:
        entries.insert(0, FigureEntry("phase", "Phase diagram of each model", "phase", [headline]))
        if len(shown) > 1 and main.better:
            entries.insert(0, FigureEntry("winner", "Which model wins", "winner", [headline]))
    if has_layers:
        entries.insert(
            len(entries) if view.metric else 0,
            FigureEntry("layers", "Accuracy and class separation by layer", "layers"),
        )
    if has_matrices:
        entries.append(FigureEntry("lookup", "Which key each query attends to", "lookup"))
    if headline and headline in paired:
        entries.append(
            FigureEntry("difference", f"Paired difference from {plan.baseline}", "difference", [headline])
        )
    if headline and contest and contest.attending[0] == plan.baseline:
        entries.append(FigureEntry("gain", _GAIN_TITLE, "gain", [headline]))
    if has_curves:
        entries.append(FigureEntry("learning-curves", "Learning curves", "curves"))
    return entries + plots[1:] + list(_model_figures(plan, attending))


def contest_of(plan: Plan, shown: Collection[str]) -> Contest | None:
    """The rivals count even where they are not shown."""
    contest = Contest.among({it.name: it.template.raw["type"] for it in plan.contenders}, plan.baseline)
    attending = [name for name in contest.attending if name in shown] if contest else []
    return contest._replace(attending=attending) if contest and attending else None


def _sample_figures(main: Metric, contest: Contest | None) -> Iterator[FigureEntry]:
    """The other figures need a grid."""
    if contest:
        yield FigureEntry("atlas", _GAIN_TITLE, "atlas", [main.name])
    yield FigureEntry("worlds", f"{main.label} across the worlds", "worlds", [main.name])


def _metric_figures(metrics: Mapping[str, Metric], headline: str | None) -> Iterator[FigureEntry]:
    yield from METRIC_FIGURES
    grouped = {name for entry in METRIC_FIGURES for name in entry.metrics}
    for position, (name, metric) in enumerate(metrics.items()):
        if (metric.plotted or name == headline) and name not in grouped:
            yield FigureEntry(f"metric-{_slug(name, position)}", metric.label, "metrics", [name])


def _model_figures(plan: Plan, attending: set[str]) -> Iterator[FigureEntry]:
    for drawing, title in MODEL_FIGURES.items():
        for position, model in enumerate(plan.model_names, start=1):
            if model in attending:
                yield FigureEntry(
                    f"{drawing}-{_slug(model, position)}", f"{title}: {model}", drawing, model=model
                )


def _slug(name: str, position: int) -> str:
    """Fit for a URL and a file name. Only altered names start with a digit, so no two names share one."""
    if re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        return name
    return "-".join([str(position), *re.findall(r"[a-z0-9_]+", name.lower())])[:40]
