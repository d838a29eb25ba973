"""Nodes on a ring, whose first half is one class."""

import numpy as np

from gatcore import seeds
from gatcore.graphs import CsrGraph
from gatcore.sources.sample import Sample
from gatcore.sources.source import RandomSource, Size
from gatcore.specs.section import Count


class Ring(RandomSource):
    length: Count
    spread: float = 1.0

    def size(self, facts):
        return Size(self.length, 2 * self.length, 2, 2 * self.length, 2)

    def draw(self, seed, trial, load_dataset):
        nodes = np.arange(self.length)
        neighbours = np.sort([(nodes - 1) % self.length, (nodes + 1) % self.length], axis=0)
        graph = CsrGraph(2 * np.arange(self.length + 1), neighbours.T.ravel().astype(np.int32))
        labels = (2 * nodes >= self.length).astype(np.int32)
        noise = seeds.generator(seed, trial, "features").normal(0, self.spread, (self.length, 2))
        features = (labels[:, None] + noise).astype(np.float32)
        return Sample(graph, features, labels, ["west", "east"], self.draw_split(labels, seed, trial))
