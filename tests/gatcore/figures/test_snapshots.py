"""Figures of single points: histograms, matrices and learning curves."""

import numpy as np
import pytest

from tests.support.figures import run, words


@pytest.fixture(scope="module")
def fixed():
    return run(models=["gcn", "gat"], sweep={"data.kappa": [1, 2, 3, 4, 5]})


@pytest.fixture(scope="module")
def trained():
    data = {"source": "dictionary_lookup", "k": 4}
    models = [{"type": layer, "width": 8} for layer in ("gat", "gatv2")]
    return run(kind="train", data=data, models=models, training={"epochs": 2}, trials=1)


def test_uniform_attention_fills_only_the_bin_at_one(fixed, drawn):
    panels = drawn("histogram-gcn", fixed).axes
    assert [panel.get_title() for panel in panels] == ["κ = 1", "κ = 3", "κ = 5"]
    shares, edges, _ = panels[0].patches[0].get_data()
    (full,) = np.flatnonzero(shares)
    assert shares[full] == 1
    assert edges[full] < 1 < edges[full + 1]


def test_the_nearest_finished_points_stand_in_while_a_job_runs(fixed, drawn):
    early = [row for row in fixed.attention if row["point"]["data.kappa"] <= 2]
    panels = drawn("histogram-gcn", fixed._replace(attention=early)).axes
    assert [panel.get_title() for panel in panels] == ["κ = 1", "κ = 2"]


def test_the_class_matrix_has_targets_as_rows(fixed, drawn):
    panel = drawn("classes-gat", fixed).axes[-1]
    assert (panel.get_title(), panel.get_ylabel()) == ("Head 1 · κ = 5", "Target class")
    pairs = fixed.attention[-1]["by_class"]
    assert len(pairs) == 4
    for pair in pairs:
        assert panel.images[0].get_array()[pair["target"], pair["source"]] == pytest.approx(pair["mean"])


def test_lookup_matrices_stand_side_by_side(trained, drawn):
    gat, gatv2, _ = drawn("lookup", trained).axes
    assert gat.get_position().y0 == pytest.approx(gatv2.get_position().y0)
    for panel, row in zip((gat, gatv2), trained.attention, strict=True):
        assert panel.get_title() == row["model"]
        assert panel.images[0].get_array().tolist() == row["matrix"]


def test_learning_curves_are_the_first_trials(trained, drawn):
    figure = drawn("learning-curves", trained)
    (panel,) = (panel for panel in figure.axes if panel.get_ylabel() == "Validation loss")
    assert [list(line.get_ydata()) for line in panel.lines] == [
        it["curves"]["val_loss"] for it in trained.results
    ]
    assert "The first trial" in words(figure)
