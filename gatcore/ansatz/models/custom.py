"""Attention whose score is a formula in the spec."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import Rule, SignedModel
from gatcore.rows import Prediction
from gatcore.scores import Head, PairScore
from gatcore.specs import formulas
from gatcore.specs.data import Csbm, CsbmNoise
from gatcore.specs.section import DataSpec, FieldError

if TYPE_CHECKING:
    from torch import Tensor

_PROBES = np.array([-0.13, -0.011, 0.007, 0.17])


class Custom(SignedModel):
    """Ψ = s · score(zi, zj). On the CSBM the formula may also name the data's fields."""

    score: Annotated[str, Field(description="Such as tanh(zi) * tanh(zj)")]

    @property
    def graph_passes(self) -> float:
        """Plain torch takes the edges one operation at a time."""
        return 80

    def check(self, data: DataSpec) -> None:
        # A threshold search picks its own signal, so any value stands in for it here.
        mean_norm = data.mean_norm if isinstance(data, Csbm) else 0.1
        fields = _data_fields(data if isinstance(data, CsbmNoise) else None, mean_norm)
        try:
            formulas.evaluate(
                self.score, formulas.lookup_in({"zi": _PROBES[:, None], "zj": _PROBES / 3, **fields})
            )
        except formulas.FormulaError as error:
            raise FieldError("score", str(error)) from None

    def prepare(self, draw: Draw) -> Rule:
        import torch

        sign, fields = self.sign_for(draw.csbm), _data_fields(draw.csbm, draw.mean_norm)

        def score(targets: "Tensor", sources: "Tensor") -> "Tensor":
            lookup = formulas.lookup_in({"zi": targets[..., 0], "zj": sources[..., 0], **fields})
            values: Tensor = formulas.evaluate_with(
                torch,
                self.score,
                lookup,
                lambda x: torch.as_tensor(x, dtype=targets.dtype, device=targets.device),
            )
            if not torch.isfinite(values).all():
                raise formulas.FormulaError(
                    f"model {self.name!r}: the score is not finite for some pair of nodes"
                )
            return (sign * values).expand(torch.broadcast_shapes(targets.shape, sources.shape)[:-1])

        column = draw.z[:, None]
        return Rule([Head(PairScore(column, column, score), edge_sign=sign)], sign)

    def predict_threshold(self, data: CsbmNoise) -> Prediction:
        return theory.conjectured_threshold(data)


def _data_fields(csbm: CsbmNoise | None, mean_norm: float) -> dict[str, float]:
    signal = {"distance": 2 * mean_norm}
    return {**csbm.variables, **signal, "kappa": mean_norm / csbm.sigma} if csbm else signal
