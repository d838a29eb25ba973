"""Tables and figures that go into a paper as they are."""

import io
import re
import subprocess
import warnings

import numpy as np
import pytest
from matplotlib.image import imread

import gatcore
from gatcore.errors import SpecError
from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.plan import make_plan
from gatcore.figures import View, list_figures, render, table
from gatcore.figures.fonts import fallback_fonts
from tests.support.figures import AWKWARD_NAMES, CSBM, Job, legend, run, svg_texts, threshold_job
from tests.support.fixtures import needed

NAMES = ["a_b & 100%", "[x] ~^#|\\ \n*y*", "Γ-κ é--<>", *AWKWARD_NAMES]


def tabulated(scores, format="md", view=View(), **spec):  # noqa: B008
    """`scores` has each model's accuracy in each trial. They are the same at every point."""
    models, trials = [{"type": "gcn", "name": name} for name in scores], len(next(iter(scores.values())))
    plan, _ = make_plan({"data": CSBM, "models": models, "trials": trials, **spec})
    records = [
        [
            {
                "point": point,
                "trial": at,
                "models": {
                    name: {"heads": [], "metrics": {"node_accuracy": it[at]}} for name, it in scores.items()
                },
            }
            for at in range(trials)
        ]
        for point in range(plan.size)
    ]
    rows = [row for point, some in enumerate(records) for row in final_rows(plan, point, some).results]
    return table(format, plan, rows, [it for some in records for it in some], view=view)


def bold(markdown):
    return re.findall(r"^\| (\w+) \| \*\*", markdown, re.MULTILINE)


LUCK = np.array([0.6, 0.9, 0.7, 0.8, 0.65, 0.85])
WOBBLE = np.array([1, -1, 1, -1, 1, -1]) / 1000


@pytest.mark.parametrize("baseline", [None, "best", "poor"])
def test_the_best_and_its_ties_are_bold_by_paired_trials_whatever_the_baseline(baseline):
    scores = {"poor": LUCK - 0.3, "best": LUCK, "tied": LUCK - 0.0002 + WOBBLE, "close": LUCK - 0.01 + WOBBLE}
    text = tabulated({name: it.tolist() for name, it in scores.items()}, baseline=baseline)
    assert bold(text) == ["best", "tied"]
    assert f"| close | 0.740 ± {scores['close'].std(ddof=1):.3f} |" in text


def test_no_model_is_bold_while_a_better_one_is_not_and_only_those_shown_compete():
    scores = {
        "best": LUCK,
        "steady": LUCK - 0.01 + WOBBLE,
        "erratic": LUCK - 0.02 + 90 * WOBBLE,
        "poor": LUCK / 2,
    }
    scores = {name: it.tolist() for name, it in scores.items()}
    assert bold(tabulated(scores)) == ["best", "steady", "erratic"]
    assert bold(tabulated(scores, view=View.of(models=["poor", "steady"]))) == ["steady"]


def test_one_trial_names_no_winner_and_rounding_makes_nothing_perfect():
    text = tabulated({"a": [0.99996], "b": [0.5]})
    assert "| a | 0.99996 |" in text
    assert "**" not in text
    assert "Nothing is bold" in text


def test_a_threshold_table_gives_medians_and_names_its_criterion():
    job = threshold_job(lambda _, model: range(9 * (model == "linear")), threshold={"criterion": 0.9})
    text = table("md", job.spec, job.results, [])
    assert re.search(r"\| linear \| ∞ .*\n\| gcn \| \*\*1\.400 \[1\.100, 1\.700\]\*\* \|", text)
    assert "for accuracy ≥ 0.9: median" in text


def test_awkward_names_stay_text_in_markdown():
    lines = tabulated(dict.fromkeys(NAMES, (0.5, 0.6))).splitlines()[2 : 2 + len(NAMES)]
    cells = [re.split(r"(?<!\\)\|", line)[1].strip() for line in lines]
    assert [re.sub(r"\\(.)", r"\1", it) for it in cells] == [it.replace("\n", " ") for it in NAMES]
    assert not any(re.search(r"(?<!\\)[<*$_]", it) for it in cells)


def test_a_wide_table_with_awkward_names_compiles_with_latex(tmp_path):
    sweep = {"data.kappa": [1e-5, 0.5, 1, 2], "data.q": ["p / 2", 0.1]}
    (tmp_path / "table.tex").write_text(tabulated(dict.fromkeys(NAMES, (0.5, 0.6)), "tex", sweep=sweep))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\noindent\input{table}\end{document}"
    )
    command = [
        needed("pdflatex"),
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "paper.tex",
    ]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert compiled.returncode == 0, compiled.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    assert r"a\_b \& 100\% & \textbf{0.550 $\pm$ 0.071}" in (tmp_path / "table.tex").read_text()


@pytest.fixture(scope="module")
def job():
    models = ["linear", {"type": "gcn", "name": "图卷积のグラフ"}, "mlp_gat"]
    return run(name="A title", models=models, baseline="mlp_gat", sweep={"data.kappa": [0.5, 1, 2]})


@pytest.mark.parametrize(("width", "inches"), [("column", 3.25), ("page", 6.75), (4, 4)])
def test_a_figure_for_a_paper_has_its_width_no_caption_and_nothing_cut_off(drawn, job, width, inches):
    figure = drawn("edge-accuracy", job, view=View.of(width))
    assert not figure.texts
    assert figure.get_figwidth() == inches
    left, bottom, right, top = figure.get_tightbbox().extents
    assert min(left, bottom, inches - right, figure.get_figheight() - top) > -0.01


def test_its_fonts_are_embedded_and_it_still_admits_to_missing_trials(drawn, job):
    view = View.of("column", ["linear"])
    pdf = render("node-accuracy", "pdf", *job, view=view)
    assert b"/MediaBox [ 0 0 234 " in pdf
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert svg_texts(render("node-accuracy", "svg", *job, view=view)) == []
    partial = drawn("node-accuracy", Job(job.spec, job.results[:3], []), view=view)
    assert partial.get_suptitle() == "partial: 3 of 9 trials"


def test_models_and_the_metric_are_chosen_and_each_theory_line_names_its_model(drawn, job):
    whole, view = legend(drawn("node-accuracy", job)), View.of(models=["mlp_gat", "linear"], metric="perfect")
    assert [it for it in whole if ": " in it] == [
        "linear: Corollary 16, exact",
        "图卷积のグラフ: Normal approximation",
    ]
    assert list_figures(*job, view=view)[0]["name"] == "perfect"
    chosen = legend(drawn("perfect", job, view=view))
    assert list(chosen)[:2] == ["mlp_gat", "linear"]
    assert chosen["linear"].get_color() == whole["linear"].get_color()
    assert not any("图" in it for it in chosen)


def test_a_gain_is_over_the_same_rivals_when_they_are_not_shown(drawn, job):
    whole, alone = (drawn("gain", job, view=View.of(models=it)).axes[0] for it in ([], ["mlp_gat"]))
    assert list(alone.lines[1].get_ydata()) == list(whole.lines[1].get_ydata())


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"models": ["lineal"]}, "did you mean 'linear'"),
        ({"metric": "kappa_star"}, "metric"),
        ({"width": "nan"}, "inches"),
    ],
)
def test_a_wrong_choice_is_named(job, choice, words):
    with pytest.raises(SpecError, match=words):
        render("node-accuracy", "svg", *job, view=View.of(**choice))


def test_chinese_and_japanese_names_are_drawn_with_an_installed_font(job):
    needed("a Chinese or Japanese font", fallback_fonts())
    with warnings.catch_warnings(action="error"):
        assert (
            imread(io.BytesIO(render("node-accuracy", "png", *job, view=View.of("column")))).shape[1] == 975
        )


def test_every_kind_of_figure_fits_a_column(drawn):
    spec = {
        "data": CSBM,
        "sweep": {"data.kappa": [1, 2], "data.q": [0.1, 0.2]},
        "trials": 2,
        "baseline": "gcn",
    }
    outcome = gatcore.run(spec | {"models": ["linear", {"type": "gcn", "layers": 2}]})
    job = Job(outcome.spec, outcome.results, outcome.attention)
    for name in ("layers", "winner", "phase", "classes-gcn"):
        figure = drawn(name, job, view=View.of("column"))
        left, _, right, _ = figure.get_tightbbox().extents
        assert min(left, 3.25 - right) > -0.02, name
