"""The law of a contextual stochastic block model: its fields, and what follows from them."""

import math
import statistics
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import Field, PositiveFloat, TypeAdapter, ValidationError, field_serializer, model_validator

from gatcore.arrays import Floats
from gatcore.graphs.graph import planted
from gatcore.graphs.power_law import densities_of
from gatcore.sources.projection import MOST_CLASSES
from gatcore.sources.source import Source
from gatcore.sources.twin import Twin, twin_notes, with_twin
from gatcore.specs.section import UNSWEPT, Count, FieldError, OnlyFor, Probability, Whole

MOST_BLOCKS = 200
"""The classes of a graph with `blocks` or uneven degrees. Its sparse sampler visits every pair of them."""

# Scores are computed in float32. These bounds keep z, and its products with a gain, inside that range.
Strength = Annotated[float, Field(ge=0, le=1e6)]
Noise = Annotated[float, Field(ge=1e-6, le=1e6)]
Signal = Annotated[Strength | None, OnlyFor("ansatz", "train")]
_SHAPE = {"proportions": "classes", "blocks": "densities", "degree_exponent": "degrees"}
_MATRIX = TypeAdapter(list[list[Probability]])


def _default_dimensions(fields: dict[str, Any]) -> int:
    # A missing n has its own fault.
    n = fields.get("n", 2)
    return max(math.ceil(float(n / math.log(n) ** 2)), int(fields.get("classes", 2)) - 1)


class BlockLaw(Source):
    """The classes' means form a regular simplex of radius ‖μ‖. A `threshold` search leaves ‖μ‖ open.

    Where `blocks` are given, p is the mean of their diagonal and q the mean of the rest.
    """

    n: Annotated[Whole, Field(ge=2, description="Nodes")]
    p: Annotated[Probability, Field(description="Chance of an edge within a class")]
    q: Annotated[Probability, Field(description="Chance of an edge across classes")]
    classes: Annotated[Whole, Field(ge=2, le=MOST_CLASSES)] = 2
    sigma: Annotated[Noise, Field(description="Standard deviation of the noise")] = 0.1
    d: Annotated[Count, Field(description="Dimensions; by default ⌈n / log² n⌉")] = Field(
        default_factory=_default_dimensions
    )
    labels: Literal["balanced", "bernoulli"] = "balanced"
    kappa: Annotated[Signal, Field(description="‖μ‖ / σ")] = None
    distance: Annotated[Signal, Field(description="Between the class means: 2‖μ‖ for two")] = None
    proportions: Annotated[list[PositiveFloat] | None, Field(description="Relative class sizes")] = None
    blocks: Annotated[
        list[list[Probability]] | None,
        Field(description="In place of p and q, a chance for each two classes"),
    ] = None
    degree_exponent: Annotated[
        float | None, Field(gt=2, le=1e6, description="Of a power law of degrees; by default they are even")
    ] = None
    edge_kappa: Annotated[Strength | None, Field(description="Gives each edge a feature, this strong")] = None
    edge_sigma: Annotated[Noise, Field(description="Standard deviation of that feature's noise")] = 0.1
    like: Annotated[
        str | None, Field(min_length=1, max_length=200, description="A dataset, to fit the other fields to")
    ] = None
    fits: Annotated[
        dict[str, dict[str, Any]] | None,
        Field(description="What was fitted to each dataset in `like`", json_schema_extra={"readOnly": True}),
        UNSWEPT,
    ] = None

    @model_validator(mode="before")
    @classmethod
    def _derive_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if isinstance(like := given.get("like"), str) and like in (given.get("fits") or ()):
            given = with_twin(given, given["fits"][like], "kappa" in cls.model_fields)
        return given if given.get("blocks") is None else _with_blocks(given)

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.kappa is not None and self.distance is not None:
            raise FieldError("distance", "give kappa or distance, not both")
        for name, listed in (("proportions", self.proportions), ("blocks", self.blocks)):
            if listed is not None and len(listed) != self.classes:
                raise FieldError(name, f"has {len(listed)} entries, but classes is {self.classes}")
        if self.d < self.classes - 1:
            raise FieldError("d", f"{self.classes} classes need {self.classes - 1} dimensions, not {self.d}")
        if (self.classes > 2 or self.proportions) and self.n * min(self.shares) < 1 - 1e-9:
            raise FieldError("n", "is too small for every class to get a node")
        if self.classes > MOST_BLOCKS and not self.is_planted:
            raise FieldError("classes", f"must be at most {MOST_BLOCKS} with blocks or a degree_exponent")
        return self

    @field_serializer("p", "q")
    def _unless_derived(self, chance: float) -> float | None:
        return None if self.blocks else chance

    @property
    def has_signal(self) -> bool:
        return self.kappa is not None or self.distance is not None

    @property
    def mean_norm(self) -> float:
        """‖μ‖."""
        if self.kappa is None:
            return (self.distance or 0) * math.sqrt((self.classes - 1) / (2 * self.classes))
        return self.kappa * self.sigma

    @property
    def signal(self) -> float:
        """κ, however it was given."""
        return self.mean_norm / self.sigma if self.kappa is None else self.kappa

    @property
    def shares(self) -> list[float]:
        """Each class's share of the nodes."""
        weights = self.proportions or [1.0] * self.classes
        largest = max(weights)
        total = sum(weight / largest for weight in weights)
        return [weight / largest / total for weight in weights]

    @property
    def chances(self) -> Floats:
        """B, however it was given."""
        return np.array(self.blocks, float) if self.blocks else planted(self.classes, self.p, self.q)

    @property
    def is_planted(self) -> bool:
        """Whether p and q are the only two chances that a pair can have."""
        is_even = self.degree_exponent is None
        return is_even and (not self.blocks or self.blocks == planted(self.classes, self.p, self.q).tolist())

    @property
    def density(self) -> float:
        """The expected share of all pairs that are joined."""
        if not self.is_planted:
            return float(self._joined_pairs().sum())
        same_class = sum(share**2 for share in self.shares)
        return same_class * self.p + (1 - same_class) * self.q

    @property
    def heterophilous(self) -> bool:
        return self.p < self.q

    @property
    def variables(self) -> dict[str, float]:
        distance = self.mean_norm * math.sqrt(2 * self.classes / (self.classes - 1))
        numbers = {name: value for name, value in self if type(value) in (int, float)}
        return numbers | ({"kappa": self.signal, "distance": distance} if self.has_signal else {})

    def world_statistics(self) -> dict[str, float]:
        joined = self._joined_pairs()
        statistics = {"mean_degree": (self.n - 1) * float(joined.sum())}
        if joined.any():
            share, chance = joined.trace() / joined.sum(), np.square(joined.sum(0) / joined.sum()).sum()
            statistics["homophily"] = float(share)
            statistics |= {"adjusted_homophily": float((share - chance) / (1 - chance))} if chance < 1 else {}
        return statistics

    def notes(self) -> list[str]:
        if not (self.like and self.fits):
            return []
        twin = cast(Twin, self.fits[self.like])
        try:
            fitted = with_twin({"like": self.like, "n": self.n}, twin, has_signal=False)
        except FieldError:
            fitted = with_twin({}, twin, has_signal=False)
        changed = [it for it in _SHAPE if getattr(self, it) != fitted[it]]
        return list(twin_notes(self.like, twin, [_SHAPE[it] for it in changed]))

    def _joined_pairs(self) -> Floats:
        """For each two classes, the share of all pairs that lie in them and are joined."""
        return np.outer(self.shares, self.shares) * densities_of(self.chances, self.degree_exponent)


def _with_blocks(given: dict[str, Any]) -> dict[str, Any]:
    for name in "pq":
        if given.get(name) is not None:
            raise FieldError(name, "give blocks, or p and q, but not both")
    try:
        blocks = _MATRIX.validate_python(given["blocks"], strict=True)
    except ValidationError:
        # The field's own validation points at the entry.
        return {**given, "p": 0.0, "q": 0.0}
    if len(blocks) < 2 or any(len(row) != len(blocks) for row in blocks):
        raise FieldError("blocks", "must be square, with a row and a column for each of two or more classes")
    matrix = np.array(blocks)
    for row, column in np.argwhere(matrix != matrix.T):
        entries = f"[{row}][{column}] is {blocks[row][column]} and [{column}][{row}] is {blocks[column][row]}"
        raise FieldError("blocks", f"must be symmetric, since edges have no direction, but {entries}")
    # These means are exact, so that equal entries give that very number.
    p, q = (
        statistics.mean(it.tolist()) for it in (matrix.diagonal(), matrix[np.triu_indices(len(matrix), 1)])
    )
    return {"classes": len(blocks), **given, "p": p, "q": q}
