"""Attention that is told which edges join equal labels."""

import math
from typing import Annotated

from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import Gain, Rule, SignedModel
from gatcore.arrays import Floats
from gatcore.kernels.scores import DotScore, Head
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm

Margin = Annotated[Gain, Field(description="The size of the score on either kind of edge")]


class Oracle(SignedModel):
    """Ψ = s · t · y_i y_j (equation 13)."""

    told_in_advance = "which edges join equal labels"
    t: Margin = 1.0

    def score_range(self, reach: float) -> float:
        return 2 * self.t

    def prepare(self, draw: Draw) -> Rule:
        return agreement_rule(draw.y, self.sign_for(draw), self.t)

    def predict_threshold(self, data: Csbm) -> Prediction:
        # Past t = log n, all the edges of the other kind together carry less weight than one edge.
        scale = theory.averaging_scale if self.t >= math.log(data.n) else theory.threshold_scale
        return {"value": scale(data.n, data.p, data.q), "kind": "asymptotic", "source": "Theorem 13"}


def agreement_rule(signs: Floats, sign: int, margin: float) -> Rule:
    column = signs[:, None]
    return Rule([Head(DotScore(sign * margin * column, column), edge_sign=sign)], sign)
