"""How the labels at the two ends of an edge are related."""

from typing import NamedTuple

import numpy as np
import scipy

from gatcore.arrays import Floats, Integers
from gatcore.graphs.graph import CsrGraph


class Homophily(NamedTuple):
    """Over the edges between labelled nodes. The last two need ends of two classes (Platonov et al. 2023)."""

    homophily: float | None = None
    """The share of the edges that join equal labels."""
    adjusted_homophily: float | None = None
    """The same, rescaled so that chance gives 0."""
    label_informativeness: float | None = None
    """The share of the uncertainty about one end's label that the other end's label removes."""


def measure_homophily(graph: CsrGraph, labels: Integers) -> Homophily:
    """An edge's direction does not count."""
    pairs = edges_by_class(graph, labels)
    if not (edges := pairs.sum()):
        return Homophily()
    share = float(pairs.diagonal().sum() / edges)
    joint = (pairs + pairs.T) / (2 * edges)
    ends = joint.sum(axis=0)
    if np.count_nonzero(ends) < 2:
        return Homophily(share)
    chance = float(ends @ ends)
    informativeness = 2 - scipy.special.entr(joint.data).sum() / scipy.special.entr(ends).sum()
    return Homophily(share, (share - chance) / (1 - chance), max(float(informativeness), 0.0))


def edges_by_class(graph: CsrGraph, labels: Integers) -> "scipy.sparse.coo_array":
    """How many edges run into each class from each class."""
    return scipy.sparse.coo_array(_by_class(labels).T @ _neighbour_classes(graph, labels))


def own_class_shares(graph: CsrGraph, labels: Integers) -> Floats:
    """For each labelled node, the share of its labelled neighbours that are in its class; NaN with none."""
    counts = _neighbour_classes(graph, labels)
    with np.errstate(invalid="ignore"):
        shares: Floats = (counts * _by_class(labels)).sum(axis=1) / counts.sum(axis=1)
    return shares


def _by_class(labels: Integers) -> "scipy.sparse.csr_array":
    """A one-hot row for each node, and an empty one for an unlabelled node."""
    known = labels >= 0
    rows = np.ones(known.sum(), np.int64), labels[known], np.append(0, known.cumsum())
    return scipy.sparse.csr_array(rows, shape=(len(labels), max(labels.max(initial=0), 0) + 1))


def _neighbour_classes(graph: CsrGraph, labels: Integers) -> "scipy.sparse.csr_array":
    """How many neighbours of each class each node has."""
    return graph.adjacency() @ _by_class(labels)
