"""How well predictions match the labels."""

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.records import Metrics
from gatcore.specs.section import DataSpec
from gatcore.training.sources import Contextual, TrainedCsbm
from gatcore.training.tasks import Task


def accuracy_metrics(logits: Floats, task: Task, data: DataSpec) -> Metrics:
    correct, test = logits.argmax(axis=1) == task.labels, task.split.test
    metrics = {f"{part}_accuracy": _share(correct[nodes]) for part, nodes in task.split._asdict().items()}
    metrics["test_balanced_accuracy"] = _mean_recall(correct[test], task.labels[test])
    if logits.shape[1] == 2:
        metrics["test_roc_auc"] = roc_auc(logits[test, 1] - logits[test, 0], task.labels[test] == 1)
    if isinstance(data, TrainedCsbm):
        metrics |= {"node_accuracy": _share(correct), "perfect": float(correct.all())}
    if isinstance(data, Contextual):
        accuracy = metrics["test_accuracy"]
        metrics["overlap"] = None if accuracy is None else abs(2 * accuracy - 1)
    return metrics


def roc_auc(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive outscores a negative, with ties as a half."""
    if positive.all() or not positive.any():
        return None
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, side="right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def _share(flags: Mask) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _mean_recall(correct: Mask, labels: Integers) -> float | None:
    sizes, hits = np.bincount(labels), np.bincount(labels, correct)
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean()) if len(labels) else None
