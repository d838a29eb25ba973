"""The sparse sampler in plain Python: the definition that `skips` must match, edge for edge."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gatcore.arrays import Integers
from gatcore.graphs.graph import CsrGraph

Sampler = Callable[[Integers, float, float, int, int], CsrGraph]


def draw_csr(labels: Integers, p: float, q: float, key: int, threads: int = 1) -> CsrGraph:
    nodes, random = len(labels), np.random.Generator(np.random.PCG64(key))
    members = np.argsort(labels, kind="stable")
    places, class_stops = members.argsort(), np.bincount(labels).cumsum()

    def walk(position: int, stop: int, probability: float) -> Iterator[int]:
        """Each number between `position` and `stop`, exclusive, with the given probability."""
        scale = -1 / math.log1p(-probability) if probability > 1e-300 else 1e300
        while (position := position + 1 + int(min(random.standard_exponential() * scale, stop))) < stop:
            yield position

    def later_neighbours() -> Iterator[tuple[int, int]]:
        for node, label in enumerate(labels.tolist()):
            yield from ((node, members[hit]) for hit in walk(int(places[node]), int(class_stops[label]), p))
            yield from ((node, hit) for hit in walk(node, nodes, q) if labels[hit] != label)

    first, second = np.fromiter(later_neighbours(), np.dtype((np.int64, 2))).T
    pairs = np.sort(np.append(first * nodes + second, second * nodes + first))
    return CsrGraph(pairs.searchsorted(np.arange(nodes + 1) * nodes), (pairs % nodes).astype(np.int32))


def check_sampler(sampler: Sampler, device: str) -> str | None:
    """The self-check of a compiled sampler."""
    for nodes, classes, p, q in [(1500, 2, 0.009, 0.003), (200, 3, 0.0, 0.2), (200, 3, 0.3, 0.0)]:
        labels = np.random.default_rng(nodes).integers(classes, size=nodes)
        found, expected = (draw(labels, p, q, 2**64 - nodes, 1) for draw in (sampler, draw_csr))
        if not (
            np.array_equal(found.indptr, expected.indptr) and np.array_equal(found.indices, expected.indices)
        ):
            return f"other edges at n = {nodes}, p = {p} and q = {q}"
    return None
