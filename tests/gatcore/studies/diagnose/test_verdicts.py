"""From records to verdicts, on trials whose every outcome is set by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import make_plan
from gatcore.results.outcomes import pack, pack_part
from gatcore.studies.diagnose import diagnose
from gatcore.studies.diagnose.sentences import points

NODES = np.arange(1000)
FACTS = DatasetFacts(1000, 4000, False, 5, 5000, ["a", "b"], [500, 500], 1, [0, 1])
DATASET = {"source": "dataset", "name": "graph"}


def record(right, validation=None):
    """`right` is a mask of the test nodes, or how many of the first ones are right."""
    right = right > NODES if isinstance(right, int) else right
    metrics = {"test_accuracy": right.mean(), "val_accuracy": validation or right.mean(), "entropy": 1.0}
    plain = {"metrics": metrics, "heads": [{"entropy": 1.0}], "outcomes": {"test_accuracy": pack(right)}}
    return plain | {"flattened": plain}


def trial(no_graph, no_attention, static, dynamic, **others):
    scores = dict(zip(FAMILIES, [no_graph, no_attention, static, dynamic], strict=True))
    models = {name: record(scores[family]) for family, names in FAMILIES.items() for name in names}
    traits = {"degree": pack(np.float32(1 + NODES // 200)), "local_homophily": pack(np.full(1000, np.nan))}
    survey = {"metrics": {}, "traits": traits}
    split = {
        "index": 0,
        "reused": True,
        "test_to_train": 1,
        "parts": {"test": pack_part(NODES % 2, NODES >= 0)},
    }
    return {"models": models | {"majority": record(500), "survey": survey} | others, "split": split}


def report_on(*trials, data=DATASET, facts=FACTS):
    plan, _ = make_plan({"kind": "diagnose", "data": data, "effort": "quick"}, facts=lambda name: facts)
    for found in trials:
        for name, model in found["models"].items():
            tuned = [it.values for it in plan.entries if it.model == name and it.values]
            score = model["metrics"].get("val_accuracy")
            if tuned:
                model["candidates"] = [{"values": it, "validation": score, "chosen": True} for it in tuned]
    return diagnose(plan.spec, trials, lambda name: facts)


@pytest.mark.parametrize(
    ("scores", "verdicts", "family"),
    [
        ((700, 700, 700, 700), "no_evidence no_evidence no_evidence", "no_graph"),
        ((700, 600, 600, 600), "hurts no_evidence no_evidence", "no_graph"),
        ((700, 500, 600, 700), "no_evidence helps helps", "no_graph"),
        ((600, 800, 700, 800), "helps no_evidence helps", "no_attention"),
        ((600, 700, 800, 801), "helps helps no_evidence", "static"),
        ((600, 700, 800, 700), "helps helps hurts", "static"),
        ((600, 700, 700, 900), "helps helps helps", "dynamic"),
    ],
)
def test_the_advice_takes_only_steps_that_were_shown_to_help(scores, verdicts, family):
    report = report_on(*(trial(*scores) for _ in range(3)))
    assert [it["verdict"] for it in report["questions"].values()] == verdicts.split()
    assert report["advice"]["family"] == family
    assert (report["questions"]["dynamic"]["answer"] == "Yes") == (family == "dynamic")


def test_a_side_is_chosen_by_validation_and_never_by_its_test_score():
    report = report_on(*(trial(600, 700, 700, 700, gatv2=record(950, validation=0.1)) for _ in range(2)))
    assert report["questions"]["attention"]["difference"] == 0


def test_the_graph_gets_no_credit_for_a_perceptron_that_is_worse_than_guessing():
    report = report_on(*(trial(400, 500, 500, 500) for _ in range(3)))
    assert report["questions"]["graph"]["verdict"] == "no_evidence"
    assert report["advice"]["spec"]["models"] == [{"type": "majority"}]
    assert "No family is measurably better than always guessing" in report["warnings"][0]


def test_noise_from_the_seed_asks_for_effort_and_noise_from_the_nodes_for_labels():
    by_seed = report_on(*(trial(600, 700, it, it) for it in (660, 720, 800)))["questions"]["attention"]
    swapped = (NODES >= 100) & (NODES < 810)
    by_nodes = report_on(*(trial(600, 700, swapped, swapped) for _ in range(3)))["questions"]["attention"]
    assert (by_seed["settled_by"], by_nodes["settled_by"]) == ("effort", "labels")
    # McNemar's margin for 210 discordant nodes.
    assert by_nodes["least_margin"] == pytest.approx(1.96 * np.sqrt(210) / 1000, rel=0.01)
    assert f"more than {points(by_nodes['ci95'][1], '')} points" in by_nodes["explanation"]


def test_random_graphs_get_students_interval():
    static = np.array([720, 750, 800])
    data = {"n": 1000, "p": 0.1, "q": 0.1, "kappa": 1}
    found = report_on(*(trial(600, 700, int(it), 600) for it in static), data=data)["questions"]["attention"]
    assert found["ci95"] == pytest.approx(stats.ttest_1samp((static - 700) / 1000, 0).confidence_interval())
    assert found["settled_by"] == "effort"


def test_the_bands_show_where_the_gain_lies():
    where = report_on(*(trial(600, 700, 900, 900) for _ in range(2)))["where"]
    assert [(it["low"], it["high"], it["nodes"]) for it in where["degree"]] == [
        (n, n, 200) for n in range(1, 6)
    ]
    assert [it["difference"] for it in where["degree"]] == pytest.approx([0, 0, 0, 0.5, 0.5])
    assert [it["ci95"][0] > 0 for it in where["degree"]] == [False, False, False, True, True]
    assert where["local_homophily"] == []


def test_findings_appear_as_trials_finish():
    reports = [report_on(*(trial(600, 800, 800, 800) for _ in range(count))) for count in range(4)]
    assert [(len(it["families"]), len(it["questions"])) for it in reports] == [(0, 0), (4, 0), (4, 3), (4, 3)]
    assert [it["complete"] for it in reports] == [False, False, False, True]
    assert reports[2]["summary"].startswith("After 2 of 3 trials: the graph helps (+20.0)")


def test_a_trial_in_which_a_side_diverged_is_left_out_and_reported():
    lost = {name: {"metrics": {}, "heads": [], "diverged": True} for name in FAMILIES["dynamic"]}
    report = report_on(trial(600, 700, 700, 0, **lost), trial(600, 700, 700, 800), trial(600, 700, 700, 800))
    assert report["questions"]["dynamic"]["difference"] == pytest.approx(0.1)
    assert report["warnings"] == [
        "Dynamic attention: every candidate diverged in 1 of 3 trials, which are left out."
    ]


def test_a_gain_that_flattening_does_not_undo_is_doubted():
    assert "may therefore come from how it trains" in report_on(*[trial(600, 700, 800, 800)] * 2)["why"][-1]


@pytest.mark.parametrize(
    ("share", "text"), [(0.1234, "+12.3"), (-0.0002, "−0.02"), (0, "+0.0"), (-1e-17, "+0.0")]
)
def test_an_end_near_zero_keeps_its_side(share, text):
    assert points(share) == text


def test_trials_that_agree_by_chance_do_not_hide_how_few_nodes_differ():
    """Each trial tests other nodes, of which 55 favour attention and 45 do not."""
    trials = [trial(600, 700, *[(NODES >= 45) & (NODES < 755)] * 2) for _ in range(2)]
    for index, found in enumerate(trials):
        tested = pack_part(np.arange(2000) % 2, np.arange(2000) // 1000 == index)
        found["split"] |= {"index": index, "reused": False, "parts": {"test": tested}}
    for data in (DATASET, {"n": 1000, "p": 0.1, "q": 0.1, "kappa": 1}):
        low, high = report_on(*trials, data=data)["questions"]["attention"]["ci95"]
        assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(200) / 2000, rel=0.01)


@pytest.mark.parametrize(
    ("static", "words"),
    [
        ((1000, 1000), "no room for a gain"),
        ((999, 999), "A perfect score is 0.1 points above static attention"),
    ],
)
def test_no_gain_is_ruled_out_that_could_not_be_had(static, words):
    report = report_on(*(trial(600, 700, it, it) for it in static))
    assert words in report["questions"]["dynamic"]["explanation"]


def test_without_features_the_graph_is_measured_against_guessing():
    lucky = {"mlp_wide": record(300, validation=1.0)}
    report = report_on(
        *(trial(500, 900, 900, 900, **lucky) for _ in range(2)), facts=replace(FACTS, features=0)
    )
    assert report["questions"]["graph"]["difference"] == pytest.approx(0.4)
    assert (report["advice"]["family"], report["warnings"]) == ("no_attention", [])


def test_no_network_is_advised_if_none_beats_guessing():
    report = report_on(*(trial(502, 502, 502, 502) for _ in range(2)))
    assert report["advice"]["spec"]["models"] == [{"type": "majority"}]
