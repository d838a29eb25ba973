"""Draws the neighbourhoods of a few target nodes, hop by hop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Integers
from gatcore.graphs.graph import CsrGraph


class Subgraph(NamedTuple):
    """Its nodes are numbered in the order in which they were reached, from the targets on."""

    nodes: Integers
    """Each one's number in the whole graph."""
    reached: list[int]
    """How many nodes lie within 0, 1, 2, … hops."""
    edges: CsrGraph
    """A row for each node short of the last hop. Unlike a whole graph's, a row is not sorted."""

    def rows(self, count: int) -> CsrGraph:
        return CsrGraph(self.edges.indptr[: count + 1], self.edges.indices[: self.edges.indptr[count]])


def sample_subgraph(
    graph: CsrGraph,
    targets: Integers,
    fan_outs: Sequence[int],
    self_loops: bool,
    generator: np.random.Generator,
) -> Subgraph:
    """A node's neighbours are drawn once, in the hop after it is first reached. A fan-out of -1 takes all.

    With `self_loops`, a node is one more of its own neighbours, and gets one more draw. A loop that was
    always kept would weigh far more in a hub's sample than it does in the whole graph.
    """
    places = np.full(graph.nodes, -1, np.int32)
    places[targets] = np.arange(len(targets))
    hops, reached, sizes, sources = [targets], [len(targets)], [np.zeros(1, int)], [np.zeros(0, np.int32)]
    for fan_out in fan_outs:
        counts, drawn = _draw(graph, hops[-1], fan_out, self_loops, generator)
        is_new = np.zeros(graph.nodes, bool)
        is_new[drawn] = places[drawn] < 0
        hops.append(np.flatnonzero(is_new))
        reached.append(reached[-1] + len(hops[-1]))
        places[hops[-1]] = np.arange(*reached[-2:])
        sizes.append(counts)
        sources.append(places[drawn])
    return Subgraph(
        np.concatenate(hops), reached, CsrGraph(np.concatenate(sizes).cumsum(), np.concatenate(sources))
    )


def _draw(
    graph: CsrGraph, nodes: Integers, fan_out: int, self_loops: bool, generator: np.random.Generator
) -> tuple[Integers, Integers]:
    """How many neighbours each node gets, and those neighbours.

    A row is cut into as many stretches as it gets neighbours, and each stretch gives one. The cuts begin at
    a random place, so every neighbour has the same chance, and none is drawn twice.
    """
    starts = graph.indptr[nodes]
    degrees = graph.indptr[nodes + 1] - starts + self_loops
    counts = degrees if fan_out < 0 else np.minimum(degrees, fan_out + self_loops)
    shifts = generator.integers(np.maximum(degrees, 1))
    start, degree, count, shift = (np.repeat(it, counts) for it in (starts, degrees, counts, shifts))
    stretch = np.arange(len(count)) - np.repeat(counts.cumsum() - counts, counts)
    within = generator.integers(stretch * degree // count, (stretch + 1) * degree // count)
    place, drawn = (within + shift) % degree - self_loops, np.repeat(nodes, counts)
    drawn[place >= 0] = graph.indices[(start + place)[place >= 0]]
    return counts, drawn
