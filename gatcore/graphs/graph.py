"""The two ways to hold a graph. Neither lists self-loops: attention adds each node's own."""

from dataclasses import dataclass

import numpy as np

from gatcore.arrays import Integers


@dataclass(frozen=True, eq=False)
class HashedGraph:
    """A block model that is never stored: a hash of (key, unordered pair) is compared with p or q."""

    labels: Integers
    p: float
    q: float
    key: int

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

    def targets(self) -> Integers:
        """The target of each entry of `indices`."""
        return np.repeat(np.arange(self.nodes), np.diff(self.indptr))

    def places_of(self, targets: Integers, sources: Integers) -> Integers:
        """Where some of the graph's edges lie in `indices`."""
        return (self.targets() * self.nodes + self.indices).searchsorted(targets * self.nodes + sources)


Graph = HashedGraph | CsrGraph
