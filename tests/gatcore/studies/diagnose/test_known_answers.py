"""One small graph of each kind whose answer is known. `benchmarks.diagnosis` has many more."""

import pytest

from benchmarks.diagnosis import Case, diagnose_case
from benchmarks.known_answers import World


@pytest.mark.parametrize(
    ("world", "helps", "family"),
    [
        (World("unrelated", 300, kappa=1, random_links=3), set(), "no_graph"),
        (World("homophilous", 300, links=3, random_links=1), {"graph"}, "no_attention"),
        (
            World("topical", 1000, 4, kappa=0.8, links=3, random_links=6),
            {"graph", "attention", "dynamic"},
            "dynamic",
        ),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_what_was_planted_is_found_and_nothing_else(tmp_path, world, helps, family):
    report = diagnose_case(tmp_path, Case("graph", lambda: world.draw(0), "quick"))
    assert {name for name, it in report["questions"].items() if it["verdict"] == "helps"} == helps
    assert report["advice"]["family"] == family
