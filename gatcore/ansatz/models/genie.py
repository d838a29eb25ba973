"""The ceiling: the Bayes rule for one node, told every other label."""

import math

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import BayesRule, Rule
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm

_CLIP = 1e-12


class Genie(BayesRule):
    """The sign of L_i + Σ_{j≠i} y_j [A_ij log(p/q) + (1 − A_ij) log((1 − p)/(1 − q))]."""

    told_in_advance = "the label of every other node"

    def prepare(self, draw: Draw) -> Rule:
        p, q = (min(max(chance, _CLIP), 1 - _CLIP) for chance in (draw.law.p, draw.law.q))
        joined = draw.scene.neighbour_sums[1]
        apart = draw.y.sum() - draw.y - joined
        return Rule(output=draw.log_odds + joined * math.log(p / q) + apart * math.log((1 - p) / (1 - q)))

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        if not theory.graph_reveals_labels(data):
            return {}
        certain: Prediction = {"value": 1.0, "kind": "asymptotic", "source": "Lemma 12"}
        return {"node_accuracy": certain, "perfect": certain}
