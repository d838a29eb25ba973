"""One number e_ij on each direction of each edge and on each loop, as the fixed-weight kernels read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs.graph import CsrGraph
from gatcore.graphs.pair_hash import MIXER, node_words

SECOND_MIXER = 0x846CA68B
"""The other multiplier of `lowbias32`."""
UNIFORM_BITS = 23
"""So that float32 holds each uniform draw exactly. The noise then ends at 5.8 standard deviations."""


@dataclass(frozen=True, eq=False)
class HashedFeatures:
    """e_ij = ±mean + sigma · noise, with + inside a class. It is never stored: the noise is a pair's hash."""

    labels: Integers
    """The same that the kernels are given."""
    mean: float
    sigma: float
    key: int

    @cached_property
    def words(self) -> Integers:
        return node_words(self.key, len(self.labels))

    def at(self, targets: Integers, sources: Integers) -> Floats:
        low, high = self.words[:, targets]
        first = mix(mix(sources.astype(np.uint32) ^ low) + high)
        radius, angle = (
            ((it >> 32 - UNIFORM_BITS) + 0.5) / 2**UNIFORM_BITS for it in (first, mix(first ^ low))
        )
        # Box and Muller's transform. Half a turn of the sine has the same law as a whole one.
        noise = np.sqrt(-2 * np.log(radius)) * np.sin(np.pi * (angle - 0.5))
        means = np.where(self.labels[targets] == self.labels[sources], self.mean, -self.mean)
        features: Floats = means + self.sigma * noise
        return features

    def on_edges(self, graph: CsrGraph) -> Floats:
        """As a column, for trained models."""
        return self.at(graph.targets(), graph.indices).astype(np.float32)[:, None]


@dataclass(frozen=True, eq=False)
class ListedFeatures:
    """One value for each entry of a stored graph's `indices`, and one for all the loops."""

    graph: CsrGraph
    values: Floats
    loop: float

    def at(self, targets: Integers, sources: Integers) -> Floats:
        found, is_edge = np.full(len(targets), self.loop), targets != sources
        found[is_edge] = self.values[self.graph.places_of(targets[is_edge], sources[is_edge])]
        return found


EdgeFeatures = HashedFeatures | ListedFeatures


def mix(bits: Any) -> Any:
    """Chris Wellons's `lowbias32`, on unsigned words that are 32 bits wide and wrap."""
    bits = (bits ^ (bits >> 16)) * MIXER
    bits = (bits ^ (bits >> 15)) * SECOND_MIXER
    return bits ^ (bits >> 16)
