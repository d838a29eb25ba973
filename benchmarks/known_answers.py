"""Graphs for which we know what should help, because we planted it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert

from gatcore.datasets import Dataset
from gatcore.datasets.readers.draft import Draft, finish
from gatcore.datasets.readers.labels import Labels
from gatcore.datasets.report import Report

DIMENSIONS = 8
TOPICS = 8


@dataclass(frozen=True)
class World:
    """Gaussian features around the class means, and random edges, beside which useful ones may be planted.

    | `kind` | Each node also gets `links` edges to | What helps |
    |---|---|---|
    | `unrelated` | No node | Nothing |
    | `homophilous` | Nodes of its class | The graph |
    | `topical` | Nodes of its class and of its topic, which is a one-hot feature | Dynamic attention |
    """

    kind: str
    nodes: int = 2000
    classes: int = 2
    kappa: float = 0.5
    """The distance of each class's mean from the origin, over the deviation of the noise."""
    links: float = 3
    random_links: float = 10

    def draw(self, seed: int) -> Dataset:
        random, n = np.random.default_rng([seed, self.nodes, self.classes]), self.nodes
        labels, topics = random.integers(self.classes, size=n), random.integers(TOPICS, size=n)
        features = random.standard_normal((n, DIMENSIONS))
        corners = helmert(self.classes).T * np.sqrt(self.classes / (self.classes - 1))
        features[:, : self.classes - 1] += self.kappa * corners[labels]
        if self.kind == "topical":
            features = np.hstack([features, np.eye(TOPICS)[topics]])

        edges = [random.integers(n, size=(2, round(self.random_links * n)))]
        groups = labels * TOPICS + topics * (self.kind == "topical")
        for group in np.unique(groups) if self.kind != "unrelated" else ():
            members = np.flatnonzero(groups == group)
            ends = np.resize(random.permutation(members), round(self.links * len(members)))
            edges.append(np.stack([ends, random.choice(members, len(ends))]))
        names = Labels(labels, [str(label) for label in range(self.classes)])
        ids = [str(node) for node in range(n)]
        draft = Draft(ids, *np.hstack(edges), Report("npz"), features, names)
        return finish(draft, directed=False).dataset
