"""A real graph in memory, and the facts about it that validation needs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatcore.arrays import Integers, Mask
from gatcore.graphs import CsrGraph


class Split(NamedTuple):
    train: Mask
    val: Mask
    test: Mask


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

    @property
    def directed_edges(self) -> int:
        return self.edges if self.directed else 2 * self.edges


@dataclass(frozen=True, eq=False)
class Dataset:
    node_ids: NDArray[Any]
    """The user's own name for each node, as text."""
    graph: CsrGraph
    directed: bool
    features: Any
    """Shape (nodes, features), perhaps with no column: a numpy array or a `scipy.sparse.csr_array`."""
    labels: Integers
    """An index into `class_names`, or -1 for an unlabelled node."""
    class_names: list[str]
    splits: NDArray[np.int8]
    """Shape (splits, nodes), perhaps with no row: 0 train, 1 validation, 2 test, -1 none."""
