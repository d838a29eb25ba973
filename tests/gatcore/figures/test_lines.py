"""What the figures of a sweep show."""

import math

import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy.stats import norm

from gatcore.ansatz.models import MODELS as FIXED_MODELS
from gatcore.experiments.plan import make_plan
from gatcore.figures.grid import Grid
from gatcore.figures.palette import BY_TYPE
from gatcore.training.models import MODELS as TRAINED_MODELS
from tests.support.figures import CSBM, legend, made_up, run, words

DISTANCES = np.geomspace(0.01, 5, 9)


@pytest.fixture(scope="module")
def job():
    return run(
        data={"n": 60, "p": 0.6, "q": 0.2},
        models=["linear", "gcn", "mlp_gat"],
        sweep={"data.distance": {"start": 5, "stop": 0.01, "steps": 9, "scale": "log"}},
        baseline="linear",
    )


def line_like(panel, handle):
    """The panel's line in the colour and dashes of a legend's entry."""
    look = handle.get_color(), handle.get_linestyle()
    return next(line for line in panel.lines if (line.get_color(), line.get_linestyle()) == look)


def statistics(job, model):
    return [row["metrics"]["node_accuracy"] for row in reversed(job.results) if row["model"] == model]


def test_accuracy_shows_means_intervals_theory_and_the_regime_boundary(job, drawn):
    figure = drawn("node-accuracy", job)
    (panel,), keys = figure.axes, legend(figure)
    assert panel.get_xscale() == "log"

    x, y = line_like(panel, keys["linear"]).get_data()
    assert x == pytest.approx(DISTANCES)
    assert list(y) == [it["mean"] for it in statistics(job, "linear")]
    band = panel.collections[0].get_paths()[0].vertices
    assert sorted(set(band[band[:, 0] == x[0], 1])) == statistics(job, "linear")[0]["ci95"]

    theory = line_like(panel, keys["linear: Corollary 16, exact"])
    assert theory.get_linestyle() == "--"
    assert theory.get_ydata() == pytest.approx(norm.cdf(DISTANCES / 0.2))

    boundary = line_like(panel, keys["Regime boundary, κ = √(2 log n)"])
    assert boundary.get_xdata()[0] == pytest.approx(0.2 * math.sqrt(2 * math.log(60)))


def test_differences_are_paired_with_the_baseline(job, drawn):
    figure = drawn("difference", job)
    expected = [
        a["mean"] - b["mean"] for a, b in zip(*map(statistics, [job] * 2, ["gcn", "linear"]), strict=True)
    ]
    assert line_like(figure.axes[0], legend(figure)["gcn"]).get_ydata() == pytest.approx(expected)
    assert "linear" not in legend(figure)


def test_partial_rows_keep_the_whole_axis_and_say_so(job, drawn):
    figure = drawn("node-accuracy", job._replace(results=job.results[:6]))
    assert figure.axes[0].get_xlim() == pytest.approx(drawn("node-accuracy", job).axes[0].get_xlim())
    assert "partial: 6 of 27 trials" in words(figure)


def test_gamma_parts_from_the_uniform_value_in_the_easy_regime(job, drawn):
    figure = drawn("gamma-mlp_gat", job)
    intra, inter, uniform = (
        line_like(figure.axes[0], legend(figure)[label]).get_ydata()
        for label in ("Intra-class", "Inter-class", "Mean 1/|Nᵢ|")
    )
    assert uniform == pytest.approx(1 / (1 + 29 * 0.6 + 30 * 0.2), rel=0.03)
    assert [intra[0], inter[0]] == pytest.approx([uniform[0]] * 2, rel=0.03)
    assert inter[-1] < 0.01 * uniform[-1] < uniform[-1] < intra[-1]


def test_a_type_keeps_its_colour_and_its_variants_differ(drawn):
    models = [*({"type": "gat", "name": f"gat-{index}"} for index in range(31)), "gcn"]
    sweep = {"data.q": [0.1, 0.2]}
    keys = legend(
        drawn(
            "node-accuracy", made_up(lambda *_: {"metrics": {"node_accuracy": 1}}, models=models, sweep=sweep)
        )
    )
    assert to_hex(keys["gcn"].get_color()) == BY_TYPE["gcn"].colour
    assert to_hex(keys["gat-0"].get_color()) == BY_TYPE["gat"].colour
    models = [line for name, line in keys.items() if name[0] == "g" and ":" not in name]
    assert len({(line.get_color(), line.get_marker()) for line in models}) == 32


def test_every_built_in_model_has_a_look():
    assert {*FIXED_MODELS, *TRAINED_MODELS} - set(BY_TYPE) == {"custom", "layer"}


def test_censored_draws_are_shown_and_not_dropped(drawn):
    def record(at, model, trial):
        censored = trial < {100: 0, 200: 3, 400: 6}[at["data.n"]]
        return {"metrics": {"kappa_star": None if censored else 1.0 + trial}, "censored": censored}

    data, sweep = {"p": 0.5, "q": 0.3}, {"data.n": [100, 200, 400]}
    figure = drawn(
        "kappa-star", made_up(record, kind="threshold", data=data, models=["gcn"], sweep=sweep, trials=9)
    )
    medians, shares = figure.axes
    top = medians.get_ylim()[1]
    assert list(medians.lines[0].get_ydata()) == [5, 8, math.inf]
    assert medians.collections[0].get_segments()[1][:, 1] == pytest.approx([5, top])
    (arrow,) = (line for line in medians.lines if line.get_marker() == "^")
    assert arrow.get_xydata().tolist() == [[400, top]]
    assert shares.lines[0].get_ydata() == pytest.approx([0, 3 / 9, 6 / 9])


def test_many_settings_of_other_axes_are_thinned_and_the_figure_says_so(drawn):
    sweep = {
        "data.q": {"start": 0, "stop": 1, "steps": 10},
        "data.n": [10, 20, 30],
        "data.p": [0.1, 0.2, 0.3],
    }
    job = made_up(lambda *_: {"metrics": {"node_accuracy": 1}}, models=["gcn"], sweep=sweep, trials=1)
    figure = drawn("node-accuracy", job)
    assert [figure.axes[at].get_title() for at in (0, -1)] == ["n = 10, p = 0.1", "n = 30, p = 0.3"]
    assert "Shows 6 of 9 settings" in words(figure)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([1, 2, 3, 4, 5], "linear"),
        ([0, 0.1, 0.2, 0.5], "linear"),
        ([1000, 10, 100], "log"),
        ([0, 1, 100, 10_000], "ordinal"),
        (["n", 1], "ordinal"),
    ],
)
def test_a_list_gets_the_scale_that_spreads_it(values, scale):
    plan, _ = make_plan({"data": CSBM, "models": ["mlp_gat"], "sweep": {"models.mlp_gat.R": values}})
    assert Grid(plan).dimensions[0].scale == scale


def test_annotations_ticks_and_titles_have_the_digits_that_tell_values_apart(drawn):
    def record(*_):
        return {"metrics": {"node_accuracy": 0.9999775}}

    (panel,) = drawn("node-accuracy", made_up(record, models=["gcn"])).axes
    assert [text.get_text() for text in panel.texts] == ["0.99998"]

    sweep = {"data.p": [0.9999, 0.99995, 1.0], "data.q": [0.10001, 0.10002]}
    panels = drawn("node-accuracy", made_up(record, models=["gcn"], sweep=sweep)).axes
    assert [label.get_text() for label in panels[0].get_xticklabels()] == ["0.9999", "0.99995", "1"]
    assert [panel.get_title() for panel in panels] == ["q = 0.10001", "q = 0.10002"]
