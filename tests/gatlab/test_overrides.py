import copy

import pytest

from gatlab import UsageError
from gatlab.overrides import override

RANGE = {"start": 0.1, "stop": 0.5, "steps": 30}
SPEC = {
    "data": {"n": 1000, "distance": 0.1},
    "models": ["gcn", "mlp_gat", {"type": "oracle", "name": "t=0.5", "t": 0.5}],
    "sweep": {"data.q": RANGE},
}


def changed(changes, spec=SPEC):
    before = copy.deepcopy(spec)
    result = override(spec, changes, lambda spec: [{"type": "linear"}, {"type": "mlp_gat", "R": 1}])
    assert spec == before
    return result


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"data.n": 4000, "trials": 3}, {"data": {"n": 4000, "distance": 0.1}, "trials": 3}),
        ({"data.distance": None, "data.kappa": 1}, {"data": {"n": 1000, "kappa": 1}}),
        ({"training.lr": 0.1}, {"training": {"lr": 0.1}}),
        ({"data.q": 0.2}, {"data": {"n": 1000, "distance": 0.1, "q": 0.2}, "sweep": {}}),
        ({"data.q": None}, {"sweep": {}}),
        ({"sweep.data.q": [0.2]}, {"sweep": {"data.q": [0.2]}}),
        ({"sweep.data.q.steps": 3}, {"sweep": {"data.q": RANGE | {"steps": 3}}}),
        ({"sweep.training.steps": [3]}, {"sweep": {"data.q": RANGE, "training.steps": [3]}}),
        ({"sweep.models.mlp_gat.R": [1]}, {"sweep": {"data.q": RANGE, "models.mlp_gat.R": [1]}}),
        ({"tune.models.*.depth": [1]}, {"tune": {"models.*.depth": [1]}}),
        ({"tune.models.a.arguments.steps": [1]}, {"tune": {"models.a.arguments.steps": [1]}}),
        ({"tune.training.lr": [1], "training.lr": 2}, {"tune": {}, "training": {"lr": 2}}),
        ({"models.*.R": 10}, {"models": ["gcn", {"type": "mlp_gat", "R": 10}, SPEC["models"][2]]}),
        (
            {"models.gcn.training.lr": 1},
            {"models": [{"type": "gcn", "training": {"lr": 1}}, *SPEC["models"][1:]]},
        ),
        ({"models.mlp_gat.R": 10}, {"models": ["gcn", {"type": "mlp_gat", "R": 10}, SPEC["models"][2]]}),
        ({"models.t=0.5.t": 2}, {"models": ["gcn", "mlp_gat", SPEC["models"][2] | {"t": 2}]}),
        ({"models.gat.offset": 2, "models": ["gat"]}, {"models": [{"type": "gat", "offset": 2}]}),
    ],
)
def test_a_change_touches_only_its_field(changes, difference):
    assert changed(changes) == SPEC | difference


def test_an_option_of_a_usual_model_keeps_the_other_usual_models():
    assert changed({"models.mlp_gat.R": 10}, {})["models"] == ["linear", {"type": "mlp_gat", "R": 10}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models.gat.offset": 2}, "NAME is one of: gcn, mlp_gat, t=0.5"),
        ({"models.gcn": 2}, "write models.NAME.OPTION"),
        ({"data.n.size": 2}, "n has no fields"),
        ({"data.distnace": None}, "cannot remove data.distnace"),
    ],
)
def test_a_path_that_leads_nowhere_is_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        changed(changes)
