"""The conventions and running sums from which every back end builds a `HeadSummary`."""

from typing import NamedTuple, Self

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph, Graph
from gatcore.kernels.scores import Head
from gatcore.results.attention import HISTOGRAM_BINS, HeadSummary
from gatcore.results.class_pairs import MOST_CLASSES

UNIFORM_LOW = 0.5 * (1 - 1e-5)
UNIFORM_HIGH = 2 * (1 + 1e-5)
"""The range of γ·|N_i| that counts as uniform. Small graphs hit its ends exactly, hence the slack."""

HISTOGRAM_SAMPLE = 64

# Where each sum lies in a head's vector of totals. Vectors of separate rows add.
LOOPS = 0
"""Count, sum and sum of squares."""
PAIRS = LOOPS + 3
"""The same triple for each target and source of two classes, at 3 · (2 · target + source)."""
RELATIVE = PAIRS + 12
"""Σ γ·|N_i| for each target class and source class, at 2 · target + source."""
ENTROPY = RELATIVE + 4
"""Σ H(γ_i) / log |N_i| over the nodes with |N_i| > 1."""
CONNECTED = ENTROPY + 1
"""The number of those nodes."""
EDGES = CONNECTED + 1
UNIFORM = EDGES + 1
CALLED = UNIFORM + 1
"""Intra-class edges called intra-class, then inter-class ones called so."""
HISTOGRAM = CALLED + 2
"""The bins of intra-class edges, then those of inter-class ones."""
TOTALS = HISTOGRAM + 2 * HISTOGRAM_BINS

CELL = 4
"""The sums in a cell of a `ClassTable`: count, Σ γ, Σ γ² and Σ γ·|N_i|."""


class ClassTable(NamedTuple):
    """Lays out the sums by pair of classes, for any number of classes. They follow the first TOTALS sums.

    PAIRS and RELATIVE are then unused. Each pair of listed classes has a cell. Two more cells take all other
    intra-class edges, and all other inter-class ones.
    """

    listed: Integers
    """The largest classes, in their own order."""
    places: Integers
    """Each class's place among them, or -1."""

    @classmethod
    def of(cls, labels: Integers, classes: int) -> Self:
        sizes = np.bincount(labels[labels >= 0], minlength=classes)
        listed, places = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES]), np.full(classes, -1)
        places[listed] = np.arange(len(listed))
        return cls(listed, places)

    @property
    def length(self) -> int:
        """Of a head's whole vector of totals."""
        return TOTALS + CELL * (len(self.listed) ** 2 + 2)

    def cells(self, target_classes: Integers, source_classes: Integers) -> Integers:
        side, targets, sources = len(self.listed), self.places[target_classes], self.places[source_classes]
        unlisted = side**2 + (target_classes != source_classes)
        return np.where((targets >= 0) & (sources >= 0), side * targets + sources, unlisted)


def histogram_sample(graph: Graph) -> Integers | None:
    """The targets whose edges enter the histogram, ascending; None when all do.

    Binning costs more than the rest of a dense kernel, so a hashed graph gives an evenly spaced
    sample whose start comes from its key.
    """
    if isinstance(graph, CsrGraph) or graph.nodes <= HISTOGRAM_SAMPLE:
        return None
    return (graph.key % graph.nodes + graph.nodes * np.arange(HISTOGRAM_SAMPLE)) // HISTOGRAM_SAMPLE


def summarise(
    totals: Floats, head: Head, sample: Integers | None, table: ClassTable | None = None
) -> HeadSummary:
    """`totals` is float64, summed over all rows, and `sample` is the graph's `histogram_sample`."""
    entropy, connected, edges, uniform, called_intra, called_inter = totals[ENTROPY:HISTOGRAM].tolist()
    pairs, relative, by_kind = (
        totals[PAIRS:RELATIVE].reshape(2, 2, 3),
        totals[RELATIVE:ENTROPY].reshape(2, 2),
        None,
    )
    if table:
        cells, is_intra = totals[TOTALS:].reshape(-1, CELL), np.eye(len(table.listed), dtype=bool)
        square = cells[:-2].reshape(*is_intra.shape, CELL)
        pairs, relative = square[..., :3], square[..., 3]
        by_kind = cells[-2:, :3] + [pairs[is_intra].sum(0), pairs[~is_intra].sum(0)]
    return HeadSummary(
        loops=totals[LOOPS:PAIRS],
        pairs=pairs,
        relative=relative,
        entropy=min(entropy / connected, 1.0) if connected and head.softmax else None,
        uniform_share=uniform / edges if edges else None,
        histogram=totals[HISTOGRAM:TOTALS].astype(np.int64).reshape(2, HISTOGRAM_BINS),
        histogram_nodes=None if sample is None else len(sample),
        called_intra=(int(called_intra), int(called_inter)) if head.edge_sign else None,
        totals=by_kind,
        listed=table.listed if table else None,
    )
