"""One small graph of each kind whose answer is known, on a part of the quick budget.

`python -m benchmarks.diagnosis quick` gives the same graphs all of it, and `power` has many more.
"""

import pytest

from benchmarks.diagnosis import SMALL_WORLDS, Case, diagnose_case
from gatcore.experiments.diagnosis import BUDGETS


@pytest.mark.parametrize(
    ("kind", "helps", "family"),
    [
        ("unrelated", set(), "no_graph"),
        ("homophilous", {"graph"}, "no_attention"),
        ("topical", {"graph", "attention", "dynamic"}, "dynamic"),
    ],
)
def test_what_was_planted_is_found_and_nothing_else(tmp_path, monkeypatch, kind, helps, family):
    monkeypatch.setitem(BUDGETS, "quick", BUDGETS["quick"]._replace(steps=60, styles=["depth_2"]))
    report = diagnose_case(tmp_path, Case("graph", lambda: SMALL_WORLDS[kind].draw(0), "quick"))
    assert {name for name, it in report["questions"].items() if it["verdict"] == "helps"} == helps
    assert report["advice"]["family"] == family
