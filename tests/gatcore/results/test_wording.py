"""The numbers and sentences that the terminal, the page and the figures share."""

import math
import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatcore.results.wording import MOST_NOTES, Estimate, Remarks, left_out, number_text, setting_texts
from tests.support.figures import made_up, statistic, threshold_job

NODES, SEED = "the choice of test nodes", "the choice of test nodes and the seed"


@pytest.mark.parametrize(
    ("value", "interval", "text"),
    [
        (0.8413, (0.8383, 0.8443), "0.841 ±0.003"),
        (0.9999775, (0.99997, 0.999985), "0.99998 ±0.00001"),
        (0.9999775, (0.99993, 1.0), "0.99998 [0.99993, 1.00000]"),
        (0.7, (0.69996, 0.70004), "0.70000 ±0.00004"),
        (0.7, (0.7, 0.7 + 1e-16), "0.700 ±0.000"),
        (0.02, (0.001, 0.05), "0.0200 [0.0010, 0.0500]"),
        (0.2, (0.0002, 0.3998), "0.2000 ±0.1998"),
        (-0.2, (-0.5, 0.0002), "-0.2000 [-0.5000, 0.0002]"),
        (99.9999, (), "99.9999"),
        (2.5e-9, (), "2.50e-09"),
        (math.inf, (12.5, math.inf), "∞ [12.50, ∞]"),
        (None, (), "–"),
    ],
)
def test_an_estimate_has_the_digits_that_it_needs(value, interval, text):
    assert Estimate(value, interval).compact_text() == text


NEAR_A_BOUND = st.builds(
    lambda bound, size, power: bound + size / 10**power,
    st.sampled_from([0, 1]),
    st.integers(-999, 999),
    st.integers(2, 9),
)


@given(NEAR_A_BOUND, st.integers(1, 10**6), st.integers(1, 10**6), st.booleans())
def test_what_is_read_lies_on_the_right_side_of_0_and_1(value, below, above, symmetric):
    exact = [
        round(it, 9) for it in (value, value - below / 1e7, value + (below if symmetric else above) / 1e7)
    ]
    text = Estimate(exact[0], exact[1:]).compact_text()
    centre, *rest = map(Decimal, re.findall(r"-?[\d.]+(?:e[-+]\d+)?", text))
    read = [centre, centre - rest[0], centre + rest[0]] if "±" in text else [centre, *rest]
    assert read[1] < read[0] < read[2]
    for bound in (0, 1):
        assert [(it > bound) - (it < bound) for it in read] == [(it > bound) - (it < bound) for it in exact]


def test_lone_numbers_and_swept_values_are_not_rounded_into_each_other():
    assert number_text(0.9999775) == "0.99998"
    assert setting_texts([0.10001, 0.10002, 0.5, 1e4, "p/2", 7]) == [
        "0.10001",
        "0.10002",
        "0.5",
        "10000",
        "p/2",
        7,
    ]


def remarks_on(notes_of, models, points):
    remarks = Remarks()
    for point in range(points):
        for model in models:
            remarks.add_row({"model": model, "notes": notes_of(point, model)})
    return remarks


@pytest.mark.parametrize(
    ("applies", "scope"),
    [
        (lambda point, model: True, "every model"),
        (lambda point, model: point < 2, "every model at 2 of 5 points"),
        (lambda point, model: model == "b", "b"),
        (lambda point, model: model != "b" and point == 0, "a and c at 1 of 5 points"),
        (
            lambda point, model: model == "a" or (model, point) == ("c", 3),
            "a at every point and c at 1 of 5 points",
        ),
    ],
)
def test_a_note_names_its_models_and_counts_its_points(applies, scope):
    assert remarks_on(lambda *row: ["Beware."] * applies(*row), "abc", 5).notes() == [
        f"Note on {scope}: Beware."
    ]


def test_notes_are_bounded_and_numbered_variants_hide_no_other_warning():
    models = [f"{index}" * 100 for index in range(32)]

    def notes_of(point, model):
        return [f"The signal is {point / 7:.3g}."] * (model != models[0]) + ["Rare."] * (
            model == models[point % 32] == models[0] and not point
        )

    notes = remarks_on(notes_of, models, 100).notes()
    assert len(notes) == MOST_NOTES + 1
    assert notes[1].endswith("at 1 of 100 points: Rare.")
    assert notes[-1] == f"results.csv has {101 - MOST_NOTES} more notes."
    assert max(map(len, notes)) < 250


@pytest.mark.parametrize(
    ("covers_seed", "sentences"),
    [
        (lambda model, metric: False, [f"cover {NODES}"]),
        (lambda model, metric: model == "b", [f"of a cover {NODES}", f"of b cover {SEED}"]),
        (lambda model, metric: metric == "y", [f"of x cover {NODES}", f"of y cover {SEED}"]),
        (
            lambda model, metric: (model, metric) == ("b", "y"),
            [f"of x for a and b, and of y for a cover {NODES}", f"of y for b cover {SEED}"],
        ),
    ],
)
def test_each_thing_that_intervals_cover_is_said_once(covers_seed, sentences):
    remarks = Remarks()
    for model in "abab":
        for metric in "xy":
            covers = SEED if covers_seed(model, metric) else NODES
            remarks.add_interval(
                {"model": model, "metrics": {metric: statistic(1, 0, 2, covers=covers)}}, metric
            )
    assert remarks.coverage() == [f"The intervals {sentence}." for sentence in sentences]


@given(st.sets(st.integers(0, 8)), st.sets(st.integers(0, 8)))
def test_the_trials_that_a_difference_lacks_are_counted(ours, theirs):
    point = threshold_job(lambda at, model: ours if model == "linear" else theirs).results
    least, most = left_out(point[0], point, "kappa_star")
    assert least <= len(ours | theirs) <= most
    # Only trials 0 and 1 have the same difference, and so no spread that could tell their number.
    assert least == most or set(range(9)) - ours - theirs == {0, 1}


def test_diverged_trials_are_left_out_of_a_difference_too():
    def record(at, model, trial):
        return {"metrics": {"test_accuracy": (trial / 9) ** len(model)}, "diverged": trial == len(model)}

    point = made_up(record, kind="train", models=["gatv2", "gcn"], baseline="gcn", trials=8).results
    assert left_out(point[0], point, "test_accuracy") == (2, 2)
