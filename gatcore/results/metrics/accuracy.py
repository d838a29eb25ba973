"""The metrics that follow from which nodes are classified correctly."""

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.results.metrics.metric import Accuracy, NodeMetric, Predictions, Rate


class BalancedAccuracy(Accuracy):
    """The mean over the classes of each one's accuracy."""

    by_class = True

    def weights(self, labels: Integers) -> Floats:
        sizes = np.bincount(labels)
        return 1 / (np.count_nonzero(sizes) * sizes[labels])

    def measure(self, predictions: Predictions) -> float:
        sizes, hits = np.bincount(predictions.labels), np.bincount(predictions.labels, predictions.correct)
        return float((hits[sizes > 0] / sizes[sizes > 0]).mean())


class Perfect(Rate, NodeMetric):
    """Whether no node is wrong."""

    def measure(self, predictions: Predictions) -> float:
        return float(np.count_nonzero(predictions.correct) == len(predictions.labels))


class Overlap(NodeMetric):
    """|2 · accuracy − 1|, which ignores a swap of two classes."""

    def measure(self, predictions: Predictions) -> float:
        return abs(2 * float(predictions.correct.mean()) - 1)


BALANCED_ACCURACY = BalancedAccuracy("test_balanced_accuracy", "Test balanced accuracy", 0, 1, "higher")
PERFECT = Perfect("perfect", "Share of trials with no error", 0, 1, "higher", nodes="scored")
OVERLAP = Overlap("overlap", "Overlap", 0, 1, "higher")
