"""The data sources that every kind of experiment builds on."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gatcore.specs.section import DataSpec, FieldError, Probability, Whole

# Scores are computed in float32. These bounds keep z, and its products with a gain, inside that range.
Signal = Annotated[float, Field(ge=0, le=1e6)]


def _default_dimensions(fields: dict[str, Any]) -> int:
    # A missing n has its own fault.
    n = fields.get("n", 2)
    return math.ceil(float(n / math.log(n) ** 2))


class CsbmNoise(DataSpec):
    """The contextual stochastic block model, with the strength of its signal left open."""

    n: Annotated[Whole, Field(ge=2, description="Nodes")]
    p: Annotated[Probability, Field(description="Chance of an edge within a class")]
    q: Annotated[Probability, Field(description="Chance of an edge across classes")]
    sigma: Annotated[float, Field(ge=1e-6, le=1e6, description="Standard deviation of the noise")] = 0.1
    d: Annotated[Whole, Field(ge=1, description="Dimensions; by default ⌈n / log² n⌉")] = Field(
        default_factory=_default_dimensions
    )
    labels: Literal["balanced", "bernoulli"] = "balanced"


class Csbm(CsbmNoise):
    """The contextual stochastic block model."""

    kappa: Annotated[Signal | None, Field(description="‖μ‖ / σ")] = None
    distance: Annotated[Signal | None, Field(description="Between the class means: 2‖μ‖")] = None

    @model_validator(mode="after")
    def _has_one_signal(self) -> Self:
        if self.kappa is None and self.distance is None:
            raise FieldError("kappa", "give kappa or distance")
        if self.kappa is not None and self.distance is not None:
            raise FieldError("distance", "give kappa or distance, not both")
        return self

    @property
    def mean_norm(self) -> float:
        """‖μ‖."""
        return (self.distance or 0) / 2 if self.kappa is None else self.kappa * self.sigma

    @property
    def signal(self) -> float:
        """κ, however it was given."""
        return self.mean_norm / self.sigma if self.kappa is None else self.kappa

    @property
    def variables(self) -> dict[str, float]:
        return {**super().variables, "kappa": self.signal, "distance": 2 * self.mean_norm}


class DatasetSource(DataSpec):
    """A graph that was uploaded, or one of the named public ones."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
