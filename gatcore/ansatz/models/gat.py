"""The original graph attention, with the weights of equation 12."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, LayeredModel, Rule
from gatcore.kernels.scores import AdditiveScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm


class Gat(LayeredModel, ConjecturedModel):
    """Static attention, as in GAT.

    Two heads: Ψ = LeakyReLU(±(z_i + z_j − c‖μ‖)/√2), where c is `offset`.
    """

    offset: Annotated[float, Field(ge=-1e6, le=1e6)] = 1.0

    @property
    def head_count(self) -> int:
        return 2

    def score_range(self, reach: float) -> float:
        return math.sqrt(2) * reach

    def prepare(self, draw: Draw) -> Rule:
        source = draw.z[:, None] / math.sqrt(2)
        target = source - self.offset * draw.mean_norm / math.sqrt(2)
        scores = AdditiveScore(target, source, np.ones(1)), AdditiveScore(-target, -source, np.ones(1))
        return Rule([Head(score) for score in scores], self.sign_for(draw))

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        if kappa >= theory.easy_regime_kappa(data.n):
            return {}
        gamma = theory.uniform_gamma(data.n, data.p, data.q)
        uniform: Prediction = {"value": gamma, "kind": "asymptotic", "source": "Theorem 10"}
        return {"gamma_intra_mean": uniform, "gamma_inter_mean": uniform}
