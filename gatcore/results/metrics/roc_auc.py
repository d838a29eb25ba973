"""The area under the ROC curve."""

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.results.metrics.metric import NodeMetric, Predictions


class RocAuc(NodeMetric):
    most_classes = 2
    by_class = True

    def per_node(self, predictions: Predictions) -> Floats:
        """DeLong's placements: the share of the other class that each node is ranked correctly against."""
        margins, positive = predictions.margins, predictions.labels == 1
        placements = np.empty(len(margins), np.float16)
        placements[positive] = _shares_below(margins[positive], margins[~positive])
        placements[~positive] = _shares_below(-margins[~positive], -margins[positive])
        return placements

    def weights(self, labels: Integers) -> Floats:
        return 1 / np.bincount(labels)[labels]

    def measure(self, predictions: Predictions) -> float | None:
        return roc_auc(predictions.margins, predictions.labels == 1)


ROC_AUC = RocAuc("test_roc_auc", "Test ROC AUC", 0, 1, "higher")


def roc_auc(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive outscores a negative, with ties as a half."""
    if positive.all() or not positive.any():
        return None
    return float(_halves_below(np.sort(scores[positive]), scores[~positive]).mean() / (2 * np.sum(~positive)))


def _shares_below(scores: Floats, others: Floats) -> Floats:
    return _halves_below(scores, others) / (2 * len(others))


def _halves_below(scores: Floats, others: Floats) -> Integers:
    """For each score, two for every other score below it and one for every tie."""
    ranked = np.sort(others)
    return ranked.searchsorted(scores) + ranked.searchsorted(scores, side="right")
