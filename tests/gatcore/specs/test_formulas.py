import math

import pytest

from gatcore.errors import SpecError
from gatcore.experiments.plan import make_plan, sections_at_most

DATA = {"n": 1000, "p": 0.5, "q": 0.1, "kappa": 1}


def test_formulas_are_evaluated_at_each_point_in_the_order_they_need():
    data = {"q": "p/2", "p": "4*log(n)**2/n", "kappa": "sqrt(2*log(n))"}
    models = [{"type": "mlp_gat", "R": "n*log(n)**2/sigma"}, {"type": "oracle", "t": "distance"}]
    plan, _ = make_plan({"data": data, "models": models, "sweep": {"data.n": [1000, 4000]}})
    for index, n in enumerate([1000, 4000]):
        point = plan.point(index)
        assert point.data.q == pytest.approx(2 * math.log(n) ** 2 / n)
        assert pytest.approx(n * math.log(n) ** 2 / 0.1) == point.models[0].R
        assert point.models[1].t == pytest.approx(0.2 * math.sqrt(2 * math.log(n)))
    assert plan.spec["data"]["p"] == "4*log(n)**2/n"


def test_formulas_see_defaults_and_round_whole_fields():
    point = make_plan({"data": {**DATA, "n": "2999/3", "kappa": "sigma*d", "q": "1e-3"}})[0].point(0)
    assert (point.data.n, point.data.kappa, point.data.q) == (1000, pytest.approx(2.1), 0.001)


def test_a_sweep_may_list_formulas():
    plan, _ = make_plan({"data": DATA, "sweep": {"data.q": ["p", "max(p/5, 0.2)"]}})
    assert [plan.point(index).data.q for index in range(2)] == [0.5, 0.2]


def test_a_formula_may_name_lambda():
    data = {"source": "contextual", "n": 200, "features": 50, "lambda": 0.75, "mu": "sqrt(1+lambda**2)"}
    point = make_plan({"kind": "train", "data": data, "training": {"lr": "lambda/100"}})[0].point(0)
    assert (point.data.mu, point.settings.lr) == (1.25, 0.0075)


FORBIDDEN = {
    "n.real": "not allowed",
    "().__class__": "not allowed",
    "__import__('os')": "unknown function",
    "import os": "neither a number nor a formula",
    "[x for x in (1,)]": "not allowed",
    "(lambda: 1)()": "neither a number nor a formula",
    "'a'*9": "not allowed",
    "True": "not allowed",
    "log(x=1)": "not allowed",
    "9**9**9**9": "exponent",
    "n**n": "exponent",
    "(9**99)**99": "no finite value",
    "1e999": "no finite value",
    "1/0": "no finite value",
    "(-1)**0.5": "no finite value",
    "n^2": "**",
    "min(1)": "2 argument",
    "m": "unknown name 'm'",
    "labels": "unknown name 'labels'",
    "1+" * 200 + "1": "at most 300",
    "-" * 290 + "nothing": "unknown name",
}


@pytest.mark.parametrize("formula", FORBIDDEN, ids=lambda formula: formula[:20])
@pytest.mark.parametrize("place", ["/data/q", "/models/0/R", "/models/0/score"])
def test_a_forbidden_formula_is_refused_wherever_it_stands(place, formula):
    spec = {
        "/data/q": {"data": {**DATA, "q": formula}},
        "/models/0/R": {"data": DATA, "models": [{"type": "mlp_gat", "R": formula}]},
        "/models/0/score": {"data": DATA, "models": [{"type": "custom", "score": formula}]},
    }[place]
    with pytest.raises(SpecError) as caught:
        make_plan(spec)
    (fault,) = caught.value.faults
    assert fault.pointer == place
    assert FORBIDDEN[formula] in fault.detail


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"p": "q", "q": "2*p"}, "cycle: p → q → p"),
        ({"n": "d"}, "cycle: n → n"),
        ({"q": "distance"}, "distance is given no number"),
    ],
)
def test_formulas_that_cannot_be_ordered_are_refused(fields, words):
    with pytest.raises(SpecError, match=words):
        make_plan({"data": {**DATA, **fields}})


def test_the_end_of_a_range_may_be_a_formula_of_the_data_that_is_not_swept():
    data = {"n": 100, "p": 0.5, "q": "p / 5"}
    axis = {"start": "q * sigma", "stop": "sqrt(2*log(n))", "steps": 2}
    plan, _ = make_plan({"data": data, "sweep": {"data.kappa": axis}})
    assert plan.axes[0].values == pytest.approx([0.01, math.sqrt(2 * math.log(100))])
    for swept, end in [("data.n", "stop"), ("data.p", "start"), ("data.sigma", "start")]:
        with pytest.raises(SpecError, match=f"/sweep/data.kappa/{end}: {swept[5:]} is swept"):
            make_plan({"data": data, "sweep": {"data.kappa": axis, swept: [1]}})
    assert sections_at_most({"data": data, "sweep": {"data.kappa": axis | {"steps": 5000}}}) > 5000
