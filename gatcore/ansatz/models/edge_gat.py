"""Attention on the edges' own features, after Fountoulakis, He et al. (2022)."""

import math

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import Gain, LayeredModel, Rule, depth_of, natural_sign
from gatcore.kernels.scores import EdgeScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm

_LEAST_NEIGHBOURS = 20
_MOST_NOISE = 0.5
"""In the score. Past these bounds, a node's weighted mean is far from normal."""


class EdgeGat(LayeredModel):
    """Attention that goes by each edge's own feature.

    Ψ = s · R · e_ij, where e_ij is the edge's feature.
    """

    needs = "edge_features"
    keeps_first_scores = True
    R: Gain = 1.0

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw)
        # On a dataset, nothing says that 0 divides the two kinds of edge.
        head = Head(EdgeScore(draw.scene.edge_features, sign * self.R), edge_sign=sign if draw.csbm else 0)
        return Rule([head], sign)

    def predict_in_any_world(self, data: Csbm) -> dict[str, Prediction]:
        if not self.R or data.edge_kappa is None:
            return {}
        right: Prediction = {
            "value": theory.normal_cdf(data.edge_kappa),
            "kind": "exact",
            "source": "Edge features",
        }
        calls = {"edge_accuracy_intra": right, "edge_accuracy_inter": right}
        return calls | (self._predict_clean(data) if self._separates_edges(data, data.edge_kappa) else {})

    def _separates_edges(self, data: Csbm, edge_kappa: float) -> bool:
        """Whether every edge is called correctly, and all of the rarer kind together get no weight."""
        is_plain = not (data.obstacle("csbm", None) or depth_of(self).needs_every_node)
        is_clean = edge_kappa >= theory.easy_regime_kappa(data.n**2)
        is_sharp = self.R * data.edge_sigma * edge_kappa >= math.log(data.n)
        return (
            is_plain
            and is_clean
            and is_sharp
            and theory.is_dense(data)
            and self.sign_for(data) == natural_sign(data)
        )

    def _predict_clean(self, data: Csbm) -> dict[str, Prediction]:
        commoner, rarer = ("intra", "inter")[:: natural_sign(data)]
        neighbours, noise, source = (
            data.n * max(data.p, data.q) / 2,
            self.R * data.edge_sigma,
            "Clean edge features",
        )
        predictions: dict[str, Prediction] = {
            f"gamma_{commoner}_mean": {"value": 1 / neighbours, "kind": "asymptotic", "source": source},
            f"gamma_{rarer}_mean": {"value": 0.0, "kind": "asymptotic", "source": source},
        }
        if neighbours >= _LEAST_NEIGHBOURS and noise <= _MOST_NOISE:
            # The weights are log-normal, so exp(noise²) neighbours are worth one under equal weights.
            accuracy = theory.normal_cdf(data.signal * math.sqrt(neighbours * math.exp(-(noise**2))))
            predictions["node_accuracy"] = {"value": accuracy, "kind": "approximation", "source": source}
        return predictions
