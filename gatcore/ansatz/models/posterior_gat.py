"""Attention on the chance that an edge's two ends share a class, given their features."""

import numpy as np
import scipy

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, Gain, LayeredModel, Rule
from gatcore.ansatz.models.mlp_gat import predict_edge_calls
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class PosteriorGat(LayeredModel, ConjecturedModel):
    """Attention by the chance that an edge's two ends share a class.

    Ψ = s · R · ⟨π_i, π_j⟩, where π_i is the posterior of node i's class.
    """

    needs = "classes"
    keeps_first_scores = True
    R: Gain = 1.0

    def score_range(self, reach: float) -> float:
        return self.R

    def prepare(self, draw: Draw) -> Rule:
        # A softmax ignores the 1/2 taken off here, by which the score's sign is the likelier kind of edge.
        sign, logits = self.sign_for(draw), draw.log_posteriors
        if draw.z.ndim == 1:
            source = np.tanh(np.diff(logits) / 2)
            target = source / 2
        else:
            source = scipy.special.softmax(logits, axis=1)
            target = source - 0.5
        return Rule([Head(DotScore(sign * self.R * target, source), edge_sign=sign)], sign)

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        return predict_edge_calls(kappa) if self.R and kappa else {}
