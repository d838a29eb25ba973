"""The paper's construction: a two-layer score that tells intra-class edges from inter-class ones."""

import math
from typing import Annotated

from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, Gain, LayeredModel, Rule, natural_sign
from gatcore.ansatz.models.additive import construction_head, construction_range
from gatcore.ansatz.models.gcn import predict_averaging
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class MlpGat(LayeredModel, ConjecturedModel):
    """A small perceptron that attends to the neighbours whose features look like the node's own.

    Ψ = s · r · LeakyReLU(S [z_i, z_j]), with the table of equations 3 and 4.
    """

    R: Annotated[Gain, Field(description="The gain: 0 averages, and a large one selects")] = 1.0

    def score_range(self, reach: float) -> float:
        return construction_range(self.R, reach)

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw)
        return Rule([construction_head(draw.z, sign, self.R)], sign)

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        return predict_construction(data, kappa, self.sign_for(data), self.R)


def predict_construction(data: Csbm, kappa: float, sign: int, gain: float) -> dict[str, Prediction]:
    if gain == 0:
        return predict_averaging(data, kappa, sign)
    predictions = predict_edge_calls(kappa)
    if sign > 0 and gain >= data.n * math.log(data.n) ** 2 / data.sigma:
        predictions["node_accuracy"] = _asymptotic(theory.normal_cdf(kappa), "Theorem 14")
    # At R‖μ‖ = 1 the rarer kind of edge already gets under a twentieth of the other's weight.
    selects = gain * kappa * data.sigma >= 1 and sign == natural_sign(data)
    if selects and kappa >= theory.easy_regime_kappa(data.n) and data.p + data.q > 0:
        commoner, rarer = ("intra", "inter")[::sign]
        predictions[f"gamma_{commoner}_mean"] = _asymptotic(2 / (data.n * max(data.p, data.q)), "Corollary 4")
        predictions[f"gamma_{rarer}_mean"] = _asymptotic(0.0, "Corollary 4")
        predictions["node_accuracy"] = predictions["perfect"] = _asymptotic(1.0, "Corollary 5")
    return predictions


def predict_edge_calls(kappa: float) -> dict[str, Prediction]:
    """For any score that has the sign of z_i z_j."""
    both_right_or_both_wrong = theory.normal_cdf(kappa) ** 2 + theory.normal_tail(kappa) ** 2
    edges: Prediction = {"value": both_right_or_both_wrong, "kind": "exact", "source": "Theorem 3"}
    return {"edge_accuracy_intra": edges, "edge_accuracy_inter": edges}


def _asymptotic(value: float, source: str) -> Prediction:
    return {"value": value, "kind": "asymptotic", "source": source}
