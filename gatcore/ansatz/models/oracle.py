"""Attention that is told which edges join equal labels."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import Gain, LayeredModel, Rule
from gatcore.arrays import Floats
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm

Margin = Annotated[Gain, Field(description="The size of the score on either kind of edge")]


class Oracle(LayeredModel):
    """Attention that is told which edges join the same class.

    Ψ = s · t within a class, and −s · t across (equation 13).
    """

    needs = "classes"
    keeps_first_scores = True
    told_in_advance = "which edges join equal labels"
    t: Margin = 1.0

    def score_range(self, reach: float) -> float:
        return 2 * self.t

    def prepare(self, draw: Draw) -> Rule:
        sign, labels = self.sign_for(draw), draw.scene.labels[:, None]
        if draw.z.ndim == 1:
            return agreement_rule(draw.y, sign, self.t)
        own = (labels == np.arange(draw.scene.classes)).astype(float)
        score = DotScore(sign * self.t * (2 * own - 1) * (labels >= 0), own)
        return Rule([Head(score, edge_sign=sign)], sign)

    def predict_threshold(self, data: Csbm) -> Prediction:
        # Past t = log n, all the edges of the other kind together carry less weight than one edge.
        scale = theory.averaging_scale if self.t >= math.log(data.n) else theory.threshold_scale
        return {"value": scale(data.n, data.p, data.q), "kind": "asymptotic", "source": "Theorem 13"}


def agreement_rule(signs: Floats, sign: int, margin: float) -> Rule:
    column = signs[:, None]
    return Rule([Head(DotScore(sign * margin * column, column), edge_sign=sign)], sign)
