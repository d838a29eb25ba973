"""The conventions and running sums from which every back end builds a `HeadSummary`."""

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph, Graph
from gatcore.kernels.scores import Head
from gatcore.results.attention import HISTOGRAM_BINS, HeadSummary

UNIFORM_LOW = 0.5 * (1 - 1e-5)
UNIFORM_HIGH = 2 * (1 + 1e-5)
"""The range of γ·|N_i| that counts as uniform. Small graphs hit its ends exactly, hence the slack."""

HISTOGRAM_SAMPLE = 64

# Where each sum lies in a head's vector of totals. Vectors of separate rows add.
LOOPS = 0
"""Count, sum and sum of squares."""
PAIRS = LOOPS + 3
"""The same triple for each target class and source class, at 3 · (2 · target + source)."""
RELATIVE = PAIRS + 12
"""Σ γ·|N_i| for each target class and source class, at 2 · target + source."""
ENTROPY = RELATIVE + 4
"""Σ H(γ_i) / log |N_i| over the nodes with a neighbour."""
CONNECTED = ENTROPY + 1
"""The nodes with a neighbour."""
EDGES = CONNECTED + 1
UNIFORM = EDGES + 1
CALLED = UNIFORM + 1
"""Intra-class edges called intra-class, then inter-class ones called so."""
HISTOGRAM = CALLED + 2
"""The bins of intra-class edges, then those of inter-class ones."""
TOTALS = HISTOGRAM + 2 * HISTOGRAM_BINS


def histogram_sample(graph: Graph) -> Integers | None:
    """The targets whose edges enter the histogram, ascending; None when all do.

    Binning costs more than the rest of a dense kernel, so a hashed graph gives an evenly spaced
    sample whose start comes from its key.
    """
    if isinstance(graph, CsrGraph) or graph.nodes <= HISTOGRAM_SAMPLE:
        return None
    return (graph.key % graph.nodes + graph.nodes * np.arange(HISTOGRAM_SAMPLE)) // HISTOGRAM_SAMPLE


def summarise(totals: Floats, head: Head, sample: Integers | None) -> HeadSummary:
    """`totals` is float64, summed over all rows, and `sample` is the graph's `histogram_sample`."""
    entropy, connected, edges, uniform, called_intra, called_inter = totals[ENTROPY:HISTOGRAM].tolist()
    return HeadSummary(
        loops=totals[LOOPS:PAIRS],
        pairs=totals[PAIRS:RELATIVE].reshape(2, 2, 3),
        relative=totals[RELATIVE:ENTROPY].reshape(2, 2),
        entropy=min(entropy / connected, 1.0) if connected and head.softmax else None,
        uniform_share=uniform / edges if edges else None,
        histogram=totals[HISTOGRAM:].astype(np.int64).reshape(2, HISTOGRAM_BINS),
        histogram_nodes=None if sample is None else len(sample),
        called_intra=(int(called_intra), int(called_inter)) if head.edge_sign else None,
    )
