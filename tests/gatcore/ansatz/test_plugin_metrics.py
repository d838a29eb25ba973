"""What a plug-in may declare, and the names that it keeps."""

import numpy as np
import pytest
from scipy import stats

import gatcore
from gatcore import Metric
from gatcore.ansatz.model import FixedModel, Rule
from gatcore.figures import list_figures, render
from tests.support.figures import svg_texts
from tests.support.plugins import plugged_in

DATA = {"n": 100, "p": 0.5, "q": 0.3, "kappa": 1}


class Loose(FixedModel):
    """Its metrics' names hold words that the built-in shares also have."""

    def prepare(self, draw):
        loss = 2 + float(draw.z.mean())
        reported = {
            "cross_entropy": loss,
            "entropy": loss,
            "perfect_score": loss,
            "slack": max(loss - 2.01, 0),
        }
        return Rule(output=draw.z, metrics=reported)


class Declaring(Loose):
    reported_metrics = (Metric("slack", "Slack <b>", low=0, better="lower"),)


class ShortNames(FixedModel):
    cost: float = 1
    metrics: float = 1
    theory: float = 1
    answer: float = 1
    layers: float = 1
    fixed: float = 1

    def prepare(self, draw):
        return Rule(output=self.fixed * draw.z)


def run(model, **fields):
    with plugged_in(mine=model):
        return gatcore.run({"data": DATA, "models": ["mine"], "trials": 5, **fields})


def students_interval(outcome, metric):
    values = [trial["models"]["mine"]["metrics"][metric] for trial in outcome.trials]
    return list(stats.t.interval(0.95, 4, np.mean(values), stats.sem(values)))


@pytest.mark.parametrize("metric", ["cross_entropy", "entropy", "perfect_score", "slack"])
def test_an_undeclared_metric_is_never_clipped(metric):
    outcome = run(Loose)
    assert outcome.results[0]["metrics"][metric]["ci95"] == pytest.approx(students_interval(outcome, metric))


def test_a_declared_metric_keeps_to_its_range_and_can_lead():
    outcome = run(Declaring, metric="slack")
    low, high = students_interval(outcome, "slack")
    assert low < 0
    assert outcome.results[0]["metrics"]["slack"]["ci95"] == pytest.approx([0, high])
    with plugged_in(mine=Declaring):
        rows = outcome.spec, outcome.results, outcome.attention
        assert list_figures(*rows)[0] == {"name": "metric-slack", "title": "Slack <b>"}
        assert "Slack <b>" in svg_texts(render("metric-slack", "svg", *rows))


def test_only_a_metric_with_a_direction_can_lead():
    with pytest.raises(gatcore.SpecError, match="/metric: unknown metric 'slack'"):
        run(Loose, metric="slack")


@pytest.mark.parametrize("kind", ["ansatz", "train"])
def test_a_plug_in_keeps_its_own_field_names(kind):
    outcome = run(ShortNames, kind=kind, sweep={"models.mine.fixed": [1, -1]})
    right, wrong = (row["metrics"]["node_accuracy"]["mean"] for row in outcome.results)
    assert right == pytest.approx(1 - wrong)
    assert right > 0.75


def test_a_plug_in_keeps_the_name_of_a_trained_type():
    with plugged_in(dot=ShortNames):
        (row,) = gatcore.run({"data": DATA, "models": [{"type": "dot", "cost": 2}], "trials": 1}).results
    assert "epochs" not in row["metrics"]
