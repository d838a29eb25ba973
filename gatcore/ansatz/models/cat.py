"""Convolved attention, after Javaloy et al. (2023)."""

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, Gain, LayeredModel, Rule
from gatcore.ansatz.models.additive import construction_head, construction_range


class Cat(LayeredModel, ConjecturedModel):
    """Attention that scores features which have first been averaged.

    `mlp_gat`'s score on the neighbourhood means of z. It aggregates z itself.
    """

    R: Gain = 1.0

    @property
    def graph_passes(self) -> float:
        return 2

    def score_range(self, reach: float) -> float:
        return construction_range(self.R, reach)

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw)
        return Rule([construction_head(draw.neighbourhood_means, sign, self.R)], sign)
