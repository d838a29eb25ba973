"""One trial's data, as a fixed-weight model sees it: a graph, labels, and one number z for each node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatcore.arrays import Floats
from gatcore.graphs import Graph
from gatcore.kernels import load_backend
from gatcore.kernels.interface import Backend
from gatcore.model import Trial
from gatcore.runtime import Runtime
from gatcore.sources.csbm import Csbm
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.source import Source

MAX_PILOTS = 100


class Scene:
    """The part of a draw that the signal's strength leaves alone. Points that differ only there share it."""

    def __init__(self, source: Source, seed: int, trial: int, runtime: Runtime, sample: Sample) -> None:
        self._origin, self._sample = (source, seed, trial, runtime), sample
        self._pilots: dict[int, Scene] = {}
        two_classes, nodes = len(sample.class_names) == 2, len(sample.labels)
        self.labels = sample.labels if two_classes else np.full(nodes, -1, np.int32)
        """1 for the class +1, 0 for the class −1, and -1 where unlabelled."""
        found = source.project(sample, seed, trial, runtime.load_dataset) if two_classes else None
        self.has_features = found is not None
        """Validation lets a scene without them through only for models that need nothing but the graph."""
        self.projection = found or Projection(np.zeros(nodes), 0.0)
        self.noise = self.projection.noise

    @classmethod
    def of(cls, trial: Trial) -> "Scene":
        if "scene" not in trial.shared:
            trial.shared["scene"] = cls(
                trial.point.data, trial.point.seed, trial.index, trial.runtime, trial.sample
            )
        scene: Scene = trial.shared["scene"]
        return scene

    @property
    def graph(self) -> Graph:
        return self._sample.graph

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self._origin[-1])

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
        source, seed, trial, runtime = self._origin
        if index not in self._pilots:
            # Scored trials count up from 0, so pilots count down from -1.
            pilot = -1 - trial * MAX_PILOTS - index
            self._pilots[index] = Scene(
                source, seed, pilot, runtime, source.draw(seed, pilot, runtime.load_dataset)
            )
        return self._pilots[index]


@dataclass(eq=False)
class Draw:
    """What a model's `prepare` gets. N_i is node i's neighbours and i itself."""

    scene: Scene
    mean_norm: float
    """‖μ‖."""
    csbm: Csbm | None = None
    """The law of the draw; None on any other source."""
    sigma: float = 1.0
    """What the scene's noise is multiplied by."""
    heterophilous: bool = False

    @classmethod
    def of(cls, trial: Trial) -> "Draw":
        """Where the data leaves the signal open, the draw has none."""
        data, scene = trial.point.data, Scene.of(trial)
        mean_norm, sigma = data.scales(scene.projection)
        return cls(scene, mean_norm, data if isinstance(data, Csbm) else None, sigma, data.heterophilous)

    @property
    def y(self) -> Floats:
        """±1, and 0 for an unlabelled node."""
        return self.scene.signs

    @cached_property
    def z(self) -> Floats:
        """The features, projected on the direction of μ."""
        return self._combine(self.y, self.scene.noise)

    @property
    def law(self) -> Csbm:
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
        return self.mean_norm * signs + self.sigma * noise
