import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import gatcore
from gatcore.ansatz.model import Rule
from gatcore.ansatz.models import MODELS
from gatcore.experiments.plan import make_plan
from gatcore.studies.verify import CLAIMS, report, rules
from gatcore.studies.verify.claim import Check, Finding, Reading
from tests.support.cluster import environment

BY_NAME = {claim.name: claim for claim in CLAIMS}


def verdict(name):
    claim = BY_NAME[name]
    return claim.judge(gatcore.run(claim.spec).results).verdict


def swap_model(monkeypatch, name, change_draw):
    """Makes a model see a changed draw."""
    prepare = MODELS[name].prepare
    monkeypatch.setattr(MODELS[name], "prepare", lambda self, draw: prepare(self, change_draw(draw)))


@pytest.mark.parametrize("claim", CLAIMS, ids=BY_NAME)
def test_a_claim_reads_models_that_its_spec_has_and_no_rows_never_pass(claim):
    plan, _ = make_plan(claim.spec)
    assert {series.model for series in claim.series} <= set(plan.model_names)
    assert claim.judge([]).verdict == ("inconsistent" if claim.kind == "conjecture" else "fails")


@pytest.mark.parametrize(
    ("claim", "model", "factor"), [("theorem-3", "mlp_gat", 0.95), ("theorem-9", "bayes_edge", 30)]
)
def test_a_claim_holds_until_its_model_sees_the_wrong_signal(monkeypatch, claim, model, factor):
    assert verdict(claim) == "holds"
    swap_model(monkeypatch, model, lambda draw: replace(draw, mean_norm=factor * draw.mean_norm))
    assert verdict(claim) == "fails"


def test_a_model_that_cheats_makes_the_conjecture_inconsistent(monkeypatch):
    claim = BY_NAME["conjecture-11"]
    small = replace(claim, spec={**claim.spec, "models": ["gcn"], "trials": 7}, series=claim.series[:1])

    def averages_its_own_class(self, draw):
        return Rule(output=draw.mean_norm * draw.y + draw.law.sigma * draw.scene.noise / np.sqrt(draw.law.n))

    assert small.judge(gatcore.run(small.spec).results).verdict == "consistent"
    monkeypatch.setattr(MODELS["gcn"], "prepare", averages_its_own_class)
    assert small.judge(gatcore.run(small.spec).results).verdict == "inconsistent"


@pytest.mark.parametrize(
    ("rule", "measured", "passes"),
    [
        (rules.approaches(0.05), [1.3, 1.1, 1.01], True),
        (rules.approaches(0.05), [1.3, 1.2, 1.1], False),
        (rules.approaches(0.05), [1.0, 1.02, 1.04], False),
        (rules.ends_at_most(0.05), [1.2, 1.0, 0.5], True),
        (rules.ends_at_most(0.05), [0.9, 1.0, 1.04], False),
        (rules.levels_off(0.02), [1.01, 1.015, 1.015], True),
        (rules.levels_off(0.02), [1.4, 1.2, 1.0], False),
        (rules.keeps_order(0.1), [3.0, 2.9, 2.8], True),
        (rules.keeps_order(0.1), [3.0, 2.0, 1.3], False),
    ],
)
def test_asymptotic_rules_judge_the_trend(rule, measured, passes):
    readings = [Reading(10**power, y, y - 0.001, y + 0.001, 1.0) for power, y in enumerate(measured, start=2)]
    assert rule.passes(readings) == passes


def test_the_report_tells_a_reading_from_perfect(tmp_path):
    claim = BY_NAME["theorem-3"]
    check = Check(claim.series[0], [Reading(100, 0.9999975, 0.999997, 0.999998, 1)], 0, True)
    path = report.write_report(tmp_path, [Finding(claim, [check], "")])
    assert "| 100 | 1 | 0.9999975 | 0.999997 to 0.999998 |" in path.read_text()


BREAK_LINEAR = """
from gatcore.ansatz.model import Rule
from gatcore.ansatz.models.linear import Linear
Linear.prepare = lambda self, draw: Rule(output=draw.z + 0.05)
"""


@pytest.mark.long
def test_verify_reports_a_broken_model_and_clears_a_sound_one(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BREAK_LINEAR)
    finished = subprocess.run(
        [sys.executable, "-m", "gatlab", "verify", "linear-accuracy", "theorem-3", "--out", "report"],
        env=environment(home=tmp_path / "home") | {"PYTHONPATH": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1
    assert "these claims fail: linear-accuracy\n" in finished.stderr
    records = json.loads((tmp_path / "report/report.json").read_text())
    assert [record["verdict"] for record in records] == ["fails", "holds"]
    report = (tmp_path / "report/report.md").read_text()
    assert "Verdict: **fails**" in report
    assert "| 1 | 0.73303 |" in report
    assert (tmp_path / "report/theorem-3.png").read_bytes().startswith(b"\x89PNG")
