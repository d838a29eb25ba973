"""Reading a job's results once its plug-in has gone."""

import json
from unittest.mock import patch

import pytest

import gatcore
from gatcore import Metric
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.ansatz.models import Plugin
from gatcore.experiments import kinds
from gatcore.experiments.plan import Plan
from gatcore.experiments.stored import StoredPlan, declared_metrics
from gatcore.figures import list_figures, render
from tests.support.plugins import plugged_in


class Mine(FixedModel):
    steps: int = 1
    gain: float = 1
    reported_metrics = (Metric("slack", "Slack", low=0, better="lower"),)

    def prepare(self, draw):
        return Rule(output=draw.z, metrics={"slack": self.steps * abs(float(draw.z.mean()))})


@pytest.mark.parametrize(
    "fields",
    [
        {"sweep": {"models.own.steps": {"start": 1, "stop": 4, "steps": 3}, "data.q": [0.1, 0.2]}},
        {"kind": "train", "sweep": {"models.*.gain": {"start": 1, "stop": 2, "steps": 3}}},
    ],
)
def test_the_figures_are_the_same_without_the_plugin(fields):
    data = {"n": 40, "p": 0.5, "q": 0.3, "kappa": 1}
    models = [{"type": "mine", "name": "own", "gain": "2 * kappa"}, "linear"]
    with plugged_in(mine=Mine), patch.dict(kinds.PLUGINS, mine=Plugin(Mine, "1", __name__)):
        job = gatcore.run({"data": data, "models": models, "metric": "slack", "trials": 2} | fields)
        rows = job.results, job.attention
        figures, axes = list_figures(job.spec, *rows), Plan.load(job.spec).axes
        first = render(figures[0]["name"], "svg", job.spec, *rows)
        declared = json.loads(json.dumps(declared_metrics(Plan.load(job.spec)), allow_nan=False))
    stored = StoredPlan(job.spec, declared, job.results[0]["point"])
    assert stored.axes == axes
    assert list_figures(stored, *rows) == figures
    assert {"name": "metric-slack", "title": "Slack"} in figures
    assert render(figures[0]["name"], "svg", stored, *rows) == first
