"""`mlp_gat` at its best gain."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import MAX_PILOTS, Draw
from gatcore.ansatz.model import Gain, Rule, SignedModel
from gatcore.ansatz.models.additive import construction_head
from gatcore.results.metrics import Metric
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.specs.section import Whole


class TunedMlpGat(SignedModel):
    """Each trial takes the R that is most accurate on pilot draws of its own, which are never scored."""

    needs = "csbm"
    reported_metrics = (Metric("chosen_R", "Chosen R", plotted=False),)
    R: Annotated[list[Gain], Field(min_length=1, max_length=64)] = [0.0, 0.3, 1.0, 3.0, 10.0, 100.0, 1e6]
    pilots: Annotated[Whole, Field(ge=1, le=MAX_PILOTS)] = 3

    @property
    def graph_passes(self) -> float:
        return 1 + self.pilots * len(self.R)

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw)
        pilots = [replace(draw, scene=draw.scene.pilot(index)) for index in range(self.pilots)]
        nodes = np.arange(len(draw.z))

        def correct_nodes(gain: float) -> int:
            margins = (Rule([construction_head(p.z, sign, gain)], sign).margins(p, nodes) for p in pilots)
            return sum(int(np.count_nonzero(margin >= 0)) for margin in margins)

        best = max(self.R, key=correct_nodes)
        # At R = 0 the score calls every edge alike, which would make a mean of edge accuracies meaningless.
        head = replace(construction_head(draw.z, sign, best), edge_sign=0)
        return Rule([head], sign, metrics={"chosen_R": best})

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        if self.sign_for(data) < 0:
            return {}
        floor = max(theory.normal_cdf(kappa), theory.convolution_accuracy(data, kappa) or 0.0)
        return {"node_accuracy": {"value": floor, "kind": "asymptotic", "source": "Corollary 15 (at least)"}}
