"""The data that a `train` spec may name."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from gatcore.datasets.dataset import DatasetFacts
from gatcore.specs.data import Csbm, DatasetSource
from gatcore.specs.section import DataSpec, FieldError, Whole

EdgeNoise = Annotated[float, Field(ge=0, le=1000, description="Random edges to add, per existing edge")]
Share = Annotated[float, Field(ge=0, lt=1)]

PHI_MARGIN = 3.25
"""The ε by which every `phi` lies above the detection threshold."""


class DrawnSplit(DataSpec):
    """Synthetic nodes are split anew in each trial, class by class. The rest are test nodes."""

    train_fraction: Annotated[Share, Field(description="Share of nodes whose labels are learnt from")] = 0.6
    val_fraction: Annotated[Share, Field(description="Share of nodes that decide when to stop")] = 0.2

    @model_validator(mode="after")
    def _leaves_test_nodes(self) -> Self:
        if self.train_fraction + self.val_fraction >= 1:
            raise FieldError("train_fraction", "train_fraction and val_fraction leave no test nodes")
        return self


class TrainedCsbm(DrawnSplit, Csbm):
    """The block model with any number of classes, whose means form a regular simplex of radius ‖μ‖."""

    classes: Annotated[Whole, Field(ge=2, le=1000)] = 2
    proportions: Annotated[list[PositiveFloat] | None, Field(description="Relative class sizes")] = None
    edge_noise: EdgeNoise = 0

    @model_validator(mode="after")
    def _fits_its_classes(self) -> Self:
        if self.proportions is not None and len(self.proportions) != self.classes:
            raise FieldError(
                "proportions", f"has {len(self.proportions)} entries, but classes is {self.classes}"
            )
        if self.d < self.classes - 1:
            raise FieldError("d", f"{self.classes} classes need {self.classes - 1} dimensions, not {self.d}")
        if (self.classes > 2 or self.proportions) and self.n * min(self.shares) < 1:
            raise FieldError("n", "is too small for every class to get a node")
        return self

    @property
    def shares(self) -> list[float]:
        weights = self.proportions or [1.0] * self.classes
        largest = max(weights)
        total = sum(weight / largest for weight in weights)
        return [weight / largest / total for weight in weights]

    @property
    def mean_norm(self) -> float:
        if self.distance is None:
            return super().mean_norm
        return self.distance * math.sqrt((self.classes - 1) / (2 * self.classes))

    @property
    def variables(self) -> dict[str, float]:
        distance = self.mean_norm * math.sqrt(2 * self.classes / (self.classes - 1))
        return {**super().variables, "distance": distance}

    @property
    def density(self) -> float:
        """The chance that two random nodes are joined."""
        same_class = sum(share**2 for share in self.shares)
        return same_class * self.p + (1 - same_class) * self.q


Scaling = Literal["auto", "rows", "columns", "none"]
_LEAST_VOCABULARY = 100


def resolve_scaling(scaling: Scaling, facts: DatasetFacts) -> Scaling:
    """Unit rows suit word counts, but would erase the magnitudes in a table of measurements."""
    if scaling != "auto":
        return scaling
    is_sparse = facts.feature_values < facts.nodes * facts.features
    return "rows" if not facts.features or (is_sparse and facts.features >= _LEAST_VOCABULARY) else "columns"


class TrainedDataset(DatasetSource):
    """A real graph, with its own splits in turn if it has any."""

    scaling: Annotated[
        Scaling, Field(description="`auto` gives bags of words unit rows, and standardises other columns")
    ] = "auto"
    edge_noise: EdgeNoise = 0


class DictionaryLookup(DataSpec):
    """Each of k queries must find the key with its attribute, and output that key's value."""

    k: Annotated[Whole, Field(ge=3, le=100, description="Keys, queries, attributes and values")]
    embedding: Annotated[Whole, Field(ge=1, description="Width of the input embeddings")] = 128


class Contextual(DrawnSplit):
    """The sparse block model with high-dimensional features (Deshpande et al. 2018)."""

    n: Annotated[Whole, Field(ge=2, description="Nodes")]
    features: Annotated[Whole, Field(ge=1)]
    degree: Annotated[float, Field(gt=0, description="Mean degree")] = 5
    lambda_: Annotated[float | None, Field(alias="lambda", description="The graph's signal")] = None
    mu: Annotated[float | None, Field(ge=0, le=1e6, description="The features' signal")] = None
    phi: Annotated[float | None, Field(ge=-1, le=1, description="0 is features only, ±1 graph only")] = None
    train_fraction: Annotated[Share, Field(description="Share of nodes whose labels are given")] = 0.1
    val_fraction: Annotated[Share, Field(description="Share of nodes that decide when to stop")] = 0.1

    @model_validator(mode="after")
    def _has_one_valid_signal(self) -> Self:
        for name, value in (("lambda", self.lambda_), ("mu", self.mu)):
            if (value is None) == (self.phi is None):
                raise FieldError(name, "give either phi, or both lambda and mu")
        if min(self.affinities) < 0:
            blamed = "lambda" if self.phi is None else "phi"
            raise FieldError(blamed, f"|λ| = {abs(self.graph_signal):.4g} is above √degree: raise degree")
        if max(self.affinities) > self.n:
            raise FieldError("degree", "gives an edge probability above 1")
        return self

    @property
    def graph_signal(self) -> float:
        """λ."""
        if self.phi is None:
            return self.lambda_ or 0
        return math.sqrt(1 + PHI_MARGIN) * math.sin(math.pi * self.phi / 2)

    @property
    def feature_signal(self) -> float:
        """m."""
        if self.phi is None:
            return self.mu or 0
        return math.sqrt(self.n / self.features * (1 + PHI_MARGIN)) * math.cos(math.pi * self.phi / 2)

    @property
    def affinities(self) -> tuple[float, float]:
        """n times the chance of an edge within a class, and across."""
        gap = self.graph_signal * math.sqrt(self.degree)
        return self.degree + gap, self.degree - gap

    @property
    def detectability(self) -> float:
        """λ² + m²/ξ. Without training labels, the classes can be detected only where it is above 1."""
        return self.graph_signal**2 + self.feature_signal**2 * self.features / self.n
