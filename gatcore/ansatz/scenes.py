"""Makes each trial's draw, from the CSBM or from a dataset, reusing the last scene where it can."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from gatcore import seeds
from gatcore.ansatz.draws import MAX_PILOTS, Draw, Scene, draw_labels, draw_noise
from gatcore.ansatz.sources import TwoGroupDataset
from gatcore.backends import load_backend
from gatcore.graphs import Graph
from gatcore.runtime import Runtime
from gatcore.sampling import draw_graph
from gatcore.specs.data import Csbm, CsbmNoise
from gatcore.specs.point import Point


class Scenes:
    def __init__(self, runtime: Runtime) -> None:
        self.backend = load_backend(runtime)
        self._load_dataset = runtime.load_dataset
        self._key: Hashable = None
        self._scene: Scene
        self._half_distance = 0.0

    def draw(self, point: Point, trial: int) -> Draw:
        """Where the data leaves the signal open, the draw has none."""
        data = point.data
        if isinstance(data, CsbmNoise):
            if self._changes_to((point.seed, trial, data.n, data.p, data.q, data.labels)):
                self._scene = self._csbm_scene(data, point.seed, trial)
            return Draw(self._scene, data.mean_norm if isinstance(data, Csbm) else 0.0, data)
        assert isinstance(data, TwoGroupDataset)
        if self._changes_to((point.seed, trial, data.name, data.one_vs_all, data.shift is None)):
            self._scene, self._half_distance = self._dataset_scene(data, point.seed, trial)
        return Draw(self._scene, self._half_distance * (1.0 if data.shift is None else data.shift))

    def _changes_to(self, key: Hashable) -> bool:
        previous, self._key = self._key, key
        return key != previous

    def _csbm_scene(self, data: CsbmNoise, seed: int, trial: int) -> Scene:
        labels = draw_labels(data, seed, trial)

        def make_graph() -> Graph:
            return draw_graph(labels, data.p, data.q, seeds.key(seed, trial, "edges"))

        def make_pilot(index: int) -> Scene:
            # Scored trials count up from 0, so pilots count down from -1.
            return self._csbm_scene(data, seed, -1 - trial * MAX_PILOTS - index)

        return Scene(self.backend, make_graph, labels, draw_noise(data.n, seed, trial), make_pilot=make_pilot)

    def _dataset_scene(self, data: TwoGroupDataset, seed: int, trial: int) -> tuple[Scene, float]:
        """The scene, and half the distance between the groups' means."""
        dataset = self._load_dataset(data.name)
        nodes, names = dataset.graph.nodes, dataset.class_names
        scene = partial(Scene, self.backend, lambda: dataset.graph)
        positive = data.positive_class(names)
        if positive is None:
            return scene(np.full(nodes, -1, np.int32), np.zeros(nodes), scored=np.zeros(nodes, bool)), 0.0
        labels = np.where(dataset.labels < 0, -1, dataset.labels == positive).astype(np.int32)
        rest = names[1 - positive] if len(names) == 2 else f"not {names[positive]}"
        split = dataset.split(seed, trial)
        known = labels >= 0 if data.shift is not None else split.train
        groups = [known & (labels == group) for group in (0, 1)]
        if not dataset.features.shape[1] or not all(members.any() for members in groups):
            # Validation lets this through only for models that need nothing but the graph.
            return scene(labels, np.zeros(nodes), (rest, names[positive]), np.zeros(nodes, bool)), 0.0

        means = [dataset.features.T @ members.astype(np.float64) / members.sum() for members in groups]
        distance = float(np.linalg.norm(means[1] - means[0]))
        if data.shift is None:
            direction = (means[1] - means[0]) / (distance or 1.0)
        else:
            direction = np.full(len(means[0]), len(means[0]) ** -0.5)
        centres = [mean @ direction for mean in means]
        # An unlabelled node has no group to be centred on, so a shift leaves it where it is.
        unlabelled_centre = sum(centres) / 2 if data.shift is None else 0.0
        noise = dataset.features @ direction - np.array([*centres, unlabelled_centre])[labels]
        return scene(labels, noise, (rest, names[positive]), split.test), distance / 2
