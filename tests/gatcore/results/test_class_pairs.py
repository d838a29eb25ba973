"""`by_class` is bounded, and what it does list is what it would hold without a bound."""

import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.known_answers import World
from gatcore.experiments.aggregate import final_rows, running_rows
from gatcore.experiments.plan import Plan
from gatcore.figures import render
from gatcore.figures.attention import _class_groups
from gatcore.results import class_pairs
from gatcore.results.tally import Tally
from tests.support.figures import svg_texts
from tests.support.training import train

CLASSES, LARGE = 60, range(10, 60)
# The classes' sizes differ from trial to trial, and so does their ranking.
MANY = {"n": 240, "d": 60, "p": 0.5, "q": 0.1, "kappa": 1, "classes": CLASSES, "labels": "bernoulli"}
MANY["proportions"] = [1 + (it in LARGE) for it in range(CLASSES)]


def run(data=MANY, model="gat", trials=3, **fields):
    return train(data, [model], training={"epochs": 0}, trials=trials, **fields)


def heads(record):
    return record["models"]["gat"]["heads"]


def by_pair(row):
    return {(pair["target"], pair["source"]): pair for pair in row["by_class"]}


@pytest.fixture(scope="module")
def bounded():
    return run()


@pytest.fixture(scope="module")
def whole():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(class_pairs, "MOST_CLASSES", CLASSES)
        return run()


def assert_part_of(row, full, listed, relative=True):
    expected = {pair: dict(it) for pair, it in by_pair(full).items() if set(pair) <= set(listed)}
    for pair in () if relative else expected.values():
        del pair["relative_mean"]
    assert by_pair(row) == {pair: pytest.approx(it) for pair, it in expected.items()}
    assert row["groups"] == {name: pytest.approx(it) for name, it in full["groups"].items()}
    others = sum(it["count"] for pair, it in by_pair(full).items() if pair not in expected)
    assert row["left_out"] == {"classes": CLASSES - len(listed), "edges": others}


def merged_rows(plan, shards):
    total = Tally()
    for records in shards:
        part = Tally()
        for record in records:
            part.add(record)
        total.merge(Tally(state=json.loads(json.dumps(part.state))))
    return running_rows(plan, 0, total).attention


def test_the_largest_classes_are_listed_and_no_other_number_changes(bounded, whole):
    assert_part_of(*bounded.attention, *whole.attention, LARGE)
    assert bounded.attention[0]["groups"] == whole.attention[0]["groups"]
    assert bounded.results == whole.results
    assert "left_out" not in whole.attention[0]
    assert all(len(heads(record)[0]["by_class"]) <= 50**2 for record in bounded.trials)


@pytest.mark.parametrize("old_trials", [(), (0, 1), (2,)])
def test_any_shards_agree_even_with_trials_of_the_first_release(bounded, whole, old_trials):
    plan, records = Plan.load(bounded.spec), deepcopy(bounded.trials)
    for trial in old_trials:
        records[trial] = deepcopy(whole.trials[trial])
        del heads(records[trial])[0]["relative_by_class"]
    cuts = [records[:2], records[2:]], [records[1:], records[:1]]
    for (row,) in (final_rows(plan, 0, records).attention, *(merged_rows(plan, it) for it in cuts)):
        assert_part_of(row, *whole.attention, LARGE, relative=not old_trials)


def test_totals_of_the_first_release_alone_keep_the_classes_with_most_edges(whole):
    tally, (full,) = Tally(), whole.attention
    for record in whole.trials:
        tally.add(record)
    for newer in ("relative_by_class", "class_limit"):
        del tally.state["gat"]["heads"]["0/0"][newer]
    (row,) = running_rows(Plan.load(whole.spec), 0, tally).attention
    listed = {pair["target"] for pair in row["by_class"]}
    assert_part_of(row, full, listed, relative=False)
    edges = np.bincount(*zip(*((pair["target"], pair["count"]) for pair in full["by_class"]), strict=True))
    assert sorted(edges[list(listed)]) == sorted(edges)[-50:]
    assert class_pairs.bounded(row) == row


def test_trials_that_list_different_classes_keep_only_those_that_all_list(bounded, whole, monkeypatch):
    """As when tuning picks a larger network in some trials."""
    monkeypatch.setattr(class_pairs, "MOST_PAIRS", 4)
    records = [*bounded.trials[:2], run().trials[2]]
    (row,) = merged_rows(Plan.load(bounded.spec), [records[2:], records[:2]])
    assert_part_of(row, *whole.attention, LARGE[:2])
    assert [label for label, *_ in _class_groups(row)] == ["Intra-class", "Inter-class"]


def test_a_datasets_largest_classes_are_listed_by_name():
    labels = np.repeat(np.arange(CLASSES), MANY["proportions"]).repeat(3)
    names = [f"class {it}" for it in range(CLASSES)]
    dataset = replace(World("unrelated", len(labels)).draw(0), labels=labels, class_names=names)
    (row,) = run({"source": "dataset", "name": "many"}, "sage", 1, datasets={"many": dataset}).attention[:1]
    assert {pair["target"] for pair in row["by_class"]} == set(names[10:])


def test_forty_classes_are_all_listed_unless_the_heads_are_very_many():
    data = {"n": 80, "d": 40, "p": 1, "q": 1, "kappa": 1, "classes": 40}
    rows = run(data, {"type": "gat", "depth": 2, "heads": 8}, 1).attention
    assert {(len(row["by_class"]), "left_out" in row) for row in rows} == {(40**2, False)}
    assert [class_pairs.classes_that_fit(heads) for heads in (81, 82, 128 * 1024)] == [40, 39, 2]


def test_only_the_first_heads_keep_their_dictionary_matrix(monkeypatch):
    monkeypatch.setattr("gatcore.training.inspection.MOST_PAIRS", 2 * 4**2)
    outcome = run({"source": "dictionary_lookup", "k": 4}, {"type": "gat", "heads": 3, "width": 2}, 1)
    assert ["matrix" in row for row in outcome.attention] == [True, True, False]


def test_the_figure_says_what_it_leaves_out_even_of_unbounded_rows(bounded, whole):
    for outcome in (bounded, whole):
        texts = svg_texts(render("classes-gat", "svg", outcome.spec, outcome.results, outcome.attention))
        assert "leaves out up to 10 others" in " ".join(texts)
