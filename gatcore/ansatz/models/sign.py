"""Attention on the sign of the features alone, after Ma et al. (2025)."""

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import Rule, SignedModel
from gatcore.ansatz.models.oracle import Margin, agreement_rule
from gatcore.rows import Prediction
from gatcore.specs.data import CsbmNoise


class Sign(SignedModel):
    """Ψ = s · t · sign(z_i z_j)."""

    t: Margin = 1.0

    def prepare(self, draw: Draw) -> Rule:
        return agreement_rule(np.sign(draw.z), self.sign_for(draw.csbm), self.t)

    def predict_threshold(self, data: CsbmNoise) -> Prediction:
        return theory.conjectured_threshold(data)
