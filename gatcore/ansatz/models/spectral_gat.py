"""Attention that finds the classes in the graph alone."""

from dataclasses import replace

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import LayeredModel, Rule
from gatcore.ansatz.models.oracle import Margin, agreement_rule
from gatcore.cost import Cost
from gatcore.kernels.cost import sums_cost
from gatcore.results.metrics import Metric, Rate
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Size, Source

_PRODUCTS_WITH_SIGNAL, _PRODUCTS_WITHOUT = 15, 200


class SpectralGat(LayeredModel):
    """Attention by the classes that the graph alone suggests.

    `oracle`, with the labels estimated from the graph's leading eigenvector.
    """

    keeps_first_scores = True
    reported_metrics = (
        Metric("graph_accuracy", "Accuracy of the labels from the graph", 0.5, 1, "higher", whole_graph=True),
        Rate(
            "graph_perfect",
            "Share of trials with all those labels right",
            0,
            1,
            "higher",
            plotted=False,
            whole_graph=True,
        ),
    )
    t: Margin = 1.0

    def score_range(self, reach: float) -> float:
        return 2 * self.t

    def cost_of_preparing(self, data: Source, size: Size) -> Cost:
        is_clear = isinstance(data, Csbm) and theory.bulk_ratio(data) < 0.5
        products = _PRODUCTS_WITH_SIGNAL if is_clear else _PRODUCTS_WITHOUT
        return sums_cost(size.nodes, size.edges, size.hashed, products)

    def prepare(self, draw: Draw) -> Rule:
        signs = draw.scene.signs_from_graph
        agreement = float(np.mean((signs == draw.y)[draw.y != 0]))
        accuracy = max(agreement, 1 - agreement)
        rule = agreement_rule(signs, self.sign_for(draw), self.t)
        return replace(rule, metrics={"graph_accuracy": accuracy, "graph_perfect": float(accuracy == 1)})

    def predict_in_any_world(self, data: Csbm) -> dict[str, Prediction]:
        if data.obstacle("csbm", None) or not theory.graph_reveals_labels(data):
            return {}
        certain: Prediction = {"value": 1.0, "kind": "asymptotic", "source": "Lemma 12"}
        return {"graph_accuracy": certain, "graph_perfect": certain}
