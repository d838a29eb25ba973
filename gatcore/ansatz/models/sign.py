"""Attention on the sign of the features alone, after Ma et al. (2025)."""

import numpy as np

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, LayeredModel, Rule
from gatcore.ansatz.models.oracle import Margin, agreement_rule


class Sign(LayeredModel, ConjecturedModel):
    """Attention by whether an edge's two ends have features of the same sign.

    Ψ = s · t · sign(z_i z_j).
    """

    t: Margin = 1.0

    def prepare(self, draw: Draw) -> Rule:
        return agreement_rule(np.sign(draw.z), self.sign_for(draw), self.t)
