"""Fits a block model to a dataset, and compares one draw of it with that dataset."""

from typing import Any

import numpy as np
import scipy

from gatcore import seeds
from gatcore.ansatz.theory import linear_signal
from gatcore.arrays import Floats, Integers
from gatcore.datasets.dataset import Dataset, DatasetFacts
from gatcore.errors import dataset_error
from gatcore.experiments.linear_probe import held_out_accuracy
from gatcore.graphs import CsrGraph, thinning
from gatcore.graphs.homophily import edges_by_class, measure_homophily
from gatcore.graphs.power_law import blocks_for, theta_at
from gatcore.sources.block_law import MOST_BLOCKS
from gatcore.sources.projection import centres_of
from gatcore.sources.scaling import Scaling, resolve_scaling, scaled
from gatcore.sources.twin import Traits, Twin

LEAST_LABELS = 20
MOST_NODES = 20_000
"""That the classifiers see, and that the twin is drawn with."""
_EXPONENTS = 2.1, 50.0
_EVEN = 1.05
"""Degrees count as even unless they spread this much more than chance makes them."""


def has_twin(facts: DatasetFacts) -> bool:
    return 2 <= sum(map(bool, facts.class_sizes)) <= MOST_BLOCKS and sum(facts.class_sizes) >= LEAST_LABELS


def fit_twin(dataset: Dataset) -> Twin:
    """It depends on the dataset alone, and on no seed. Edges lose their direction."""
    present = np.flatnonzero(dataset.facts.class_sizes)
    sizes, nodes = np.array(dataset.facts.class_sizes)[present], dataset.graph.nodes
    if not has_twin(dataset.facts):
        raise dataset_error(
            f"a twin needs 2 to {MOST_BLOCKS} classes and {LEAST_LABELS} labelled nodes, "
            f"and this dataset has {len(present):,} and {sizes.sum():,}"
        )
    labels = np.where(dataset.labels < 0, -1, present.searchsorted(dataset.labels))
    graph = CsrGraph.undirected(dataset.graph.adjacency()) if dataset.directed else dataset.graph
    densities = edges_by_class(graph, labels).toarray() / (np.outer(sizes, sizes) - np.diag(sizes)).clip(1)
    real = _traits(graph, dataset.features, labels, resolve_scaling("per_column", dataset.facts))
    exponent = _degree_exponent(real["degree_spread"], densities @ sizes / sizes.sum(), sizes, nodes)
    # A classifier that made no error may still err on half a node in so many.
    error = max(1 - real["linear_accuracy"], 0.5 / min(sizes.sum(), MOST_NODES))
    kappa = float(f"{linear_signal(error, len(sizes)):.4g}")
    return {
        "n": nodes,
        "class_names": [dataset.class_names[it] for it in present],
        "class_sizes": sizes.tolist(),
        "densities": densities.tolist(),
        "degree_exponent": exponent,
        "kappa": kappa,
        "dataset": real,
        "twin": _traits(*_draw(nodes, sizes, densities, exponent, kappa), "columns"),
    }


def _generator(purpose: str) -> np.random.Generator:
    return seeds.generator(0, 0, f"twin's {purpose}")


def _draw(
    nodes: int, sizes: Integers, densities: Floats, exponent: float | None, kappa: float
) -> tuple[CsrGraph, Floats, Integers]:
    """A graph, its z and its labels. A smaller graph keeps the degrees."""
    drawn, generator = min(nodes, MOST_NODES), _generator("draw")
    labels = _spread_over(sizes, drawn)
    theta = None if exponent is None else theta_at(1 - generator.random(drawn), exponent)
    blocks = blocks_for(np.minimum(densities * nodes / drawn, 1), exponent)
    centres = centres_of(labels, len(sizes)).reshape(drawn, -1)
    # The classes' columns sum to 0, so this much signal gives `linear` the accuracy that κ stands for.
    signal = kappa * (1 if len(sizes) == 2 else (1 - 1 / len(sizes)) ** 0.5)
    z = signal * centres + generator.standard_normal(centres.shape)
    return thinning.draw_csr(labels, blocks, theta, seeds.key(0, 0, "twin's edges")), z, labels


def _spread_over(sizes: Integers, nodes: int) -> Integers:
    labels: Integers = np.cumsum(sizes).searchsorted((np.arange(nodes) + 0.5) * sizes.sum() / nodes)
    return labels


def _degree_exponent(spread: float, densities: Floats, sizes: Integers, nodes: int) -> float | None:
    """The one whose degrees spread as much. `densities` holds each class's chance of an edge to any node."""
    labels, generator = _spread_over(sizes, MOST_NODES), _generator("degrees")
    quantiles = generator.permutation(MOST_NODES) / MOST_NODES + 0.5 / MOST_NODES

    def simulated(exponent: float | None) -> float:
        chances = densities[labels] * (1 if exponent is None else theta_at(quantiles, exponent))
        return _degree_spread(_generator("chance").binomial(nodes - 1, np.minimum(chances, 1)), labels)

    if spread <= max(_EVEN * simulated(None), simulated(_EXPONENTS[1])):
        return None
    # Below 3, the spread peaks and then falls, since the typical degree does.
    grid = 2 + np.geomspace(_EXPONENTS[1] - 2, _EXPONENTS[0] - 2, 40)
    spreads = np.maximum.accumulate([simulated(it) for it in grid])
    return float(f"{np.interp(spread, spreads[: spreads.argmax() + 1], grid[: spreads.argmax() + 1]):.3g}")


def _degree_spread(degrees: Integers, labels: Integers) -> float:
    """Logarithms, because a power law's variance may be infinite."""
    logs = np.log1p(degrees)
    return float(np.std(logs - (np.bincount(labels, logs) / np.bincount(labels).clip(1))[labels]))


def _traits(graph: CsrGraph, features: Any, labels: Integers, scaling: Scaling) -> Traits:
    degrees, known, adjacency = np.diff(graph.indptr), np.flatnonzero(labels >= 0), graph.adjacency()
    rows = np.sort(_generator("nodes").permutation(known)[:MOST_NODES])
    own = features[rows]
    alone = together = 1 / (labels.max() + 1)
    if features.shape[1]:
        around = (
            scipy.sparse.diags_array(np.float32(1) / degrees[rows].clip(1).astype("f"))
            @ adjacency[rows]
            @ features
        )
        both = (
            scipy.sparse.hstack([own, around], "csr")
            if scipy.sparse.issparse(own)
            else np.hstack([own, around])
        )
        alone, together = (
            held_out_accuracy(scaled(it, scaling), labels[rows], _generator("folds")) for it in (own, both)
        )
    return {
        "mean_degree": float(degrees.mean()),
        "degree_spread": _degree_spread(degrees[known], labels[known]),
        "adjusted_homophily": measure_homophily(graph, labels).adjusted_homophily,
        "clustering": _clustering(graph),
        "linear_accuracy": float(alone),
        "neighbours_gain": float(together - alone),
    }


def _clustering(graph: CsrGraph) -> float:
    """From a sample of nodes that have two neighbours, and one pair of them for each."""
    degrees, generator = np.diff(graph.indptr), _generator("triangles")
    if degrees.max() < 2:
        return 0.0
    centres = generator.choice(np.flatnonzero(degrees > 1), MOST_NODES)
    first = generator.integers(degrees[centres])
    second = (first + generator.integers(1, degrees[centres])) % degrees[centres]
    ends = (graph.indices[graph.indptr[centres] + it] for it in (first, second))
    return float(graph.adjacency()[next(ends), next(ends)].mean())
