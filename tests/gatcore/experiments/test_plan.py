import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gatcore
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import SpecError
from gatcore.experiments.plan import Plan, make_plan
from gatcore.experiments.twin_fit import fit_twin
from gatcore.limits import Limits
from tests.support.worlds import KNOWN, dataset_of

DATA = {"n": 100, "p": 0.5, "q": 0.1, "kappa": 1}
SLOW_MODELS = [{"type": "cat", "name": f"cat{index}"} for index in range(10)]


def with_data(**fields):
    return {"data": {**DATA, **fields}}


def facts(**changes):
    usual = {"nodes": 50, "edges": 80, "directed": False, "features": 4, "feature_values": 200, "splits": 0}
    classes = {"class_names": ["a", "b", "c"], "class_sizes": [20, 20, 10], "trained_classes": [0, 1]}
    return lambda name: DatasetFacts(**{**usual, **classes, **changes})


def refusal(spec, **arguments):
    with pytest.raises(SpecError) as caught:
        make_plan(spec, **arguments)
    return caught.value.faults


@pytest.mark.parametrize(
    ("spec", "pointer", "words"),
    [
        ([], "", "must be an object"),
        ({}, "/data", "is required"),
        ({"data": DATA, "trails": 3}, "/trails", "did you mean 'trials'"),
        ({"data": DATA, "trials": True}, "/trials", "integer"),
        ({"data": DATA, "name": "a\x00b"}, "/name", "NUL"),
        ({"data": DATA, "tags": ["\ud800"]}, "/tags/0", "surrogate"),
        ({"data": DATA, "training": {}}, "/training", "does not apply"),
        ({"data": DATA, "keep": ["weights"]}, "/keep/0", "no weights"),
        ({"data": DATA, "baseline": "gnc"}, "/baseline", "did you mean 'gcn'"),
        (with_data(sigmaa=1), "/data/sigmaa", "did you mean 'sigma'"),
        (with_data(q=math.nan), "/data/q", "finite"),
        (with_data(q=1.5), "/data/q", "less than or equal to 1"),
        (with_data(n=10.5), "/data/n", "integer"),
        (with_data(n=1), "/data/n", "greater than or equal to 2"),
        (with_data(distance=1), "/data/distance", "not both"),
        (with_data(source=["csbm"]), "/data/source", "unknown"),
        (with_data(n=10_000_001, p=0, q=0), "/data/n", "GATLAB_MAX_NODES"),
        (with_data(n=10_000_000) | {"models": SLOW_MODELS}, "/data", "GATLAB_MAX_TRIAL_SECONDS"),
        ({"data": {"p": 0.5, "q": 0.1, "kappa": 1}}, "/data/n", "is required"),
        ({"data": {"n": 9, "p": 0.5, "q": 0.1}}, "/data/kappa", "give kappa or distance"),
        ({"kind": "threshold", "data": DATA}, "/data/kappa", "not 'threshold'"),
        ({"data": DATA, "kappa_max": 3}, "/kappa_max", "belongs in the section 'threshold'"),
        ({"data": {"source": "dictionary_lookup", "k": 4}}, "/data/source", "applies to kind 'train'"),
        (with_data(edge_noise=1), "/data/edge_noise", "applies to kind 'train'"),
        ({"data": DATA, "models": ["gat", "lcat"]}, "/models/1", "applies to kind 'train'"),
        ({"data": DATA, "models": ["GAT"]}, "/models/0", "did you mean 'gat'"),
        ({"data": DATA, "models": [{"R": 1}]}, "/models/0/type", "is required"),
        ({"data": DATA, "models": ["gat", "gat"]}, "/models/1", "two models"),
        ({"data": DATA, "models": [{"type": "gcn", "R": 1}]}, "/models/0/R", "unknown field"),
        ({"data": DATA, "models": [{"type": "linear", "sign": 1}]}, "/models/0/sign", "unknown field"),
        ({"data": DATA, "models": [{"type": "gat", "sign": True}]}, "/models/0/sign", "1 or -1"),
        (
            {"data": DATA, "models": [{"type": "mlp_gat", "R": 1e-50}]},
            "/models/0/R",
            "must be 0, or at least",
        ),
        ({"data": DATA, "models": [{"type": "gatv2", "r": [1]}]}, "/models/0/r", "4 rows"),
        ({"data": DATA, "models": [{"type": "gatv2", "S": 3}]}, "/models/0/S", "list"),
        ({"data": DATA, "sweep": {"data.q": [0.1, 1.5]}}, "/sweep/data.q", "q = 1.5"),
        ({"data": DATA, "sweep": {"data.q": []}}, "/sweep/data.q", "at least one"),
        ({"data": DATA, "sweep": {"data.qq": [0.1]}}, "/sweep/data.qq", "did you mean 'data.q'"),
        ({"data": DATA, "sweep": {"data.source": ["csbm"]}}, "/sweep/data.source", "unknown path"),
        ({"data": DATA, "sweep": {"models.oracle.t": [1]}}, "/sweep/models.oracle.t", "unknown path"),
        (
            {"data": DATA, "sweep": {"data.q": {"start": 0, "stop": 1, "steps": 3, "scale": "log"}}},
            "/sweep/data.q/start",
            "positive",
        ),
        (
            {"data": DATA, "sweep": {"data.q": {"start": 0, "stop": 1, "steps": 10**15}}},
            "/sweep",
            "GATLAB_MAX_POINTS",
        ),
        ({"data": DATA, "trials": 1_000_001}, "/trials", "GATLAB_MAX_TRIALS"),
        ({**with_data(n=5000), "keep": ["edges"]}, "/keep", "GATLAB_MAX_KEPT_EDGES"),
        ({**with_data(p="100/n"), "sweep": {"data.n": [200, 50]}}, "/data/p", "(at data.n = 50)"),
    ],
)
def test_a_bad_spec_gets_one_fault_that_points_at_the_field(spec, pointer, words):
    (fault,) = refusal(spec)
    assert fault.pointer == pointer
    assert words in fault.detail


@pytest.mark.parametrize(
    ("data", "models", "changes", "pointer", "words"),
    [
        ({}, ["gat"], {}, "/data/one_vs_all", "is required"),
        ({"one_vs_all": "d"}, ["gcn"], {}, "/data/one_vs_all", "choose from a, b, c"),
        ({"one_vs_all": 0}, ["gcn"], {"class_names": ["1", "2", "3"]}, "/data/one_vs_all", "unknown class 0"),
        ({"one_vs_all": "a"}, ["gcn", "gat"], {"features": 0}, "/models/1", "needs features"),
        ({"one_vs_all": "a", "shift": 1}, ["gcn"], {"features": 0}, "/data/shift", "needs features"),
        ({}, ["gat"], {"class_names": [], "class_sizes": []}, "/models/0", "needs labels"),
        ({"one_vs_all": "c"}, ["gat"], {}, "/data/one_vs_all", "needs training nodes of this class"),
        ({"one_vs_all": "a"}, ["genie"], {}, "/models/0", "only on the source 'csbm'"),
    ],
)
def test_a_dataset_must_suit_the_models(data, models, changes, pointer, words):
    spec = {"data": {"source": "dataset", "name": "mine", **data}, "models": models}
    (fault,) = refusal(spec, facts=facts(**changes))
    assert fault.pointer == pointer
    assert words in fault.detail


def test_limits_can_be_set():
    (fault,) = refusal({"data": DATA}, limits=Limits(max_trial_bytes=1000))
    assert "GATLAB_MAX_TRIAL_BYTES" in fault.detail


def test_defaults_are_filled_in():
    spec = make_plan({"data": {**DATA, "n": 1e3}, "models": ["mlp_gat"]})[0].spec
    defaults = {"classes": 2, "sigma": 0.1, "d": 21, "labels": "balanced", "edge_sigma": 0.1}
    assert spec["data"] == {**DATA, "source": "csbm", "n": 1000, **defaults}
    one_layer = {"layers": 1, "corrected": False, "self_loops": True}
    assert spec["models"] == [{"type": "mlp_gat", "name": "mlp_gat", "sign": "auto", "R": 1, **one_layer}]
    assert (spec["kind"], spec["trials"], spec["seed"], spec["device"]) == ("ansatz", 10, 0, "auto")


def test_axes_form_a_grid_in_the_order_written():
    sweep = {
        "models.v1.5.R": np.array([1.0, 2.0]),
        "data.n": {"start": 100, "stop": 1000, "steps": 3, "scale": "log"},
    }
    data = {"p": 0.5, "q": 0.1, "kappa": 1}
    plan, costs = make_plan({"data": data, "models": [{"type": "mlp_gat", "name": "v1.5"}], "sweep": sweep})
    points = [plan.point(index) for index in range(plan.size)]
    assert [(point.models[0].R, point.data.n, point.data.d) for point in points] == [
        (gain, n, d) for gain in (1, 2) for n, d in ((100, 5), (316, 10), (1000, 21))
    ]
    assert list(points[1].coordinates.items()) == [("models.v1.5.R", 1), ("data.n", 316)]
    assert costs[2].seconds > costs[0].seconds


def test_a_linear_range_has_round_steps():
    plan, _ = make_plan({"data": DATA, "sweep": {"data.q": {"start": 0.1, "stop": 0.5, "steps": 5}}})
    assert plan.axes[0].values == [0.1, 0.2, 0.3, 0.4, 0.5]


@pytest.mark.parametrize("name", gatcore.PRESETS)
def test_a_resolved_spec_resolves_to_itself_and_to_the_same_points(name):
    written = gatcore.preset(name)
    written |= {"sample": 50} if "sample" in written else {}
    known = {
        "facts": facts(class_names=["0", "1"], class_sizes=[30, 20], splits=1),
        "twins": lambda name: fit_twin(dataset_of(KNOWN | {"n": 500})),
    }
    plan, _ = make_plan(written, **known)
    stored = json.loads(json.dumps(plan.spec))
    assert make_plan(stored, **known)[0].spec == plan.spec
    written["data"] |= {"fits": stored["data"]["fits"]} if "like" in written["data"] else {}
    ours, theirs = Plan.load(stored).point(plan.size - 1), Plan(written).point(plan.size - 1)
    assert (ours.data, ours.models, ours.settings) == (theirs.data, theirs.models, theirs.settings)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["n", "d*2", "gat", "csbm", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "steps"]), inner),
    max_leaves=4,
)
PATHS = [
    *(("data", field) for field in ("source", "n", "p", "sigma", "d", "labels", "kappa")),
    *(("models", 0, field) for field in ("type", "name", "S", "b", "r", "sign")),
    *(("sweep", path) for path in ("data.n", "data.labels", "models.gatv2.S")),
    *((field,) for field in ("kind", "data", "models", "sweep", "baseline", "keep", "threshold", "seed")),
]


@settings(max_examples=600)
@given(st.sampled_from(PATHS), JSON)
def test_any_value_anywhere_is_accepted_or_refused_but_never_crashes(path, value):
    spec = section = {**with_data(q="d/n/2"), "models": [{"type": "gatv2"}], "sweep": {}}
    for step in path[:-1]:
        section = section[step]
    section[path[-1]] = value
    try:
        outcome = make_plan(spec)[0].spec
    except SpecError as error:
        outcome = [fault.detail for fault in error.faults]
    assert outcome
    json.dumps(outcome, allow_nan=False)


def test_a_spec_error_crosses_between_processes():
    error = SpecError(refusal(with_data(q=2)))
    assert pickle.loads(pickle.dumps(error)).faults == error.faults


def test_the_light_half_loads_neither_torch_nor_numba():
    code = (
        "import sys, gatcore.experiments.aggregate, gatcore.studies.verify;"
        "import gatcore.experiments.plan, gatcore.experiments.schema as schema;"
        "[gatcore.experiments.plan.make_plan(gatcore.preset(n)) for n in ('phase-diagram', 'trained-csbm')];"
        "schema.spec_schema(); print({'torch', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
