"""Jobs to draw, and ways to read a figure."""

from typing import NamedTuple
from xml.etree import ElementTree

import gatcore
from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.plan import make_plan
from gatcore.figures import list_figures

CSBM = {"n": 60, "p": 0.6, "q": 0.2, "kappa": 1}
AWKWARD_NAMES = ["<script>alert(1)</script>", "=1+1", "$\\frac{$"]


class Job(NamedTuple):
    spec: dict
    results: list
    attention: list

    @property
    def figure_names(self):
        return [figure["name"] for figure in list_figures(*self)]


def run(**spec):
    outcome = gatcore.run({"data": CSBM, "trials": 3, **spec}, backend="reference")
    return Job(outcome.spec, outcome.results, outcome.attention)


def made_up(record_of, **spec):
    """A job whose trials give `record_of(coordinates, model, trial)`, so that a test chooses the numbers."""
    plan, _ = make_plan({"data": CSBM, **spec})
    results = []
    for index in range(plan.size):
        at = plan.point(index).coordinates
        records = [
            {
                "point": index,
                "trial": trial,
                "models": {name: {"heads": [], **record_of(at, name, trial)} for name in plan.model_names},
            }
            for trial in range(plan.trials)
        ]
        results += final_rows(plan, index, records).results
    return Job(plan.spec, results, [])


def statistic(mean, low, high, **fields):
    return {"mean": mean, "std": 0.1, "median": None, "ci95": [low, high], **fields}


def threshold_job(censored_trials, **spec):
    """Nine trials of `linear` and the baseline `gcn`. `censored_trials(at, model)` never succeed."""

    def record(at, model, trial):
        censored = trial in censored_trials(at, model)
        kappa = 1.0 + trial ** (2 if model == "linear" else 1) / 10
        return {"metrics": {"kappa_star": None if censored else kappa}, "censored": censored}

    data, models = {"n": 60, "p": 0.5, "q": 0.3}, ["linear", "gcn"]
    return made_up(record, kind="threshold", data=data, models=models, baseline="gcn", trials=9, **spec)


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def legend(figure):
    (box,) = figure.legends
    return {text.get_text(): handle for text, handle in zip(box.texts, box.legend_handles, strict=True)}


def words(figure):
    """The heading and the footnotes, unwrapped."""
    return " ".join(text.get_text().replace("\n", " ") for text in figure.texts)
