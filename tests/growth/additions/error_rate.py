"""A metric for which lower is better."""

from gatcore import NodeMetric


class ErrorRate(NodeMetric):
    def per_node(self, predictions):
        return ~predictions.correct


ERROR_RATE = ErrorRate("error_rate", "Share of test nodes wrong", 0, 1, "lower")
