"""The two ways to hold a graph. Neither lists self-loops: attention adds each node's own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from gatcore.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class HashedGraph:
    """A block model that is never stored: a hash of (key, unordered pair) is compared with its chance."""

    labels: Integers
    p: float
    q: float
    key: int
    blocks: Floats | None = None
    """The chance of an edge for each pair of classes, in place of p and q."""
    theta: Floats | None = None
    """In float32. A pair's chance is multiplied by that of each end."""

    @property
    def chances(self) -> Floats:
        """`blocks`, however they were given."""
        return planted(int(self.labels.max()) + 1, self.p, self.q) if self.blocks is None else self.blocks

    @property
    def is_plain(self) -> bool:
        """Whether it has no more than two classes, and p and q say all about it."""
        return self.blocks is None and self.theta is None and self.labels.max() < 2

    @property
    def nodes(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class CsrGraph:
    """Target i attends to the sources `indices[indptr[i]:indptr[i + 1]]`: distinct and ascending.

    `indptr` is int64 and `indices` int32. An undirected edge appears in both of its rows.
    """

    indptr: Integers
    indices: Integers

    @property
    def nodes(self) -> int:
        return len(self.indptr) - 1

    def adjacency(self) -> "scipy.sparse.csr_array":
        """Of booleans, with a row for each target."""
        edges = np.ones(len(self.indices), bool), self.indices, self.indptr
        return scipy.sparse.csr_array(edges, shape=(self.nodes, self.nodes))

    @classmethod
    def undirected(cls, adjacency: "scipy.sparse.csr_array") -> Self:
        """With each of the matrix's edges in both directions."""
        matrix = adjacency + adjacency.T
        matrix.sort_indices()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False))

    def targets(self) -> Integers:
        """The target of each entry of `indices`."""
        return np.repeat(np.arange(self.nodes), np.diff(self.indptr))

    def places_of(self, targets: Integers, sources: Integers) -> Integers:
        """Where some of the graph's edges lie in `indices`."""
        rows = np.arange(targets.min(initial=self.nodes), targets.max(initial=-1) + 1)
        start, degrees = (
            self.indptr[targets.min(initial=self.nodes)],
            self.indptr[rows + 1] - self.indptr[rows],
        )
        keys = np.repeat(rows * self.nodes, degrees) + self.indices[start : start + degrees.sum()]
        places: Integers = start + keys.searchsorted(targets.astype(np.int64) * self.nodes + sources)
        return places


Graph = HashedGraph | CsrGraph


def planted(classes: int, p: float, q: float) -> Floats:
    return np.where(np.eye(classes, dtype=bool), float(p), float(q))
