"""Graph convolution: attention that prefers nobody."""

from typing import Literal

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, Rule
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class Gcn(ConjecturedModel):
    """γ_ij = 1/|N_i|, or 1/√(|N_i||N_j|) with `symmetric` normalization."""

    needs = "graph"
    normalization: Literal["mean", "symmetric"] = "mean"

    @property
    def graph_passes(self) -> float:
        return 1 if self.normalization == "mean" else 2

    def score_range(self, reach: float) -> float:
        return 0.0 if self.normalization == "mean" else super().score_range(reach)

    def prepare(self, draw: Draw) -> Rule:
        if self.normalization == "symmetric":
            weights = draw.neighbourhood_sizes[:, None] ** -0.5
            head = Head(DotScore(weights, weights), softmax=False)
        else:
            nothing = np.empty((len(draw.z), 0))
            head = Head(DotScore(nothing, nothing))
        return Rule([head], self.sign_for(draw))

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        return predict_averaging(data, kappa, self.sign_for(data)) if self.normalization == "mean" else {}


def predict_averaging(data: Csbm, kappa: float, sign: int) -> dict[str, Prediction]:
    accuracy = theory.convolution_accuracy(data, kappa)
    if accuracy is None or sign < 0:
        return {}
    return {"node_accuracy": {"value": accuracy, "kind": "approximation", "source": "Normal approximation"}}
