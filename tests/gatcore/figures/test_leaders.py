"""How often a map names a wrong winner, and whether it finds real ones."""

import numpy as np
import pytest

from gatcore.figures.leaders import leaders
from gatcore.figures.winners import RISK
from gatcore.results.metrics import METRICS
from gatcore.results.statistics import describe, wilson_interval
from tests.support.figures import statistic

MAPS, CELLS = 200, 12
LEVEL = RISK / CELLS
# The 99.9% quantile of the number of wrong maps, if each is wrong with the chance that is promised.
MOST_WRONG_MAPS = 21


def moments(values):
    return [len(values), values.sum(), len(values) * values.var()]


def rows_of(draws, metric, paired=False):
    """Two models' rows, from their values in each trial. An infinite value is censored."""
    rows = []
    for model, values in zip("ab", draws, strict=True):
        found, censored = values[np.isfinite(values)], int(np.isinf(values).sum())
        summary = metric.describe(moments(found) if len(found) else [0, 0, 0], found.tolist(), censored)
        rows.append(
            {"model": model, "trials": len(values), "censored": censored, "metrics": {metric.name: summary}}
        )
    if paired:
        difference = describe(moments(draws[1] - draws[0]), None)
        rows[1]["difference"] = {"baseline": "a", "metrics": {metric.name: difference}}
    return rows


def accuracies(trials, nodes, paired):
    def point(random, gap):
        draws = random.binomial(nodes, [[0.5 - gap], [0.5 + gap]], (2, trials)) / nodes
        return rows_of(draws, METRICS["node_accuracy"], paired)

    return point


def rates(random, gap):
    return rows_of(random.binomial(1, [[0.5 - gap], [0.5 + gap]], (2, 30)).astype(float), METRICS["perfect"])


def thresholds(trials, kappa_max):
    def point(random, gap):
        draws = random.lognormal([[gap], [-gap]], 0.5, (2, trials))
        return rows_of(np.where(draws > kappa_max, np.inf, draws), METRICS["kappa_star"])

    return point


def scores_on_a_dataset(random, gap):
    hits = random.binomial(200, [0.9 - gap, 0.9 + gap])
    scores = [statistic(it / 200, *wilson_interval(it, 200), std=None, covers="the nodes") for it in hits]
    return [
        {"model": model, "trials": 1, "metrics": {"test_accuracy": it}}
        for model, it in zip("ab", scores, strict=True)
    ]


CASES = {
    "independent means": (accuracies(10, 1000, paired=False), 0.02),
    "paired means": (accuracies(10, 1000, paired=True), 0.025),
    "few trials that often agree": (accuracies(3, 10, paired=True), None),
    "two trials, cut off at both ends": (accuracies(2, 10, paired=False), None),
    "rates": (rates, 0.4),
    "medians": (thresholds(15, np.inf), 1.5),
    "medians of few trials": (thresholds(6, np.inf), None),
    "medians that are often censored": (thresholds(15, 1.2), 1.5),
    "lopsided intervals from one trial": (scores_on_a_dataset, 0.09),
}


def winner(point):
    (name,) = point[0]["metrics"]
    group = leaders(point, METRICS[name], LEVEL, on_dataset=False)
    return group[0] if group and len(group) == 1 else None


@pytest.mark.parametrize("case", CASES)
def test_a_map_of_equal_models_rarely_names_any_winner(case):
    point, random = CASES[case][0], np.random.default_rng(0)
    wrong = sum(any(winner(point(random, 0)) for _ in range(CELLS)) for _ in range(MAPS))
    assert wrong <= MOST_WRONG_MAPS


@pytest.mark.parametrize("case", [case for case, (_, gap) in CASES.items() if gap])
def test_a_real_gap_is_found(case):
    (point, gap), random = CASES[case], np.random.default_rng(0)
    winners = [winner(point(random, gap)) for _ in range(100)]
    assert winners.count("b") >= 80
    assert "a" not in winners


def dataset_point(margin=0.02, **fields):
    scores = {"a": 0.7, "b": 0.76}
    return [
        {
            "model": model,
            "trials": 200,
            "metrics": {"test_accuracy": statistic(it, it - margin, it + margin, **fields)},
        }
        for model, it in scores.items()
    ]


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        (dataset_point(covers="the nodes"), ["b"]),
        (dataset_point(covers="the split", degrees_of_freedom=2.0), ["a", "b"]),
        (dataset_point(0, covers="nothing, because the value is exact"), ["b"]),
        (dataset_point(covers="the nodes", ci95=None), None),
        (dataset_point(covers="the nodes")[:1], None),
        (dataset_point(0), None),
    ],
)
def test_on_a_dataset_the_rows_own_intervals_decide(point, expected):
    assert leaders(point, METRICS["test_accuracy"], 0.0001, on_dataset=True) == expected
