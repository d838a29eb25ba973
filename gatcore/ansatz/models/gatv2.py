"""GATv2's dynamic attention, with weights that the user writes down."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, LayeredModel, Rule, Weight
from gatcore.ansatz.models.additive import CONSTRUCTION_R, CONSTRUCTION_S, table_head
from gatcore.ansatz.models.mlp_gat import predict_construction
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.specs.section import FieldError

TableRow = Annotated[list[Weight], Field(min_length=2, max_length=2)]


class Gatv2(LayeredModel, ConjecturedModel):
    """Dynamic attention, as in GATv2.

    Ψ = s · r · LeakyReLU(S [z_i, z_j] + b). The defaults are `mlp_gat`'s table.
    """

    S: Annotated[list[TableRow], Field(min_length=1, max_length=64)] = CONSTRUCTION_S
    b: list[Weight] = Field(default_factory=lambda fields: [0.0] * len(fields["S"]))
    r: list[Weight] = CONSTRUCTION_R

    @model_validator(mode="after")
    def _vectors_match_the_table(self) -> Self:
        for name, vector in (("b", self.b), ("r", self.r)):
            if len(vector) != len(self.S):
                raise FieldError(name, f"has {len(vector)} entries, but S has {len(self.S)} rows")
        return self

    @property
    def graph_passes(self) -> float:
        return max(self.held_columns / 3, 1)

    @property
    def held_columns(self) -> int:
        # The kernels fold the construction's mirrored rows together.
        return 1 if self.S == CONSTRUCTION_S else len(self.S)

    def prepare(self, draw: Draw) -> Rule:
        sign = self.sign_for(draw)
        return Rule([table_head(draw.z, sign, self.S, self.b, self.r)], sign)

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        gain = abs(self.r[0])
        construction = (CONSTRUCTION_S, [gain * weight for weight in CONSTRUCTION_R])
        if (self.S, self.r) != construction or any(self.b):
            return {}
        return predict_construction(data, kappa, self.sign_for(data), gain)
