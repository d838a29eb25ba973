from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from benchmarks.known_answers import World
from gatcore.datasets import load_named
from gatcore.graphs import CsrGraph
from gatcore.graphs.false_edges import add_random_edges
from gatcore.sources.dataset import DatasetSource, scaled_features
from gatcore.sources.dictionary_lookup import draw_permutations
from gatcore.training.batches import edge_index
from tests.support.training import sample_of


def pairs(graph):
    return set(map(tuple, edge_index(graph).T.tolist()))


def homophily(drawn):
    sources, targets = edge_index(drawn.stored_graph).numpy()
    return (drawn.labels[sources] == drawn.labels[targets]).mean()


def test_unequal_classes_have_their_sizes_and_equally_distant_means():
    data = {"n": 3000, "p": 0.008, "q": 0.002, "distance": 1, "classes": 3, "proportions": [3, 2, 1], "d": 5}
    drawn = sample_of(data)
    assert np.bincount(drawn.labels).tolist() == [1500, 1000, 500]
    assert np.bincount(drawn.labels[drawn.split.train]).tolist() == [900, 600, 300]
    centres = np.array([drawn.features[drawn.labels == label].mean(axis=0) for label in range(3)])
    assert [np.linalg.norm(a - b) for a, b in combinations(centres, 2)] == pytest.approx([1] * 3, abs=0.02)
    assert np.cov((drawn.features - centres[drawn.labels]).T) == pytest.approx(0.01 * np.eye(5), abs=1e-3)
    within = 14 / 36 * 0.008
    assert homophily(drawn) == pytest.approx(within / (within + 22 / 36 * 0.002), abs=0.02)


@pytest.mark.parametrize(("phi", "expected"), [(0, 0.50), (0.5, 0.83), (1, 0.96), (-1, 0.04)])
def test_phi_sets_the_homophily(phi, expected):
    drawn = sample_of({"source": "contextual", "n": 5000, "features": 20, "phi": phi})
    assert homophily(drawn) == pytest.approx(expected, abs=0.015)
    assert len(drawn.stored_graph.indices) / 5000 == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize("k", [3, 4, 5, 20])
def test_a_fifth_of_the_permutations_is_held_out(k):
    train, val, test = (set(map(tuple, part.tolist())) for part in draw_permutations(k, 0, 0))
    everything = train | val | test
    assert len(everything) == len(train) + len(val) + len(test)
    assert len(val) == len(test) == -(-len(everything) // 10)
    assert all(sorted(permutation) == list(range(k)) for permutation in everything)


def test_a_query_can_learn_its_value_only_from_its_key():
    drawn = sample_of({"source": "dictionary_lookup", "k": 5})
    attribute, value = drawn.features[:, :5].argmax(axis=1), drawn.features[:, 5:].argmax(axis=1)
    keys, queries = edge_index(drawn.stored_graph).numpy()
    matches = attribute[keys] == attribute[queries]
    assert queries[matches].tolist() == np.flatnonzero(drawn.labels >= 0).tolist()
    assert (drawn.labels[queries[matches]] == value[keys[matches]]).all()
    assert (value[queries] == 5).all()
    assert len(keys) == 5 * matches.sum()


@pytest.mark.parametrize("directed", [False, True])
def test_noise_adds_distinct_non_edges_uniformly(directed):
    path = sparse.csr_array(np.eye(5, k=1) + (0 if directed else np.eye(5, k=-1)))
    graph, added = CsrGraph(path.indptr, path.indices), Counter()
    for trial in range(600):
        noisy = add_random_edges(graph, 0.5, directed, 0, trial)
        assert pairs(graph) < pairs(noisy)
        assert len(pairs(noisy)) == len(noisy.indices) == 1.5 * len(graph.indices)
        assert directed or pairs(noisy) == {pair[::-1] for pair in pairs(noisy)}
        added.update(pairs(noisy) - pairs(graph))
    assert added.keys() == {(i, j) for i in range(5) for j in range(5) if i != j} - pairs(graph)
    expected = added.total() / len(added)
    assert all(abs(count - expected) < 4 * expected**0.5 for count in added.values())


def test_words_get_unit_rows_and_stay_sparse(shared_data):
    features = scaled_features(load_named("citeseer"))
    assert sparse.issparse(features)
    assert set(features.sum(axis=1).astype(float).round(5)) == {0, 1}


def test_a_few_columns_are_standardised(shared_data):
    features = scaled_features(load_named("minesweeper"))
    assert features.mean(axis=0, dtype=float) == pytest.approx(0, abs=1e-5)
    assert features.std(axis=0, dtype=float) == pytest.approx(1, abs=1e-5)


def test_per_column_scaling_keeps_a_measurement_from_drowning_the_categories():
    categories, incomes = np.tile(np.eye(150) * 3, (2, 1)), np.linspace(2e4, 9e4, 300)[:, None]
    features = sparse.csr_array(np.hstack([categories, incomes, 0 * incomes]), dtype=np.float32)
    scaled = scaled_features(replace(World("unrelated", 300).draw(0), features=features), "per_column")
    expected = np.hstack([categories / 3, (incomes - incomes.mean()) / incomes.std(), 0 * incomes])
    np.testing.assert_allclose(scaled.toarray(), expected, atol=1e-6)
    assert (scaled.dtype, scaled.nnz) == (np.float32, 600)


@pytest.mark.parametrize(
    ("splits", "parts", "is_given"),
    [
        ("given", [0, 2], True),
        ("auto", [0, 2], False),
        ("auto", [0, 1, 2], True),
        ("drawn", [0, 1, 2], False),
    ],
)
def test_a_datasets_own_split_can_be_set_aside(splits, parts, is_given):
    dataset = replace(World("unrelated", 60).draw(0), splits=np.resize(np.int8(parts), (1, 60)))
    source = DatasetSource(source="dataset", name="graph", splits=splits)
    first, second = (source.draw(0, trial, lambda name: dataset) for trial in range(2))
    assert np.array_equal(first.split.test, dataset.splits[0] == 2) == is_given
    assert np.array_equal(first.split.test, second.split.test) == is_given == first.split_is_reused
    assert source.size(dataset.facts).distinct_samples == (1 if splits == "given" else None)
