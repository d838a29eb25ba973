"""Homophily, adjusted homophily and label informativeness."""

import numpy as np
import pytest

from gatcore.datasets import load_named
from gatcore.graphs import CsrGraph
from gatcore.graphs.homophily import measure_homophily, own_class_shares


def graph(*rows):
    """Each node's sources."""
    sources = np.array([source for row in rows for source in row], np.int32)
    return CsrGraph(np.cumsum([0, *map(len, rows)]), sources)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cora", (0.7711, 0.5904)), ("minesweeper", (0.0094, 0.0001)), ("tolokers", (0.0926, 0.0066))],
)
def test_public_graphs_have_the_published_values(shared_data, name, expected):
    dataset = load_named(name)
    assert measure_homophily(dataset.graph, dataset.labels)[1:] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("rows", "labels", "expected"),
    [
        ([[1], [0], [3], [2]], [0, 0, 1, 1], (1, 1, 1)),
        ([[1], [0], [3], [2]], [0, 1, 0, 1], (0, -1, 1)),
        ([[1], [], [3], []], [0, 1, 0, 1], (0, -1, 1)),
        ([[1, 2], [0], [0]], [0, 0, -1], (1, None, None)),
        ([[1], [0]], [0, -1], (None, None, None)),
        ([[], []], [0, 1], (None, None, None)),
        ([[1], [0]], [-1, -1], (None, None, None)),
    ],
    ids=["pure", "bipartite", "directed", "one class", "one label", "no edges", "no labels"],
)
def test_small_graphs(rows, labels, expected):
    assert measure_homophily(graph(*rows), np.array(labels)) == pytest.approx(expected)


def test_a_share_counts_only_labelled_neighbours_even_at_a_hub():
    labels = np.array([0, *[0] * 300, *[1] * 100, -1])
    shares = own_class_shares(graph(range(1, 402), [401], *[[]] * 400), labels)
    assert shares[0] == 0.75
    assert np.isnan(shares[1:]).all()
