"""The best one-hop rule on sparse graphs, after Baranwal et al. (2023)."""

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import BayesRule, Rule

# With p or q at 0 a sure neighbour's message would be infinite, and two opposed ones would give NaN.
_SUREST = 1 - 1e-15


class LocalBayes(BayesRule):
    """One step of belief propagation: the best use of a node's features and its neighbours'.

    The sign of L_i + Σ_neighbours 2 atanh(Γ tanh(L_j / 2)), with L = 2κz/σ and Γ = (p − q)/(p + q).
    """

    def prepare(self, draw: Draw) -> Rule:
        own = draw.log_odds
        belief = np.clip(theory.edge_bias(draw.law) * np.tanh(own / 2), -_SUREST, _SUREST)
        return Rule(output=own + draw.neighbour_sum(2 * np.arctanh(belief)))
