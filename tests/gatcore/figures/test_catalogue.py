"""Which figures a job has, what they are called, and the files that they become."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest

from gatcore.figures import UnknownFigureError, list_figures, render
from tests.support.figures import AWKWARD_NAMES, CSBM, made_up, run, svg_texts

SHAPES = {
    "no sweep": {"baseline": "linear"},
    "one trial of one point": {"trials": 1, "sweep": {"data.q": [0.3, 0.3]}},
    "words and formulas": {"sweep": {"data.labels": ["balanced", "bernoulli"], "data.p": ["9/n", 0.5]}},
    "three axes": {"sweep": {"models.mlp_gat.R": [0, 1, 100], "data.q": [0, 0.9], "data.n": [20, 30]}},
    "no edges": {"data": CSBM | {"p": 0, "q": 0}},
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


def test_listing_reads_only_the_first_points():
    sweep = {"data.q": {"start": 0, "stop": 1, "steps": 100}}
    job = made_up(lambda *_: {"metrics": {"node_accuracy": 1}}, models=["gcn"], sweep=sweep, trials=1)
    rows = iter(job.results)
    assert list_figures(job.spec, rows, [])
    assert len(list(rows)) > 90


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
