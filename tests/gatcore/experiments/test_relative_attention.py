"""The sums of γ·|N_i| by class, from records through tallies to rows."""

from copy import deepcopy

import pytest

import gatcore
from gatcore.experiments.aggregate import final_rows, running_rows
from gatcore.experiments.plan import Plan
from gatcore.results.tally import Tally


@pytest.fixture(scope="module")
def outcome():
    """So sparse that trials differ in which pairs of classes have an edge."""
    spec = {"data": {"n": 8, "p": 0.15, "q": 0.1, "kappa": 1}, "models": ["gcn"], "trials": 12}
    return gatcore.run(spec, backend="reference")


def test_sums_stay_with_their_pair_of_classes(outcome):
    assert len({len(trial["models"]["gcn"]["heads"][0]["by_class"]) for trial in outcome.trials}) > 2
    assert [pair["relative_mean"] for pair in outcome.attention[0]["by_class"]] == pytest.approx([1] * 4)


@pytest.mark.parametrize("old_trials", [1, 6, 12])
def test_records_and_tallies_of_the_first_release_merge_without_the_sums(outcome, old_trials):
    plan, records = Plan.load(outcome.spec), deepcopy(outcome.trials)
    old, new = Tally(), Tally()
    for record in records[:old_trials]:
        del record["models"]["gcn"]["heads"][0]["relative_by_class"]
        old.add(record)
    del old.state["gcn"]["heads"]["0/0"]["relative_by_class"]
    for record in records[old_trials:]:
        new.add(record)
    old.merge(new)

    expected = deepcopy(outcome.attention[0]["by_class"])
    for pair in expected:
        del pair["relative_mean"]
    for rows in (final_rows(plan, 0, records), running_rows(plan, 0, old)):
        assert rows.attention[0]["by_class"] == [pytest.approx(pair) for pair in expected]
