"""The table of metrics. A model or a source declares those that are its own in `reported_metrics`."""

import math
import pkgutil
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from functools import partial

from gatcore.results.metrics.metric import Accuracy, Metric, NodeMetric, Predictions, Rate, Threshold

__all__ = [
    "METRICS",
    "Accuracy",
    "Metric",
    "NodeMetric",
    "Predictions",
    "Rate",
    "main_metric",
    "metric_named",
    "validation_twin",
    "with_twins",
]


def _from_file(address: str) -> Metric:
    metric: Metric = pkgutil.resolve_name(f"{__name__}.{address}")
    return metric


def with_twins(metrics: Iterable[Metric]) -> dict[str, Metric]:
    """By name. A metric of the test nodes is followed by the same one of the validation nodes."""
    found: dict[str, Metric] = {}
    for metric in metrics:
        found[metric.name] = metric
        if isinstance(metric, NodeMetric) and metric.nodes == "test":
            label = f"Validation {metric.phrase.removeprefix('test ')}"
            twin = replace(metric, name=_twin_name(metric.name), label=label, nodes="val", plotted=False)
            found.setdefault(twin.name, twin)
    return found


def validation_twin(declared: Mapping[str, Metric], main: str | None) -> Metric:
    """What tuning goes by. Where the main metric has no twin, that is the accuracy."""
    return declared.get(_twin_name(main or ""), declared["val_accuracy"])


def _twin_name(name: str) -> str:
    return f"val_{name.removeprefix('test_').removeprefix('val_')}"


_OfGraph = partial(Metric, whole_graph=True)

_TABLE = [
    Accuracy("train_accuracy", "Training accuracy", 0, 1, "higher", nodes="train", whole_graph=True),
    Accuracy("val_accuracy", "Validation accuracy", 0, 1, "higher", nodes="val"),
    Accuracy("test_accuracy", "Test accuracy", 0, 1, "higher"),
    _from_file("accuracy:BALANCED_ACCURACY"),
    _from_file("roc_auc:ROC_AUC"),
    Accuracy("node_accuracy", "Node accuracy", 0, 1, "higher", nodes="scored"),
    _from_file("accuracy:PERFECT"),
    Threshold("kappa_star", "Threshold κ*", 0, math.inf, "lower"),
    Threshold("kappa_ratio", "κ* / (T(p+q)/|p−q|)", 0, math.inf, "lower"),
    _OfGraph("edge_accuracy_intra", "Accuracy on intra-class edges", 0, 1, "higher"),
    _OfGraph("edge_accuracy_inter", "Accuracy on inter-class edges", 0, 1, "higher"),
    _OfGraph("edge_auc", "ROC AUC of the score on edges", 0, 1, "higher"),
    Rate(
        "perfect_inter",
        "Share of trials with no inter-class edge wrong",
        0,
        1,
        "higher",
        plotted=False,
        whole_graph=True,
    ),
    _OfGraph("gamma_intra_mean", "Mean γ on intra-class edges", plotted=False),
    _OfGraph("gamma_intra_std", "Deviation of γ on intra-class edges", plotted=False),
    _OfGraph("gamma_inter_mean", "Mean γ on inter-class edges", plotted=False),
    _OfGraph("gamma_inter_std", "Deviation of γ on inter-class edges", plotted=False),
    _OfGraph("gamma_self_mean", "Mean γ on self-loops", plotted=False),
    _OfGraph("entropy", "Entropy of γ, 1 if uniform", 0, 1),
    _OfGraph("uniform_share", "Share of γ·|Nᵢ| in [½, 2]", 0, 1),
    _OfGraph("class_separation", "Class separation", 0, 1),
    _OfGraph("rank_reversals", "Share of rankings reversed", 0, 1),
    _OfGraph("epochs", "Epochs run", plotted=False),
    _OfGraph("best_epoch", "Best epoch", plotted=False),
]
METRICS = with_twins(_TABLE)

_USUAL_MAIN_METRICS = ("kappa_star", "test_accuracy", "node_accuracy")


def metric_named(name: str, declared: Mapping[str, Metric] = METRICS) -> Metric:
    """A name that nothing declares has no range, no direction and no figure."""
    return declared.get(name) or Metric(name, name.replace("_", " ").capitalize(), plotted=False)


def main_metric(measured: Container[str], chosen: str | None = None) -> str | None:
    """The metric that tables and figures lead with. `chosen` is the spec's `metric`."""
    return next((name for name in (chosen, *_USUAL_MAIN_METRICS) if name and name in measured), None)
