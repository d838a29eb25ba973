"""Which figures a job has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeVar

from gatcore.figures.grid import Grid
from gatcore.plan import Plan
from gatcore.rows import AttentionRow, ResultRow

Row = TypeVar("Row", ResultRow, AttentionRow)
Drawing = Literal[
    "metrics", "difference", "phase", "winner", "curves", "lookup", "gamma", "heads", "histogram", "classes"
]

# More than one point, because every trial of the first may have diverged.
PEEKED_POINTS = 8


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    drawing: Drawing
    metrics: Sequence[str] = ()
    model: str = ""


METRIC_FIGURES = [
    Entry("kappa-star", "Signal needed to succeed", "metrics", ["kappa_star"]),
    Entry("kappa-ratio", "Threshold against the conjectured scale", "metrics", ["kappa_ratio"]),
    Entry("test-accuracy", "Test accuracy", "metrics", ["test_accuracy"]),
    Entry("node-accuracy", "Node accuracy", "metrics", ["node_accuracy"]),
    Entry(
        "edge-accuracy",
        "Edge accuracy",
        "metrics",
        ["edge_accuracy_intra", "edge_accuracy_inter", "edge_auc"],
    ),
    Entry("perfect", "Perfect classification", "metrics", ["perfect"]),
    Entry("overlap", "Overlap with the labels", "metrics", ["overlap"]),
    Entry("fit", "Training and validation accuracy", "metrics", ["train_accuracy", "val_accuracy"]),
    Entry(
        "balanced", "Scores that allow for class sizes", "metrics", ["test_balanced_accuracy", "test_roc_auc"]
    ),
    Entry("rank-reversals", "Static or dynamic attention", "metrics", ["rank_reversals"]),
    Entry("uniformity", "How uniform attention is", "metrics", ["entropy", "uniform_share"]),
]
HEADLINE_METRICS = ["kappa_star", "test_accuracy", "node_accuracy"]
THRESHOLD_METRICS = ["kappa_star", "kappa_ratio"]
"""Judged by their medians, and the lowest is best."""

MODEL_FIGURES: dict[Drawing, str] = {
    "gamma": "Attention within and across classes",
    "heads": "Attention by head and class",
    "histogram": "Distribution of attention",
    "classes": "Attention from class to class",
}


def peek(rows: Iterable[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The rows of the first few points, and all the rows again."""
    rest = iter(rows)
    first: list[Row] = []
    points = 0
    for row in rest:
        points += not first or row["point"] != first[-1]["point"]
        first.append(row)
        if points > PEEKED_POINTS:
            break
    return first, chain(first, rest)


def catalogue(plan: Plan, results: list[ResultRow], attention: list[AttentionRow]) -> list[Entry]:
    """The figures of a job whose rows begin like these."""
    measured = {
        metric for row in results for metric, statistic in row["metrics"].items() if statistic is not None
    }
    headline = next((metric for metric in HEADLINE_METRICS if metric in measured), None)
    plots = [entry for entry in METRIC_FIGURES if measured.intersection(entry.metrics)]
    entries = plots[:1]
    if headline and len(Grid(plan).dimensions) > 1:
        entries.insert(0, Entry("phase", "Phase diagram of each model", "phase", [headline]))
        if len(plan.model_names) > 1:
            entries.insert(0, Entry("winner", "Which model wins", "winner", [headline]))
    if any("matrix" in row for row in attention):
        entries.append(Entry("lookup", "Which key each query attends to", "lookup"))
    if headline and any(row["difference"]["metrics"].get(headline) for row in results if "difference" in row):
        entries.append(
            Entry("difference", f"Paired difference from {plan.baseline}", "difference", [headline])
        )
    if any("curves" in row for row in results):
        entries.append(Entry("learning-curves", "Learning curves", "curves"))
    return entries + plots[1:] + list(_model_figures(plan, attention))


def _model_figures(plan: Plan, attention: list[AttentionRow]) -> Iterator[Entry]:
    attending = {row["model"] for row in attention if row["by_class"]}
    for drawing, title in MODEL_FIGURES.items():
        for position, model in enumerate(plan.model_names, start=1):
            if model in attending:
                yield Entry(f"{drawing}-{_slug(model, position)}", f"{title}: {model}", drawing, model=model)


def _slug(model: str, position: int) -> str:
    """Fit for a URL and a file name. Only altered names start with a digit, so no two models share one."""
    if re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", model):
        return model
    return "-".join([str(position), *re.findall(r"[a-z0-9_]+", model.lower())])[:40]
