"""What a trained layer attends to, in evaluation mode."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import entr

from gatcore.arrays import Floats, Integers, Mask
from gatcore.kernels.operands import AnyScores
from gatcore.kernels.reference.operator import pair_scores
from gatcore.kernels.totals import UNIFORM_HIGH, UNIFORM_LOW
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH, HeadSummary

REVERSAL_SAMPLES = 4096


class ClassPairs(NamedTuple):
    """Only the pairs of classes that an edge joins, since thousands of classes have millions of others."""

    targets: Integers
    sources: Integers
    of_edges: Integers
    """The pair of each labelled edge."""


@dataclass(frozen=True, eq=False)
class LabelledEdges:
    """A graph's edges, self-loops included, with what all heads' summaries need to know of them."""

    sources: Integers
    targets: Integers
    labels: Integers
    """Each node's class, or -1."""
    classes: int

    @cached_property
    def sizes(self) -> Integers:
        """|N_i| for each node."""
        return np.bincount(self.targets, minlength=len(self.labels))

    @cached_property
    def proper(self) -> Mask:
        """The edges that are not loops."""
        return np.not_equal(self.sources, self.targets)

    @cached_property
    def labelled(self) -> Mask:
        """The proper edges with a class at both ends."""
        return self.proper & (self.labels[self.sources] >= 0) & (self.labels[self.targets] >= 0)

    @cached_property
    def pairs(self) -> ClassPairs:
        target, source = (self.labels[end[self.labelled]] for end in (self.targets, self.sources))
        cells = np.ravel_multi_index((target, source), (self.classes, self.classes))
        used = np.unique(cells)
        return ClassPairs(*np.divmod(used, self.classes), used.searchsorted(cells))

    @cached_property
    def intra(self) -> Mask:
        """Which of the labelled edges lie within a class."""
        return np.equal(self.pairs.targets, self.pairs.sources)[self.pairs.of_edges]

    def relative(self, gamma: Floats) -> Floats:
        """γ·|N_i|, which is 1 under uniform attention."""
        return gamma * self.sizes[self.targets]

    def is_distribution(self, gamma: Floats) -> bool:
        """Whether the coefficients into each node are those of a softmax, up to rounding."""
        totals = np.bincount(self.targets, gamma, len(self.sizes))[self.sizes > 0]
        return bool((gamma >= 0).all() and np.allclose(totals, 1, atol=1e-3))

    def summarise(self, gamma: Floats, softmax: bool, listed: Integers) -> HeadSummary:
        """The summary's pairs are those among the `listed` classes, in that order."""
        gamma = gamma.astype(np.float64)
        loops, labelled, relative = gamma[~self.proper], gamma[self.labelled], self.relative(gamma)
        targets, sources, of_edges = self.pairs
        sums = [np.bincount(of_edges, it) for it in (None, labelled, labelled**2, relative[self.labelled])]
        places = np.full(self.classes, -1)
        places[listed] = range(len(listed))
        # The classes that are not listed all land in a last row and column, which are then cut off.
        matrix = np.zeros((len(listed) + 1, len(listed) + 1, len(sums)))
        matrix[places[targets], places[sources]] = np.stack(sums, axis=-1)
        bins = np.clip(relative[self.labelled] / HISTOGRAM_WIDTH + 0.5, 0, HISTOGRAM_BINS - 1).astype(np.intp)
        uniform = ((relative >= UNIFORM_LOW) & (relative <= UNIFORM_HIGH))[self.proper]
        return HeadSummary(
            loops=np.array([len(loops), loops.sum(), (loops**2).sum()]),
            pairs=matrix[:-1, :-1, :3],
            relative=matrix[:-1, :-1, 3],
            totals=np.stack(
                [np.bincount(targets != sources, it, 2) for it in sums[:3]], axis=-1, dtype=float
            ),
            entropy=self._entropy(gamma) if softmax else None,
            uniform_share=float(uniform.mean()) if len(uniform) else None,
            histogram=np.bincount(bins + HISTOGRAM_BINS * ~self.intra, None, 2 * HISTOGRAM_BINS).reshape(
                2, -1
            ),
        )

    def _entropy(self, gamma: Floats) -> float | None:
        has_choice = self.sizes > 1
        entropies = np.bincount(self.targets, entr(gamma), len(self.sizes))[has_choice]
        return (
            min(float((entropies / np.log(self.sizes[has_choice])).mean()), 1.0) if len(entropies) else None
        )

    def rank_reversals(self, scores: AnyScores, generator: np.random.Generator) -> list[float | None]:
        """For each head, the share of sampled pairs of queries that order a pair of keys in opposite ways.

        A GAT head gives exactly 0 in floating point too: rounded addition and LeakyReLU are both monotone.
        """
        queries, keys = (
            np.flatnonzero(np.bincount(end[self.proper])) for end in (self.targets, self.sources)
        )
        if min(len(queries), len(keys)) < 2:
            return [None] * scores.u.shape[1]
        query_pairs, key_pairs = (
            torch.tensor(_distinct_pairs(nodes, generator), device=scores.u.device)
            for nodes in (queries, keys)
        )
        first, second = (
            torch.sign(pair_scores(scores, key_pairs[0], query) - pair_scores(scores, key_pairs[1], query))
            for query in query_pairs
        )
        shares: list[float | None] = (first * second < 0).double().mean(0).tolist()
        return shares


def _distinct_pairs(nodes: Integers, generator: np.random.Generator) -> Integers:
    first = generator.integers(len(nodes), size=REVERSAL_SAMPLES)
    second = (first + generator.integers(1, len(nodes), size=REVERSAL_SAMPLES)) % len(nodes)
    return nodes.take(np.stack([first, second]))
