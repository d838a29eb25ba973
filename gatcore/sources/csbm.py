"""The contextual stochastic block model."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy
from pydantic import Field, PositiveFloat, model_validator

from gatcore import seeds
from gatcore.arrays import Floats, Integers
from gatcore.datasets.dataset import DatasetFacts
from gatcore.graphs import Graph, draw_graph, is_stored
from gatcore.graphs.false_edges import add_random_edges
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.source import (
    TRAINING,
    EdgeNoise,
    LoadDataset,
    Need,
    Obstacle,
    RandomSource,
    Size,
    Source,
    check_room_for_edges,
)
from gatcore.specs.section import Count, FieldError, OnlyFor, Probability, Whole

# Scores are computed in float32. These bounds keep z, and its products with a gain, inside that range.
Signal = Annotated[Annotated[float, Field(ge=0, le=1e6)] | None, OnlyFor("ansatz", "train")]

ONE_PLAIN_LAYER = {"depth": 1, "heads": 1, "dropout": 0.0, "attention_dropout": 0.0}


def _default_dimensions(fields: dict[str, Any]) -> int:
    # A missing n has its own fault.
    n = fields.get("n", 2)
    return math.ceil(float(n / math.log(n) ** 2))


class _Law(Source):
    """A class of their own puts these fields first, in forms and in resolved specs."""

    n: Annotated[Whole, Field(ge=2, description="Nodes")]
    p: Annotated[Probability, Field(description="Chance of an edge within a class")]
    q: Annotated[Probability, Field(description="Chance of an edge across classes")]
    sigma: Annotated[float, Field(ge=1e-6, le=1e6, description="Standard deviation of the noise")] = 0.1
    d: Annotated[Count, Field(description="Dimensions; by default ⌈n / log² n⌉")] = Field(
        default_factory=_default_dimensions
    )
    labels: Literal["balanced", "bernoulli"] = "balanced"
    kappa: Annotated[Signal, Field(description="‖μ‖ / σ")] = None
    distance: Annotated[Signal, Field(description="Between the class means: 2‖μ‖")] = None


class Csbm(RandomSource, _Law):
    """A random graph whose edges and features both depend on the nodes' classes.

    The classes' means form a regular simplex of radius ‖μ‖. A `threshold` search leaves ‖μ‖ open.
    """

    classes: Annotated[Whole, Field(ge=2, le=1000), TRAINING] = 2
    proportions: Annotated[
        list[PositiveFloat] | None, Field(description="Relative class sizes"), TRAINING
    ] = None
    edge_noise: EdgeNoise = 0

    kinds = ("ansatz", "train", "threshold")
    option_defaults = {**ONE_PLAIN_LAYER, "width": 8, "epochs": 300, "lr": 0.01, "patience": 50}
    rescaling = ("kappa", "distance", "sigma", "d")
    captioned = ("edge_noise", "n", "p", "q", "sigma", "kappa", "distance")
    attention_caveat = ""
    scores_all_nodes = True

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.kappa is not None and self.distance is not None:
            raise FieldError("distance", "give kappa or distance, not both")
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
    def heterophilous(self) -> bool:
        return self.p < self.q

    @property
    def variables(self) -> dict[str, float]:
        distance = self.mean_norm * math.sqrt(2 * self.classes / (self.classes - 1))
        return super().variables | ({"kappa": self.signal, "distance": distance} if self.has_signal else {})

    def size(self, facts: DatasetFacts | None) -> Size:
        same_class = sum(share**2 for share in self.shares)
        density = same_class * self.p + (1 - same_class) * self.q
        edges = self.n * (self.n - 1) * density * (1 + self.edge_noise)
        hashed = not is_stored(self.n, self.p, self.q)
        sizes = [self.n * share for share in self.shares]
        return Size(self.n, edges, self.d, self.n * self.d, self.classes, hashed, class_sizes=sizes)

    def check(self, facts: DatasetFacts | None) -> None:
        if "kappa" in type(self).model_fields and not self.has_signal:
            raise FieldError("kappa", "give kappa or distance")
        if self.edge_noise:
            check_room_for_edges(self.size(facts))

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        if need == "csbm" and self.edge_noise:
            return Obstacle("the edges to follow p and q, which false edges do not", "edge_noise")
        if need == "csbm" and self.shares != [0.5, 0.5]:
            return Obstacle("two classes of equal size", "classes" if self.classes > 2 else "proportions")
        return super().obstacle(need, facts)

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        labels = self._labels(seed, trial)

        def graph() -> Graph:
            drawn = draw_graph(labels, self.p, self.q, seeds.key(seed, trial, "edges"))
            return add_random_edges(drawn, self.edge_noise, False, seed, trial)

        return Sample(
            graph,
            lambda: self._features(labels, seed, trial),
            labels,
            range(self.classes),
            lambda: self.draw_split(labels, seed, trial),
        )

    def project(self, sample: Sample, seed: int, trial: int, load_dataset: LoadDataset) -> Projection:
        return Projection(self._noise_along_mean(seed, trial), 0.0)

    def scales(self, projection: Projection) -> tuple[float, float]:
        return self.mean_norm, self.sigma

    def _labels(self, seed: int, trial: int) -> Integers:
        """Nodes are exchangeable, so balanced classes need no shuffle."""
        balanced = self.labels == "balanced"
        places = np.arange(self.n) if balanced else seeds.generator(seed, trial, "labels").random(self.n)
        if self.shares == [0.5, 0.5]:
            return (places >= self.n // 2 if balanced else places < 0.5).astype(np.int32)
        quantiles = (places + 0.5) / self.n if balanced else places
        return np.searchsorted(np.cumsum(self.shares)[:-1], quantiles, side="right").astype(np.int32)

    def _noise_along_mean(self, seed: int, trial: int) -> Floats:
        return seeds.generator(seed, trial, "features").standard_normal(self.n)

    def _features(self, labels: Integers, seed: int, trial: int) -> Floats:
        """Drawn in the cosine basis, whose first vector is parallel to the all-ones vector.

        So with two classes, the projection on μ is the very z that the fixed-weight models get.
        """
        coordinates = seeds.generator(seed, trial, "other features").standard_normal((self.n, self.d))
        coordinates[:, 0] = self._noise_along_mean(seed, trial)
        coordinates *= self.sigma
        corners = -scipy.linalg.helmert(self.classes).T * np.sqrt(self.classes / (self.classes - 1))
        coordinates[:, : self.classes - 1] += self.mean_norm * corners[labels]
        features: Floats = scipy.fft.idct(coordinates, norm="ortho", overwrite_x=True).astype(np.float32)
        return features
