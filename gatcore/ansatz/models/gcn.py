"""Graph convolution: attention that prefers nobody."""

from typing import Literal

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, LayeredModel, Rule, depth_of, natural_sign
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class Gcn(LayeredModel, ConjecturedModel):
    """Graph convolution, which averages the neighbours without attention.

    γ_ij = 1/|N_i|, or 1/√(|N_i||N_j|) with `symmetric` normalization.
    """

    needs = "any_graph"
    keeps_first_scores = True
    normalization: Literal["mean", "symmetric"] = "mean"

    @property
    def graph_passes(self) -> float:
        return 1 if self.normalization == "mean" else 2

    def score_range(self, reach: float) -> float:
        return 0.0 if self.normalization == "mean" else super().score_range(reach)

    def prepare(self, draw: Draw) -> Rule:
        if self.normalization == "symmetric":
            weights = np.maximum(draw.neighbourhood_sizes, 1)[:, None] ** -0.5
            head = Head(DotScore(weights, weights), softmax=False)
        else:
            nothing = np.empty((len(draw.z), 0))
            head = Head(DotScore(nothing, nothing))
        return Rule([head], self.sign_for(draw))

    def predict_in_any_world(self, data: Csbm) -> dict[str, Prediction]:
        if self.normalization != "mean" or data.obstacle("csbm", None):
            return {}
        depth, sign = depth_of(self), self.sign_for(data)
        if not depth.needs_every_node:
            return predict_averaging(data, data.signal, sign, depth.self_loops)
        if not depth.corrected and theory.is_oversmoothed(data, depth.layers):
            return {"node_accuracy": {"value": 0.5, "kind": "asymptotic", "source": "Oversmoothing"}}
        if depth.corrected and sign == natural_sign(data) and theory.correction_recovers(data, depth.layers):
            return {"node_accuracy": {"value": 1.0, "kind": "asymptotic", "source": "Corrected convolution"}}
        return {}


def predict_averaging(data: Csbm, kappa: float, sign: int, self_loops: bool = True) -> dict[str, Prediction]:
    accuracy = theory.convolution_accuracy(data, kappa, self_loops)
    if accuracy is None or sign < 0:
        return {}
    return {"node_accuracy": {"value": accuracy, "kind": "approximation", "source": "Normal approximation"}}
