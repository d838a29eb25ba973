"""The best guess at an edge's kind from its two ends' features (Lemma 8)."""

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class BayesEdge(FixedModel):
    """The best guess, from its ends' features, of whether an edge joins one class.

    Intra-class when tanh a_i · tanh a_j + (p − q)/(p + q) > 0, with a = κz/σ. Classifies edges only.
    """

    needs = "csbm"
    classifies_nodes = False

    def prepare(self, draw: Draw) -> Rule:
        evidence = np.tanh(draw.log_odds / 2)
        target = np.stack([evidence, np.full_like(evidence, theory.edge_bias(draw.law))], axis=1)
        source = np.stack([evidence, np.ones_like(evidence)], axis=1)
        return Rule([Head(DotScore(target, source), edge_sign=1)])

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        least_errors = 2 * theory.normal_tail(kappa) ** 2
        rarer = "inter" if data.p >= data.q else "intra"
        predictions: dict[str, Prediction] = {
            f"edge_accuracy_{rarer}": {"value": 1 - least_errors, "kind": "bound", "source": "Theorem 9"}
        }
        if data.p >= data.q and data.q * least_errors / 2 > theory.density_floor(data.n):
            predictions["perfect_inter"] = {"value": 0.0, "kind": "asymptotic", "source": "Theorem 9, part 2"}
        return predictions
