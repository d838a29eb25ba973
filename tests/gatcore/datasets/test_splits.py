import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gatcore.datasets.splits import stratified_split
from tests.support.datasets import npz


@given(st.lists(st.integers(-1, 4), min_size=1, max_size=60))
def test_every_labelled_node_is_in_one_set_and_every_class_is_trained_on(labels):
    labels = np.array(labels)
    split = stratified_split(labels, np.random.default_rng(0))
    assert np.array_equal(np.sum(split, axis=0), labels >= 0)
    for label in set(labels) - {-1}:
        train, val, test = (mask[labels == label].any() for mask in split)
        size = np.count_nonzero(labels == label)
        assert (train, test, val) == (True, size > 1, size > 2)


def test_each_trial_draws_its_own_seeded_stratified_split(imports):
    labels = np.repeat([0, 1], [100, 20])
    dataset, _ = imports(file=npz(edge_index=[[0], [1]], y=labels))
    split = dataset.split(seed=3, trial=0)
    assert [np.bincount(labels[mask]).tolist() for mask in split] == [[60, 12], [20, 4], [20, 4]]
    assert np.array_equal(split, dataset.split(3, 0))
    assert not np.array_equal(split, dataset.split(3, 1))
    assert not np.array_equal(split, dataset.split(4, 0))
