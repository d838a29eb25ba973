"""One trial's data, as a fixed-weight model sees it: a graph, labels, and the projected features z.

With two classes z is one number for each node. With more, it is a row with a number for each class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatcore.ansatz.spectral import estimate_signs
from gatcore.arrays import Floats, Mask
from gatcore.graphs import Graph
from gatcore.graphs.edge_features import EdgeFeatures
from gatcore.kernels import load_backend
from gatcore.kernels.interface import AttentionInput, Backend
from gatcore.kernels.scores import Head
from gatcore.model import Trial
from gatcore.runtime import Runtime
from gatcore.sources.csbm import Csbm
from gatcore.sources.projection import MOST_CLASSES, centres_of
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.source import WITH_MANY_CLASSES, Need, Source

MAX_PILOTS = 100


class Scene:
    """The part of a draw that the signal's strength leaves alone. Points that differ only there share it."""

    def __init__(
        self, source: Source, seed: int, trial: int, runtime: Runtime, sample: Sample, is_blind: bool = False
    ) -> None:
        """A blind scene hides the labels and the features."""
        self._origin, self._sample = (source, seed, trial, runtime), sample
        self._pilots: dict[int, Scene] = {}
        nodes, self.classes = len(sample.labels), 2 if is_blind else len(sample.class_names)
        self.labels = np.full(nodes, -1, np.int32) if is_blind else sample.labels
        """Each node's class, and -1 where unlabelled. Of two classes, 1 has the sign +1."""
        projects = not is_blind and self.classes <= MOST_CLASSES
        found = source.project(sample, seed, trial, runtime.load_dataset) if projects else None
        self.has_features = found is not None
        """Validation lets a scene without them through only for models that need nothing but the graph."""
        self.projection = found or Projection(np.zeros(nodes), 0.0)
        self.noise = self.projection.noise

    @classmethod
    def of(cls, trial: Trial, need: Need) -> "Scene":
        classes = len(trial.sample.class_names)
        is_blind = classes < 2 or (classes > 2 and need not in WITH_MANY_CLASSES)
        if (key := "blind scene" if is_blind else "scene") not in trial.shared:
            point = trial.point
            trial.shared[key] = cls(
                point.data, point.seed, trial.index, trial.runtime, trial.sample, is_blind
            )
        scene: Scene = trial.shared[key]
        return scene

    @property
    def graph(self) -> Graph:
        return self._sample.graph

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self._origin[-1])

    @cached_property
    def centres(self) -> Floats:
        has_shape_of_z = self.classes == 2 or self.has_features
        return centres_of(self.labels, self.classes) if has_shape_of_z else self.noise

    @cached_property
    def neighbour_sums(self) -> Floats:
        """Each node's sum of 1 over its neighbours. For two classes, those of y and the noise follow."""
        others = (self.centres, self.noise) if self.classes == 2 else ()
        return self.backend.neighbour_sum(
            self.graph, np.stack([np.ones(len(self.labels)), *others], axis=1)
        ).T

    @cached_property
    def edge_features(self) -> EdgeFeatures:
        source, seed, trial, _ = self._origin
        return source.project_edges(self._sample, seed, trial)

    @cached_property
    def theta(self) -> Floats | None:
        source, seed, trial, _ = self._origin
        return source.theta(seed, trial) if isinstance(source, Csbm) else None

    @cached_property
    def signs_from_graph(self) -> Floats:
        return estimate_signs(self.graph, self.backend)

    @property
    def trained(self) -> Mask:
        return self._sample.split.train

    @cached_property
    def priors(self) -> Floats:
        """Each class's share of the nodes: by the law if it is known, and else among the training nodes."""
        if isinstance(source := self._origin[0], Csbm):
            return np.array(source.shares)
        sizes = np.bincount(self.labels[self.trained], minlength=self.classes)
        shares: Floats = sizes / sizes.sum()
        return shares

    def as_scores(self, h: Floats) -> Floats:
        """A class that no training node has is never predicted."""
        return h if h.ndim == 1 or self.priors.all() else np.where(self.priors > 0, h, -np.inf)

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
    """What a model's `prepare` gets. N_i is node i's neighbours and, by default, i itself."""

    scene: Scene
    mean_norm: float
    """‖μ‖."""
    csbm: Csbm | None = None
    """The law of the draw; None on any other source."""
    sigma: float = 1.0
    """What the scene's noise is multiplied by."""
    heterophilous: bool = False
    self_loops: bool = True
    hidden: Floats | None = None
    """What a layer after the first sees in place of z."""

    @classmethod
    def of(cls, trial: Trial, need: Need = "features") -> "Draw":
        """Where the data leaves the signal open, the draw has none."""
        data, scene = trial.point.data, Scene.of(trial, need)
        mean_norm, sigma = data.scales(scene.projection)
        return cls(scene, mean_norm, data if isinstance(data, Csbm) else None, sigma, data.heterophilous)

    @property
    def y(self) -> Floats:
        """±1, and 0 for an unlabelled node. With more classes, the cosines of its class's mean with each."""
        return self.scene.centres

    @cached_property
    def z(self) -> Floats:
        """The features, projected on the direction of μ, or of each class's mean."""
        return self._combine(self.y, self.scene.noise) if self.hidden is None else self.hidden

    @property
    def law(self) -> Csbm:
        """`csbm`, for a model that runs on nothing else."""
        if self.csbm is None:
            raise ValueError("a dataset has no p, q or sigma")
        return self.csbm

    @property
    def log_odds(self) -> Floats:
        """Of class +1 among two equal ones, given the node's own features: 2κz/σ."""
        return 2 * self.mean_norm * self.z / self.law.sigma**2

    @property
    def log_posteriors(self) -> Floats:
        """Of each class, given the node's own features, up to a constant for each node."""
        z = np.stack([-self.z, self.z], axis=1) if self.z.ndim == 1 else self.z
        with np.errstate(divide="ignore"):
            return self.mean_norm / self._variance(z) * z + np.log(self.scene.priors)

    @property
    def neighbourhood_sizes(self) -> Floats:
        """|N_i|."""
        sizes: Floats = self.scene.neighbour_sums[0] + self.self_loops
        return sizes

    @property
    def neighbourhood_means(self) -> Floats:
        """The mean of z over N_i, for two classes."""
        is_first = self.hidden is None
        sums = self._combine(*self.scene.neighbour_sums[1:]) if is_first else self.neighbour_sum(self.z)
        return (self.z * self.self_loops + sums) / np.maximum(self.neighbourhood_sizes, 1)

    def neighbour_sum(self, values: Floats) -> Floats:
        """Each node's sum of a value, or of a row of them, over its neighbours without itself."""
        columns = values.reshape(len(values), -1)
        return self.scene.backend.neighbour_sum(self.scene.graph, columns).reshape(values.shape)

    def attention(self, heads: Sequence[Head], values: Floats | None = None) -> AttentionInput:
        """The heads' work on z, or on other values."""
        scene = self.scene
        return AttentionInput(
            scene.graph, scene.labels, self.z if values is None else values, heads, scene.classes
        )

    def _combine(self, centres: Floats, noise: Floats) -> Floats:
        return self.mean_norm * centres + self.sigma * noise

    def _variance(self, z: Floats) -> float:
        """σ², or without a law the variance of z within the training nodes' classes."""
        if self.csbm:
            return self.csbm.sigma**2
        labels, known = self.scene.labels[self.scene.trained], z[self.scene.trained][:, self.scene.priors > 0]
        squares = sum(
            known[labels == it].var(axis=0).mean() * np.sum(labels == it) for it in np.unique(labels)
        )
        return max(float(squares) / len(known), 1e-12 * self.mean_norm**2) or 1.0
