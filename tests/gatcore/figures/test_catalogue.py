"""Which figures a job has, what they are called, and the files that they become."""

import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from gatcore.figures import UnknownFigureError, list_figures, render
from gatcore.results.metrics import METRICS
from tests.support.figures import AWKWARD_NAMES, CSBM, made_up, run, svg_texts, threshold_job, words

SHAPES = {
    "no sweep": {"baseline": "linear"},
    "one trial of one point": {"trials": 1, "sweep": {"data.q": [0.3, 0.3]}},
    "words and formulas": {"sweep": {"data.labels": ["balanced", "bernoulli"], "data.p": ["9/n", 0.5]}},
    "three axes": {"sweep": {"models.mlp_gat.R": [0, 1, 100], "data.q": [0, 0.9], "data.n": [20, 30]}},
    "no edges": {"data": CSBM | {"p": 0, "q": 0}},
    "layers": {"sweep": {"models.mlp_gat.layers": [1, 4]}},
    "a sample of one": {"sweep": {"data.q": {"start": 0, "stop": 1}}, "sample": 1, "trials": 1},
    "nothing succeeds": {
        "kind": "threshold",
        "data": {"p": 0.5},
        "threshold": {"kappa_max": 0.01},
        "sweep": {"data.n": [40, 60], "data.q": [0.4, 0.5]},
        "baseline": "linear",
    },
}


@pytest.fixture(scope="module")
def job():
    return run(models=["linear", "mlp_gat"], sweep={"data.q": [0.1, 0.2, 0.3]})


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("shape", SHAPES)
def test_every_listed_figure_draws_without_a_warning(shape):
    job = run(models=["linear", "mlp_gat"], **SHAPES[shape])
    figures = list_figures(*job)
    assert figures
    for figure in figures:
        assert figure["title"] in svg_texts(render(figure["name"], "svg", *job))


def test_the_list_follows_what_the_models_measure(job):
    assert job.figure_names == [
        *("node-accuracy", "edge-accuracy", "perfect", "uniformity"),
        *("gamma-mlp_gat", "heads-mlp_gat", "histogram-mlp_gat", "classes-mlp_gat"),
    ]
    assert run(models=["linear"]).figure_names == ["node-accuracy", "perfect"]


def test_a_job_with_no_rows_has_no_figures(job):
    assert list_figures(job.spec, [], []) == []
    with pytest.raises(UnknownFigureError, match="none yet"):
        render("node-accuracy", "svg", job.spec, [], [])


def test_a_first_point_that_diverged_hides_no_figure():
    job = made_up(
        lambda at, model, trial: {"metrics": {"test_accuracy": 0.7}, "diverged": at["training.lr"] > 1},
        kind="train",
        models=["gcn"],
        sweep={"training.lr": [5, 0.1]},
        trials=2,
    )
    assert any("2 diverged" in text for text in svg_texts(render("test-accuracy", "svg", *job)))


@pytest.mark.parametrize("step", [1, -1])
def test_the_figures_do_not_depend_on_the_direction_of_the_sweep(step, drawn):
    sizes = list(range(20, 140, 10))
    job = threshold_job(lambda at, _: range(9 * (at["data.n"] < 120)), sweep={"data.n": sizes[::step]})
    assert job.figure_names == ["kappa-star", "difference"]
    differences, left_out = drawn("difference", job).axes
    assert differences.get_ylabel() == "Mean difference in threshold κ*\nfor perfect classification"
    assert differences.lines[1].get_ydata() == pytest.approx([math.nan] * 10 + [28 / 15] * 2, nan_ok=True)
    assert list(left_out.lines[0].get_ydata()) == [1] * 10 + [0] * 2


@pytest.mark.parametrize(
    "metric", ["test_roc_auc", "test_balanced_accuracy", "val_accuracy", "perfect_inter"]
)
def test_the_main_metric_leads_every_figure(drawn, metric):
    names = ["train_accuracy", "val_accuracy", "test_accuracy", "test_balanced_accuracy", "test_roc_auc"]
    job = made_up(
        lambda at, model, trial: {"metrics": dict.fromkeys([*names, "perfect_inter"], trial)},
        kind="train",
        models=["mlp", "gcn"],
        sweep={"data.q": [0.1, 0.2], "data.p": [0.5, 0.6]},
        metric=metric,
        baseline="mlp",
        trials=2,
    )
    winner, phase, first, difference = (drawn(name, job) for name in job.figure_names[:4])
    assert METRICS[metric].phrase in words(winner)
    assert phase.axes[-1].get_ylabel() == first.axes[0].get_ylabel() == METRICS[metric].label
    assert difference.axes[0].get_ylabel() == f"Mean difference in {METRICS[metric].phrase}"


def test_a_figure_shows_the_notes_and_coverage_of_the_rows_that_it_draws(drawn):
    job = run(
        models=["linear", "gcn", "gat"], sweep={"data.q": [0.3, 0.4], "data.p": [0.5, 0.6]}, baseline="gat"
    )
    for row in job.results:
        row["notes"] = ["It guesses."] * (row["model"] == "gcn" and row["point"]["data.q"] == 0.4)
        row["metrics"]["node_accuracy"]["covers"] = "the nodes"
        if "difference" in row:
            row["difference"]["metrics"]["node_accuracy"]["covers"] = "the pairs"
    names = ["winner", "phase", "node-accuracy", "difference", "uniformity", "histogram-gcn", "histogram-gat"]
    texts = {name: words(drawn(name, job)) for name in names}
    assert [name for name in names if "Note on gcn at 2 of 4 points: It guesses." in texts[name]] == names[
        :-1
    ]
    assert [name for name in names if "cover the nodes." in texts[name]] == ["winner", "node-accuracy"]
    assert [name for name in names if "cover the pairs." in texts[name]] == ["winner", "difference"]


def test_listing_loads_nothing_heavy(job):
    script = (
        "import sys; from gatcore.figures import list_figures\n"
        f"assert list_figures(*{tuple(job)!r})\n"
        "print(sorted({'matplotlib', 'torch', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-"], input=script, text=True) == "[]\n"


def test_names_stay_plain_text_and_out_of_file_names():
    names = [*AWKWARD_NAMES, "../A", "A", "a", "_hidden", "bell\x07"]
    job = run(
        name=AWKWARD_NAMES[2],
        models=[{"type": "gcn", "name": name} for name in names],
        sweep={"data.q": [0.1, 0.2]},
    )
    assert all(re.fullmatch(r"[a-z0-9_-]+", name) for name in job.figure_names)
    assert len({name for name in job.figure_names if name.startswith("gamma-")}) == len(names)
    svg = render("node-accuracy", "svg", *job)
    assert set(names[:-1]) <= set(svg_texts(svg))
    assert b"<script" not in svg
    assert "Attention within and across classes: $\\frac{$" in svg_texts(render("gamma-3-frac", "svg", *job))


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_threads_and_streamed_rows_give_the_same_bytes(job, format, start):
    def draw(_):
        return render("gamma-mlp_gat", format, job.spec, iter(job.results), iter(job.attention))

    with ThreadPoolExecutor(3) as pool:
        (file,) = set(pool.map(draw, range(3)))
    assert file.startswith(start)


def test_the_callers_matplotlib_settings_neither_count_nor_change(job):
    usual = render("node-accuracy", "svg", *job)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = matplotlib.rcParams.copy()
        assert render("node-accuracy", "svg", *job) == usual
        assert dict.__eq__(matplotlib.rcParams, before)
