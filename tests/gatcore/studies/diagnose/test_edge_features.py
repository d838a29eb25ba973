"""A diagnosis uses edge features where there are any, and says so."""

from dataclasses import replace

import numpy as np
import pytest

import gatcore
from benchmarks.known_answers import World
from gatcore.experiments.diagnosis import BUDGETS


def marked(nodes, offset):
    """The edges ignore the labels, and only their one feature says which happen to stay within a class."""
    plain = World("unrelated", nodes).draw(0)
    is_intra = plain.labels[plain.graph.targets()] == plain.labels[plain.graph.indices]
    column = offset + is_intra + np.random.default_rng(0).random(len(is_intra))
    return replace(plain, edge_features=np.float32(1000 * column)[:, None])


@pytest.fixture(autouse=True)
def _one_style(monkeypatch):
    monkeypatch.setitem(BUDGETS, "quick", BUDGETS["quick"]._replace(styles=["depth_1"]))


@pytest.mark.long
def test_attention_helps_where_only_the_edge_features_tell_edges_apart(run_briefly):
    report, _ = run_briefly(marked(500, offset=-1), steps=30, trials=3)
    assert report["questions"]["attention"]["verdict"] == "helps"
    assert report["advice"]["spec"]["models"][0]["edge_features"] is True
    assert "edge_features" not in report["families"]["no_attention"]["model"]
    assert "about attention and the edge features together" in report["why"][0]


def test_plain_convolution_gets_weights_and_the_named_models_repeat_their_runs(run_briefly):
    dataset = marked(300, offset=0)
    report, outcome = run_briefly(dataset, steps=15)
    assert "with and without it as a weight" in report["why"][0]
    for family, names in ("no_attention", ["gcn"]), ("static", ["gat", "gat_4_heads"]):
        model = report["families"][family]["model"]
        assert model["edge_features"] is True
        again = gatcore.run(report["advice"]["spec"] | {"models": [model]}, datasets={"graph": dataset})
        curves = [outcome.trials[0]["models"][name]["curves"] for name in names]
        assert again.trials[0]["models"][model["type"]]["curves"] in curves
