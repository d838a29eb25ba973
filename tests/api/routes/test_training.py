"""A `train` job over HTTP, from submission to its downloads."""

import csv
import io
from collections import Counter

import pytest
import torch

from gatcore.nn import load_network
from gatcore.training.batches import edge_index
from tests.support.service import problem
from tests.support.training import CSBM, sample_of, spec


def test_a_trained_model_can_be_taken_home_and_a_diverged_one_is_counted(service):
    model = {"type": "gatv2", "depth": 2, "heads": 2, "attention_dropout": 0.6}
    fields = {
        "sweep": {"training.lr": [0.02, 1e30]},
        "training": {"epochs": 20},
        "keep": ["edges", "weights"],
    }
    job = service.run(spec(models=[model], **fields))
    steady, wild = job["results"]["rows"]
    assert (steady["diverged"], wild["diverged"]) == (0, 1)

    weights = service.http.get(f"/jobs/{job['id']}/weights.npz", params={"point": 0}).raise_for_status()
    drawn = sample_of(CSBM)
    predicted = load_network(weights.content)(
        torch.tensor(drawn.features), edge_index(drawn.stored_graph)
    ).argmax(1)
    assert (predicted.numpy() == drawn.labels).mean() == steady["metrics"]["node_accuracy"]["mean"]

    sums = Counter()
    for edge in csv.DictReader(io.StringIO(service.http.get(f"/jobs/{job['id']}/edges.csv").text)):
        sums[edge["layer"], edge["head"], edge["target"]] += float(edge["gamma"])
    assert list(sums.values()) == pytest.approx([1] * 3 * CSBM["n"], abs=1e-6)


def test_a_model_too_large_for_memory_is_refused_with_the_estimate(service):
    response = service.http.post("/experiments", json=spec(models=[{"type": "gat", "width": 10**7}]))
    (error,) = problem(response, 422)["errors"]
    assert error["pointer"] == "/models/0"
    assert "GiB" in error["detail"]
    assert "GATLAB_MAX_TRIAL_BYTES" in error["detail"]
