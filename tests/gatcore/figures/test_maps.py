"""Heat maps, and the map of which model wins."""

import numpy as np
import pytest
from matplotlib.patches import Patch

from tests.support.figures import legend, made_up, words

SWEEP = {"data.kappa": [1, 2, 3], "data.q": [0.1, 0.2]}
# Shared by the models of a trial, as a draw's luck is. It hides a small gap unless the trials are paired.
LUCK = [-0.05, 0.05, -0.03, 0.03]


def accuracy_job(**spec):
    def record(at, model, trial):
        lead = {1: -0.2, 2: 0.01, 3: 0.2}[at["data.kappa"]] if at["data.q"] == 0.1 else 0
        lead *= 1 + (-1) ** trial / 100
        return {
            "metrics": {"node_accuracy": 0.7 + LUCK[trial] + {"linear": -0.4, "gcn": 0, "gat": lead}[model]}
        }

    return made_up(record, models=["linear", "gcn", "gat"], sweep=SWEEP, trials=4, **spec)


def verdicts(figure, points):
    """The legend's words for the region that each point lies in."""
    keys = {label: key for label, key in legend(figure).items() if isinstance(key, Patch)}
    labels = {(key.get_facecolor(), key.get_hatch()): label for label, key in keys.items()}
    regions = {labels[it.get_facecolor(), it.get_hatch()]: it.get_path() for it in figure.axes[0].patches}
    return [
        next((label for label, path in regions.items() if path.contains_point(at)), None) for at in points
    ]


def test_a_gap_within_sampling_error_is_a_tie(drawn):
    figure = drawn("winner", accuracy_job())
    assert verdicts(figure, [(1, 0.1), (2, 0.1), (3, 0.1), (3, 0.2)]) == [
        "gcn",
        "gcn ≈ gat",
        "gat",
        "gcn ≈ gat",
    ]


@pytest.mark.parametrize("baseline", ["gcn", "gat"])
def test_pairing_with_a_baseline_settles_a_small_gap(drawn, baseline):
    figure = drawn("winner", accuracy_job(baseline=baseline))
    assert verdicts(figure, [(1, 0.1), (2, 0.1), (2, 0.2)]) == ["gcn", "gat", "gcn ≈ gat"]


def test_one_trial_names_no_winner(drawn):
    job = made_up(
        lambda at, model, _: {"metrics": {"node_accuracy": len(model) / 9}},
        models=["linear", "gcn"],
        sweep=SWEEP,
        trials=1,
    )
    assert verdicts(drawn("winner", job), [(1, 0.1), (3, 0.2)]) == ["No interval to judge by"] * 2


def test_a_larger_map_asks_for_more_evidence_and_says_so(drawn):
    def record(at, model, trial):
        return {"metrics": {"node_accuracy": 0.5 + LUCK[trial] + 0.15 * (model == "gcn")}}

    for steps, verdict in [(2, "gcn"), (20, "linear ≈ gcn")]:
        sweep = {"data.kappa": list(range(1, steps + 1)), "data.q": [0.1, 0.2]}
        figure = drawn("winner", made_up(record, models=["linear", "gcn"], sweep=sweep, trials=4))
        assert verdicts(figure, [(1, 0.1)]) == [verdict]
        assert f"Bonferroni's correction for {2 * steps} comparisons" in words(figure)


def test_unfinished_points_are_blank(drawn):
    job = accuracy_job()
    assert verdicts(drawn("winner", job._replace(results=job.results[:3])), [(1, 0.1), (3, 0.2)]) == [
        "gcn",
        None,
    ]


def test_the_lowest_threshold_wins_and_a_censored_one_loses(drawn):
    def record(at, model, trial):
        kappa = {("linear", 0.1): 3, ("gcn", 0.1): 1, ("linear", 0.4): 3}.get((model, at["data.q"]))
        return {"metrics": {"kappa_star": kappa and kappa + trial / 100}, "censored": kappa is None}

    sweep = {"data.q": [0.1, 0.4, 0.5], "data.n": [100, 200]}
    job = made_up(record, kind="threshold", data={"p": 0.5}, models=["linear", "gcn"], sweep=sweep)
    assert verdicts(drawn("winner", job), [(0.1, 100), (0.4, 100), (0.5, 100)]) == ["gcn", "linear", None]
    assert "Above the range searched" in legend(drawn("phase", job))


def test_each_model_has_a_heat_map_on_one_colour_scale(drawn):
    *panels, bar = drawn("phase", accuracy_job()).axes
    assert [panel.get_title() for panel in panels] == ["linear", "gcn", "gat"]
    cells = np.asarray(panels[2].collections[0].get_array())
    assert cells == pytest.approx(np.array([[0.5, 0.71, 0.9], [0.7, 0.7, 0.7]]))
    assert bar.get_ylim() == pytest.approx((0.3, 0.9))
