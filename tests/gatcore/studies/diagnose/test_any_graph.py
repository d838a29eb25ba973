"""A diagnosis works on any source and on awkward graphs, or says at once why it cannot."""

import json
from dataclasses import replace

import numpy as np
import pytest

import gatcore
from benchmarks.known_answers import World
from gatcore.errors import SpecError
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import Plan, make_plan
from gatcore.graphs import CsrGraph
from gatcore.studies.diagnose import figures
from gatcore.studies.diagnose.tables import band_tables, family_table

GRAPH = World("homophilous", 100, random_links=1).draw(0)
NODES = np.arange(100)
CSBM = {"n": 100, "p": 0.2, "q": 0.05, "kappa": 1}


def labelled(labels, classes=2):
    return replace(GRAPH, labels=np.asarray(labels, np.int32), class_names=list("abcdef"[:classes]))


def with_edges(keep):
    """`keep` takes the edges' sources and targets."""
    targets = np.repeat(NODES, np.diff(GRAPH.graph.indptr))
    kept = keep(GRAPH.graph.indices, targets)
    return replace(
        GRAPH, graph=CsrGraph(targets[kept].searchsorted(np.arange(101)), GRAPH.graph.indices[kept])
    )


def with_split(parts):
    return replace(GRAPH, splits=np.array([parts], np.int8))


def plan_for(dataset=GRAPH, **fields):
    spec = {"kind": "diagnose", "data": {"source": "dataset", "name": "graph"}} | fields
    return make_plan(spec, facts=lambda name: dataset.facts)[0]


AWKWARD = {
    "no features": (replace(GRAPH, features=GRAPH.features[:, :0]), "test_accuracy", "has no features"),
    "directed": (replace(with_edges(np.less), directed=True), "test_accuracy", ""),
    "mostly isolated": (with_edges(lambda s, t: (s < 20) & (t < 20)), "test_accuracy", ""),
    "few labels": (labelled(np.where(NODES < 26, NODES % 2, -1)), "test_accuracy", ""),
    "a rare class of two": (labelled(NODES < 5), "test_roc_auc", "The rarest class has 1 test node,"),
    "rare classes of many": (labelled([*[0] * 88, *[1] * 9, 2, 2, 3], 4), "test_balanced_accuracy", ""),
    "its own split": (with_split(NODES % 3), "test_accuracy", "the one split that came with the data"),
    "no validation nodes": (with_split(NODES % 2 * 2), "test_accuracy", "own split is not used"),
    "csbm": (CSBM, "test_accuracy", "cover the random graph"),
    "contextual": ({"source": "contextual", "n": 100, "features": 10, "phi": 0.5}, "test_accuracy", ""),
    "dictionary lookup": ({"source": "dictionary_lookup", "k": 4, "embedding": 8}, "test_accuracy", ""),
}


@pytest.mark.parametrize(("data", "metric", "note"), AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_graph_gets_a_whole_report(run_briefly, data, metric, note):
    report, _ = run_briefly(data)
    json.dumps(report, allow_nan=False)
    assert (report["metric"], report["complete"]) == (metric, True)
    assert list(report["questions"]) == ["graph", "attention", "dynamic"]
    for found in report["questions"].values():
        assert found["ci95"][0] <= found["difference"] <= found["ci95"][1]
    assert note in " ".join(report["why"] + report["warnings"] + report["notes"])
    assert len(family_table(report).rows) >= 4
    assert band_tables(report)
    make_plan(report["advice"]["spec"], facts=lambda name: data.facts)


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        (labelled([-1] * 100, 0), "no node has a label"),
        (labelled([0] * 100, 1), "in one class"),
        (labelled(np.where(NODES < 12, NODES % 2, -1)), "12 labelled nodes are too few"),
        (labelled(NODES < 2), "the second largest class has only 2 labelled nodes"),
        (with_edges(np.equal), "has no edges"),
    ],
)
def test_an_impossible_verdict_is_refused_before_any_training(dataset, cause):
    with pytest.raises(SpecError, match=f"/data: no verdict is possible: .*{cause}"):
        plan_for(dataset)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"effort": "heroic"}, "/effort"),
        ({"trials": 1}, "/trials: must be from 2 to 100"),
        ({"metric": "entropy"}, "/metric: unknown metric for a diagnosis"),
        ({"models": ["gat"]}, "/models"),
        ({"sweep": {"data.edge_noise": [0, 1]}}, "/sweep: does not apply"),
        ({"training": {"epochs": 1}}, "/training: does not apply"),
        ({"keep": ["edges"]}, "/keep/0"),
        ({"kind": "train", "effort": "quick"}, "/effort: does not apply"),
        ({"data": CSBM | {"n": 12}}, "12 labelled nodes are too few"),
        (
            {"data": CSBM | {"classes": 3}, "metric": "test_roc_auc"},
            "/metric: test_roc_auc needs two classes",
        ),
    ],
)
def test_a_wrong_spec_names_its_field(fields, fault):
    with pytest.raises(SpecError, match=fault):
        plan_for(**fields)


@pytest.mark.parametrize(
    ("effort", "trials", "networks"), [("quick", 3, 4), ("standard", 5, 4), ("thorough", 10, 10)]
)
def test_every_family_has_the_same_budget_and_the_spec_can_be_sent_again(effort, trials, networks):
    plan = plan_for(effort=effort)
    assert plan.trials == trials
    assert plan_for(**plan.spec).spec == plan.spec
    assert "models" not in plan.spec
    candidates = Plan.load(plan.spec).candidates(plan.point(0))
    for names in FAMILIES.values():
        trained = [it for it in candidates if it.model.name in names and it.model.type != "majority"]
        assert len(trained) == networks
        assert {it.settings.epochs for it in trained} == {plan.point(0).settings.epochs}
        assert all(
            it.model.type == "mlp" or it.model.block == "residual" or it.model.residual for it in trained
        )


def test_the_advised_spec_repeats_that_candidates_runs(run_briefly):
    report, outcome = run_briefly(GRAPH, steps=8)
    for family in report["families"].values():
        spec = report["advice"]["spec"] | {"models": [family["model"]]}
        trials = gatcore.run(spec, datasets={"graph": GRAPH}).trials
        again = [model["metrics"]["val_accuracy"] for trial in trials for model in trial["models"].values()]
        assert tuple(again) in {
            scores
            for name in outcome.trials[0]["models"].keys() - {"survey"}
            for scores in zip(
                *(validation_scores(trial["models"][name]) for trial in outcome.trials), strict=True
            )
        }


def validation_scores(record):
    return [it["validation"] for it in record.get("candidates", ())] or [record["metrics"]["val_accuracy"]]


def test_the_figures_show_the_bands(run_briefly):
    report, _ = run_briefly(GRAPH)
    assert [it["name"] for it in figures.list_figures(report)] == [
        "gain-by-degree",
        "gain-by-local-homophily",
    ]
    picture = figures.render("gain-by-degree", "svg", report).decode()
    assert all(f">{row[0]}<" in picture for row in band_tables(report)[0].rows)
