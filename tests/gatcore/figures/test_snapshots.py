"""Figures of single points: histograms, matrices and learning curves."""

from copy import deepcopy

import numpy as np
import pytest

from tests.support.figures import run, words

CORA = {"source": "dataset", "name": "cora"}
MEAN_GCN = {"type": "gcn", "normalization": "mean"}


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
        assert panel.images[0].get_array()[pair["target"], pair["source"]] == pytest.approx(
            pair["relative_mean"]
        )


@pytest.mark.parametrize(
    ("spec", "classes"),
    [
        ({"data": CORA | {"one_vs_all": 6}, "models": ["gcn"]}, 2),
        ({"kind": "train", "data": CORA, "models": [MEAN_GCN], "training": {"epochs": 1}}, 7),
    ],
    ids=["fixed", "trained"],
)
@pytest.mark.usefixtures("shared_data")
def test_uniform_attention_on_cora_is_flat_and_pale(spec, classes, drawn):
    image = drawn("classes-gcn", run(**spec, trials=2)).axes[0].images[0]
    assert image.get_array().shape == (classes, classes)
    np.testing.assert_allclose(image.get_array().compressed(), 1, rtol=1e-6)
    assert (image.norm.vmin, image.norm.vcenter, image.norm.vmax) == (0.5, 1, 1.5)


def test_rows_of_the_first_release_are_drawn_as_gamma_with_a_caveat(fixed, drawn):
    old = deepcopy(fixed.attention)
    for pair in (pair for row in old for pair in row["by_class"]):
        del pair["relative_mean"]
    figure = drawn("classes-gat", fixed._replace(attention=old))
    for pair in old[-1]["by_class"]:
        shown = figure.axes[-1].images[0].get_array()[pair["target"], pair["source"]]
        assert shown == pytest.approx(pair["mean"])
    assert "differ in degree" in words(figure)
    assert "differ in degree" not in words(drawn("classes-gat", fixed))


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
