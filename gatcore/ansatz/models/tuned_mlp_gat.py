"""`mlp_gat` at its best gain."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import MAX_PILOTS, Draw
from gatcore.ansatz.layers import margins
from gatcore.ansatz.model import Gain, LayeredModel, Rule, depth_of
from gatcore.ansatz.models.additive import construction_head
from gatcore.ansatz.models.mlp_gat import MlpGat
from gatcore.results.metrics import Metric
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.specs.section import Whole


class TunedMlpGat(LayeredModel):
    """`mlp_gat`, with the sharpness of its attention chosen for it.

    Each trial takes the R that is most accurate on pilot draws of its own, which are never scored.
    """

    needs = "two_class_law"
    reported_metrics = (Metric("chosen_R", "Chosen R", plotted=False),)
    R: Annotated[list[Gain], Field(min_length=1, max_length=64)] = [0.0, 0.3, 1.0, 3.0, 10.0, 100.0, 1e6]
    pilots: Annotated[Whole, Field(ge=1, le=MAX_PILOTS)] = 3

    @property
    def graph_passes(self) -> float:
        return 1 + self.pilots * len(self.R)

    def prepare(self, draw: Draw) -> Rule:
        pilots = [replace(draw, scene=draw.scene.pilot(index)) for index in range(self.pilots)]
        nodes = np.arange(len(draw.z))

        def correct_nodes(gain: float) -> int:
            model = MlpGat(type="mlp_gat", name=self.name, sign=self.sign, R=gain, **depth_of(self)._asdict())
            return sum(int(np.count_nonzero(margins(model, pilot, nodes) >= 0)) for pilot in pilots)

        return self._rule(draw, max(self.R, key=correct_nodes))

    def prepare_later_layer(self, draw: Draw, first: Rule) -> Rule:
        return self._rule(draw, first.metrics["chosen_R"] or 0.0)

    def _rule(self, draw: Draw, gain: float) -> Rule:
        sign = self.sign_for(draw)
        # At R = 0 the score calls every edge alike, which would make a mean of edge accuracies meaningless.
        head = replace(construction_head(draw.z, sign, gain), edge_sign=0)
        return Rule([head], sign, metrics={"chosen_R": gain})

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        if self.sign_for(data) < 0:
            return {}
        floor = max(theory.normal_cdf(kappa), theory.convolution_accuracy(data, kappa) or 0.0)
        return {"node_accuracy": {"value": floor, "kind": "asymptotic", "source": "Corollary 15 (at least)"}}
