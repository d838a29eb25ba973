import csv

import numpy as np
import pytest

import gatcore
from gatcore.datasets import load_named
from gatcore.datasets.dataset import Dataset
from gatcore.graphs import CsrGraph


def unlinked(features, labels, split, class_names=("cat", "dog", "eel")):
    nodes = len(labels)
    return Dataset(
        node_ids=np.array([f"n{index}" for index in range(nodes)]),
        graph=CsrGraph(np.zeros(nodes + 1, np.int64), np.zeros(0, np.int32)),
        directed=False,
        features=np.array(features, np.float32),
        labels=np.array(labels, np.int32),
        class_names=list(class_names),
        splits=np.array([split], np.int8),
    )


def run_on(dataset, models, **data):
    spec = {"data": {"source": "dataset", "name": "mine", **data}, "models": models, "trials": 1}
    return gatcore.run(spec, datasets={"mine": dataset}).results


def test_citeseer_gives_the_authors_accuracies(shared_data, shared_reference):
    with (shared_reference / "citeseer-class0.csv").open() as file:
        published = [[float(value) for value in line[1:]] for line in list(csv.reader(file))[1:]]
    citeseer = load_named("citeseer", mirror=shared_data)
    results = gatcore.run(gatcore.preset("citeseer-shift"), datasets={"citeseer": citeseer}).results
    ours = np.reshape([row["metrics"]["node_accuracy"]["mean"] for row in results], (30, 4))
    np.testing.assert_allclose(ours[:, :3], published, atol=0.002)
    assert "diagnostic" in results[0]["notes"][0]


@pytest.mark.parametrize("positive", ["dog", 1])
def test_without_a_shift_only_training_labels_place_the_boundary(positive):
    # Training puts the boundary at x = 11. The test nodes' labels would move it far away.
    features = [[10, 5], [12, 5], [11.5, 0], [10.5, 9], [500, 0], [-500, 0], [3, 3]]
    dataset = unlinked(features, labels=[0, 1, 1, 2, 0, 2, -1], split=[0, 0, 2, 2, 2, 2, -1])
    (row,) = run_on(dataset, ["linear"], one_vs_all=positive)
    assert row["metrics"]["node_accuracy"]["mean"] == 3 / 4
    assert row["theory"] == {}
    assert not any("diagnostic" in note for note in row["notes"])


@pytest.mark.parametrize(("features", "positive"), [([[], []], "cat"), ([[1], [2]], None)])
def test_gcn_runs_without_features_or_groups(features, positive):
    (row,) = run_on(unlinked(features, [0, 1], [0, 2]), ["gcn"], one_vs_all=positive)
    assert row["metrics"]["node_accuracy"] is None
    assert row["metrics"]["gamma_self_mean"]["mean"] == 1


def test_a_group_with_no_training_node_stops_only_the_models_that_need_one():
    dataset = unlinked([[1], [2], [3]], [0, 1, 1], [0, 2, 2], ["cat", "dog"])
    assert run_on(dataset, ["gcn"])[0]["metrics"]["node_accuracy"] is None
    with pytest.raises(gatcore.SpecError, match="needs training nodes of two or more classes"):
        run_on(dataset, ["linear"])
