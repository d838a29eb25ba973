"""A real graph in memory, and the facts about it that validation needs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore import seeds
from gatcore.arrays import Floats, Integers
from gatcore.datasets.splits import TRAIN, UNUSED, Split, stratified_split
from gatcore.graphs import CsrGraph

__all__ = ["Dataset", "DatasetFacts", "Split"]


@dataclass(frozen=True)
class DatasetFacts:
    """Enough to validate a spec and estimate its cost without loading the graph."""

    nodes: int
    edges: int
    """Distinct non-loop edges, an undirected one once."""
    directed: bool
    features: int
    feature_values: int
    """How many feature values are stored: the non-zero ones, if the features are sparse."""
    class_names: list[str]
    class_sizes: list[int]
    splits: int
    """How many splits came with the data."""
    trained_classes: list[int]
    """The classes that have a training node in every split."""
    training_nodes: int | None = field(default=None, compare=False)
    """The most that any of those splits has. None without a split, and in an import by release 0.1.0."""
    edge_features: int = 0
    """How many numbers each edge has."""
    edge_weights: bool = False
    """Whether that is one number, which is never negative."""

    @property
    def directed_edges(self) -> int:
        return self.edges if self.directed else 2 * self.edges


@dataclass(frozen=True, eq=False)
class Dataset:
    """A real graph in memory, as `read` and `load_named` return it."""

    node_ids: NDArray[Any]
    """The user's own name for each node, as text."""
    graph: CsrGraph
    """Node i attends to the nodes `graph.indices[graph.indptr[i]:graph.indptr[i + 1]]`."""
    directed: bool
    """If false, the graph lists each edge in both directions."""
    features: Any
    """Shape (nodes, features), perhaps with no column, in float32.

    A `scipy.sparse.csr_array` if most values are zero, else a numpy array.
    """
    labels: Integers
    """An index into `class_names`, or -1 for an unlabelled node."""
    class_names: list[str]
    """The classes, as the files name them."""
    splits: NDArray[np.int8]
    """Shape (splits, nodes), perhaps with no row: 0 train, 1 validation, 2 test, -1 none."""
    edge_features: Floats | None = None
    """In float32, with a row for each entry of `graph.indices`. None unless the import asked for them."""

    @cached_property
    def facts(self) -> DatasetFacts:
        """The counts of its nodes, edges, features, classes and splits."""
        labelled = self.labels[self.labels >= 0]
        trained = np.unique(labelled)
        for parts in self.splits:
            trained = np.intersect1d(trained, self.labels[parts == TRAIN])
        of_edges = np.empty((0, 0)) if self.edge_features is None else self.edge_features
        return DatasetFacts(
            nodes=self.graph.nodes,
            edges=len(self.graph.indices) // (1 if self.directed else 2),
            directed=self.directed,
            features=int(self.features.shape[1]),
            feature_values=int(self.features.size),
            class_names=self.class_names,
            class_sizes=np.bincount(labelled, minlength=len(self.class_names)).tolist(),
            splits=len(self.splits),
            trained_classes=trained.tolist(),
            training_nodes=max((self.splits == TRAIN).sum(axis=1).tolist(), default=None),
            edge_features=of_edges.shape[1],
            edge_weights=of_edges.shape[1] == 1 and bool((of_edges >= 0).all()),
        )

    def split(self, seed: int, trial: int) -> Split:
        """The data's own splits in turn, or else a stratified 60/20/20 draw. Labelled nodes only."""
        if not len(self.splits):
            return stratified_split(self.labels, seeds.generator(seed, trial, "split"))
        return Split.of(np.where(self.labels >= 0, self.splits[trial % len(self.splits)], UNUSED))
