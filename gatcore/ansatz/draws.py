"""One trial's data, as a fixed-weight model sees it: a graph, labels, and one number z for each node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gatcore import seeds
from gatcore.arrays import Floats, Integers, Mask
from gatcore.backends.interface import Backend
from gatcore.graphs import Graph
from gatcore.records import ClassName
from gatcore.specs.data import CsbmNoise

MAX_PILOTS = 100


def draw_labels(data: CsbmNoise, seed: int, trial: int) -> Integers:
    """0 or 1 for each node. Nodes are exchangeable, so balanced classes need no shuffle."""
    if data.labels == "balanced":
        return (np.arange(data.n) >= data.n // 2).astype(np.int32)
    return (seeds.generator(seed, trial, "labels").random(data.n) < 0.5).astype(np.int32)


def draw_noise(nodes: int, seed: int, trial: int) -> Floats:
    """The unit-normal noise of each node along μ."""
    return seeds.generator(seed, trial, "features").standard_normal(nodes)


@dataclass(eq=False)
class Scene:
    """The part of a draw that the signal's strength leaves alone. Points that differ only there share it."""

    backend: Backend
    make_graph: Callable[[], Graph]
    labels: Integers
    """1 for the class +1, 0 for the class −1, and -1 where unlabelled."""
    noise: Floats
    class_names: Sequence[ClassName] = (0, 1)
    scored: Mask | None = None
    """The nodes that accuracy counts, where these are not all of them."""
    make_pilot: Callable[[int], "Scene"] | None = None
    _pilots: dict[int, "Scene"] = field(default_factory=dict)

    @cached_property
    def graph(self) -> Graph:
        return self.make_graph()

    @cached_property
    def signs(self) -> Floats:
        return np.array([-1.0, 1.0, 0.0])[self.labels]

    @cached_property
    def neighbour_sums(self) -> Floats:
        """Each node's sums of 1, y and the noise over its neighbours."""
        columns = np.stack([np.ones_like(self.noise), self.signs, self.noise], axis=1)
        return self.backend.neighbour_sum(self.graph, columns).T

    def pilot(self, index: int) -> "Scene":
        """An independent scene from the same distribution, which no trial is scored on."""
        if self.make_pilot is None:
            raise ValueError("only random graphs have pilot draws")
        if index not in self._pilots:
            self._pilots[index] = self.make_pilot(index)
        return self._pilots[index]


@dataclass(eq=False)
class Draw:
    """What a model's `prepare` gets. N_i is node i's neighbours and i itself."""

    scene: Scene
    mean_norm: float
    """‖μ‖."""
    csbm: CsbmNoise | None = None
    """The law of the draw; None on a dataset."""

    @property
    def y(self) -> Floats:
        """±1, and 0 for an unlabelled node."""
        return self.scene.signs

    @cached_property
    def z(self) -> Floats:
        """The features, projected on the direction of μ."""
        return self._combine(self.y, self.scene.noise)

    @property
    def law(self) -> CsbmNoise:
        """`csbm`, for a model that runs on nothing else."""
        if self.csbm is None:
            raise ValueError("a dataset has no p, q or sigma")
        return self.csbm

    @property
    def log_odds(self) -> Floats:
        """Of class +1, given the node's own features: 2κz/σ."""
        return 2 * self.mean_norm * self.z / self.law.sigma**2

    @property
    def neighbourhood_sizes(self) -> Floats:
        """|N_i|."""
        sizes: Floats = self.scene.neighbour_sums[0] + 1
        return sizes

    @property
    def neighbourhood_means(self) -> Floats:
        """The mean of z over N_i."""
        _, label_sums, noise_sums = self.scene.neighbour_sums
        return (self.z + self._combine(label_sums, noise_sums)) / self.neighbourhood_sizes

    def neighbour_sum(self, values: Floats) -> Floats:
        """The sum of one value for each node over every node's neighbours, without the node itself."""
        return self.scene.backend.neighbour_sum(self.scene.graph, values[:, None])[:, 0]

    def _combine(self, signs: Floats, noise: Floats) -> Floats:
        return self.mean_norm * signs + (self.csbm.sigma if self.csbm else 1.0) * noise
