"""The sparse block model with high-dimensional features (Deshpande et al. 2018)."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gatcore import seeds
from gatcore.datasets.dataset import DatasetFacts
from gatcore.graphs import draw_graph
from gatcore.results.metrics.accuracy import OVERLAP
from gatcore.sources.sample import Sample
from gatcore.sources.source import LoadDataset, RandomSource, Size, TrainFraction, ValFraction
from gatcore.specs.section import Count, FieldError, Whole

PHI_MARGIN = 3.25
"""The ε by which every `phi` lies above the detection threshold."""


class Contextual(RandomSource):
    """The sparse block model with high-dimensional features (Deshpande et al. 2018)."""

    n: Annotated[Whole, Field(ge=2, description="Nodes")]
    features: Count
    degree: Annotated[float, Field(gt=0, description="Mean degree")] = 5
    lambda_: Annotated[float | None, Field(alias="lambda", description="The graph's signal")] = None
    mu: Annotated[float | None, Field(ge=0, le=1e6, description="The features' signal")] = None
    phi: Annotated[float | None, Field(ge=-1, le=1, description="0 is features only, ±1 graph only")] = None
    train_fraction: TrainFraction = 0.1
    val_fraction: ValFraction = 0.1

    kinds = ("train",)
    option_defaults = {"dropout": 0.0, "attention_dropout": 0.0, "epochs": 300, "patience": 50}
    captioned = ("n", "features", "degree", "lambda", "mu", "phi")
    reported_metrics = (OVERLAP,)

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

    @property
    def heterophilous(self) -> bool:
        return self.graph_signal < 0

    @property
    def usual_trained_models(self) -> list[str]:
        return [*(super().usual_trained_models if self.train_fraction else ()), "amp_bp"]

    def size(self, facts: DatasetFacts | None) -> Size:
        return Size(self.n, self.n * self.degree, self.features, self.n * self.features, 2)

    def notes(self) -> list[str]:
        if self.train_fraction:
            return []
        return [
            f"λ² + m²/ξ = {self.detectability:.3g}: without labels, classes can be detected only above 1.",
            "With no training labels the two classes are interchangeable: accuracies take the better naming.",
        ]

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        labels = seeds.generator(seed, trial, "labels").integers(2, size=self.n, dtype=np.int32)
        within, across = self.affinities
        graph = draw_graph(labels, within / self.n, across / self.n, seeds.key(seed, trial, "edges"))
        generator = seeds.generator(seed, trial, "features")
        centroid = generator.standard_normal(self.features)
        features = generator.standard_normal((self.n, self.features), dtype=np.float32)
        features += np.outer(np.sqrt(self.feature_signal / self.n) * (2 * labels - 1), centroid)
        features /= np.sqrt(self.features)
        return Sample(graph, features, labels, range(2), self.draw_split(labels, seed, trial))
