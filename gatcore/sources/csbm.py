"""The contextual stochastic block model."""

from typing import Annotated

import numpy as np
import scipy
from pydantic import Field

from gatcore import seeds
from gatcore.arrays import Floats, Integers
from gatcore.datasets.dataset import DatasetFacts
from gatcore.graphs import Graph, HashedGraph, draw_graph, is_stored, thinning
from gatcore.graphs.edge_features import HashedFeatures
from gatcore.graphs.false_edges import add_random_edges
from gatcore.graphs.power_law import theta_at
from gatcore.sources.block_law import BlockLaw
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.source import (
    EdgeNoise,
    LoadDataset,
    Need,
    Obstacle,
    RandomSource,
    Size,
    check_room_for_edges,
)
from gatcore.specs.section import FieldError, Whole

ONE_PLAIN_LAYER = {"depth": 1, "heads": 1, "dropout": 0.0, "attention_dropout": 0.0}

_NUMBERS_AT_ONCE = 1 << 16


class Csbm(RandomSource, BlockLaw):
    """A random graph whose edges and features both depend on the nodes' classes."""

    edge_noise: EdgeNoise = 0
    replicate: Annotated[
        Whole | None, Field(ge=0, description="Points share their random numbers unless they differ in this")
    ] = None

    kinds = ("ansatz", "train", "threshold")
    option_defaults = {**ONE_PLAIN_LAYER, "width": 8, "epochs": 300, "lr": 0.01, "patience": 50}
    rescaling = ("kappa", "distance", "sigma")
    captioned = (
        *("like", "edge_noise", "n", "classes", "p", "q", "degree_exponent"),
        *("sigma", "kappa", "distance", "edge_kappa"),
    )
    scores_all_nodes = True

    @property
    def attention_caveat(self) -> str:  # type: ignore[override]
        return "" if self.is_planted and not self.proportions else RandomSource.attention_caveat

    @property
    def usual_fixed_models(self) -> list[str]:
        usual = super().usual_fixed_models if self.classes == 2 else ["linear", "gcn", "posterior_gat"]
        return usual if self.edge_kappa is None else [*usual, "edge_gat"]

    @property
    def has_equal_classes(self) -> bool:
        return len(set(self.proportions or ())) < 2

    @property
    def is_hashed(self) -> bool:
        chances = (self.p, self.q) if self.is_planted else (self.density,) * 2
        return not is_stored(self.n, *chances)

    def size(self, facts: DatasetFacts | None) -> Size:
        return Size(
            self.n,
            self.n * (self.n - 1) * self.density * (1 + self.edge_noise),
            self.d,
            self.n * self.d,
            self.classes,
            self.is_hashed,
            class_sizes=[self.n * share for share in self.shares],
            edge_features=int(self.edge_kappa is not None),
        )

    def check(self, facts: DatasetFacts | None) -> None:
        if "kappa" in type(self).model_fields and not self.has_signal:
            raise FieldError("kappa", "give kappa or distance")
        if self.edge_noise:
            check_room_for_edges(self.size(facts))

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        if need in ("csbm", "law", "two_class_law") and self.edge_noise:
            return Obstacle("the edges to follow p and q, which false edges do not", "edge_noise")
        if need in ("graph", "features", "two_class_law", "csbm") and self.classes > 2:
            return Obstacle(f"two classes, not {self.classes}", "classes")
        if need == "csbm" and self.shares != [0.5, 0.5]:
            return Obstacle("two classes of equal size", "proportions")
        if need == "csbm" and not self.is_planted:
            field = "blocks" if self.degree_exponent is None else "degree_exponent"
            return Obstacle("every pair's chance of an edge to be p or q", field)
        if need == "edge_features" and self.edge_kappa is None:
            of_twin = ", since a twin does not copy its dataset's" if self.like else ""
            return Obstacle(f"edge features, so edge_kappa is required{of_twin}", "edge_kappa")
        return super().obstacle(need, facts)

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        own_seed = self._own_seed(seed)
        labels = self._labels(own_seed, trial)
        return Sample(
            lambda: add_random_edges(
                self._graph(labels, seed, trial), self.edge_noise, False, own_seed, trial
            ),
            lambda: self._features(labels, own_seed, trial),
            labels,
            range(self.classes),
            lambda: self.draw_split(labels, own_seed, trial),
            edge_features=None if self.edge_kappa is None else self._edges(labels, seed, trial).on_edges,
        )

    def project(self, sample: Sample, seed: int, trial: int, load_dataset: LoadDataset) -> Projection:
        along_first = self._noise_along_mean(self._own_seed(seed), trial)
        if self.classes == 2:
            return Projection(along_first, 0.0)
        # The other dimensions are drawn and dropped, so that trained models get the very same features.
        generator, step = (
            seeds.generator(self._own_seed(seed), trial, "other features"),
            _NUMBERS_AT_ONCE // self.d + 1,
        )
        noise = np.empty((self.n, self.classes - 1))
        for start in range(0, self.n, step):
            part = noise[start : start + step]
            part[:] = generator.standard_normal((len(part), self.d))[:, : self.classes - 1]
        noise[:, 0] = along_first
        return Projection(noise @ self._corners().T, 0.0)

    def project_edges(self, sample: Sample, seed: int, trial: int) -> HashedFeatures:
        return self._edges(sample.labels, seed, trial)

    def scales(self, projection: Projection) -> tuple[float, float]:
        return self.mean_norm, self.sigma

    def theta(self, seed: int, trial: int) -> Floats | None:
        """Each node's factor on its chance of an edge. None where degrees are even."""
        if self.degree_exponent is None:
            return None
        quantiles = 1 - seeds.generator(self._own_seed(seed), trial, "degrees").random(self.n)
        return theta_at(quantiles, self.degree_exponent).astype(np.float32)

    def _own_seed(self, seed: int) -> int:
        """Past every seed that a spec can give."""
        return seed + ((self.replicate or 0) << 64)

    def _graph(self, labels: Integers, seed: int, trial: int) -> Graph:
        key = seeds.key(self._own_seed(seed), trial, "edges")
        if self.is_planted:
            return draw_graph(labels, self.p, self.q, key)
        if self.is_hashed:
            return HashedGraph(labels, self.p, self.q, key, self.chances, self.theta(seed, trial))
        return thinning.draw_csr(labels, self.chances, self.theta(seed, trial), key)

    def _edges(self, labels: Integers, seed: int, trial: int) -> HashedFeatures:
        key = seeds.key(self._own_seed(seed), trial, "edge features")
        return HashedFeatures(labels, self.edge_sigma * (self.edge_kappa or 0), self.edge_sigma, key)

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

    def _corners(self) -> Floats:
        """Each class's mean over ‖μ‖, in the first dimensions."""
        corners: Floats = -scipy.linalg.helmert(self.classes).T * np.sqrt(self.classes / (self.classes - 1))
        return corners

    def _features(self, labels: Integers, seed: int, trial: int) -> Floats:
        """Drawn in the cosine basis, whose first vector is parallel to the all-ones vector.

        The projections on the classes' means are the very z that the fixed-weight models get.
        """
        coordinates = seeds.generator(seed, trial, "other features").standard_normal((self.n, self.d))
        coordinates[:, 0] = self._noise_along_mean(seed, trial)
        coordinates *= self.sigma
        coordinates[:, : self.classes - 1] += self.mean_norm * self._corners()[labels]
        features: Floats = scipy.fft.idct(coordinates, norm="ortho", overwrite_x=True).astype(np.float32)
        return features
