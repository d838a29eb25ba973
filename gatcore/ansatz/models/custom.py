"""Attention whose score is a formula in the spec."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import ConjecturedModel, LayeredModel, Rule
from gatcore.kernels.scores import Head, PairScore
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Source
from gatcore.specs import formulas
from gatcore.specs.section import FieldError

if TYPE_CHECKING:
    from torch import Tensor

_PROBES = np.array([-0.13, -0.011, 0.007, 0.17])


class Custom(LayeredModel, ConjecturedModel):
    """Attention with a score that you write as a formula.

    Ψ = s · score(zi, zj). On the CSBM the formula may also name the data's fields.
    """

    score: Annotated[str, Field(description="Such as tanh(zi) * tanh(zj)")]

    @property
    def graph_passes(self) -> float:
        """Plain torch takes the edges one operation at a time."""
        return 80

    def check(self, data: Source) -> None:
        # A threshold search picks its own signal, so any value stands in for it here.
        csbm = data if isinstance(data, Csbm) else None
        fields = _data_fields(csbm, csbm.mean_norm if csbm and csbm.has_signal else 0.1)
        try:
            formulas.evaluate(
                self.score, formulas.lookup_in({"zi": _PROBES[:, None], "zj": _PROBES / 3, **fields})
            )
        except formulas.FormulaError as error:
            raise FieldError("score", str(error)) from None

    def prepare(self, draw: Draw) -> Rule:
        import torch

        sign, fields = self.sign_for(draw), _data_fields(draw.csbm, draw.mean_norm)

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


def _data_fields(csbm: Csbm | None, mean_norm: float) -> dict[str, float]:
    signal = {"distance": 2 * mean_norm}
    return {**csbm.variables, **signal, "kappa": mean_norm / csbm.sigma} if csbm else signal
