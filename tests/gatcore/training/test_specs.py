import pytest

from gatcore import SpecError
from gatcore.experiments.plan import make_plan
from tests.support.training import CSBM, spec

LOOKUP = {"source": "dictionary_lookup", "k": 5}
CONTEXTUAL = {"source": "contextual", "n": 100, "features": 10}


@pytest.mark.parametrize(
    ("raw", "at", "cause"),
    [
        (spec(models=["mlp", {"type": "gat", "width": 10**7}]), "/models/1", "GiB"),
        (spec(CSBM | {"n": 10**6}), "/data", "GATLAB_MAX_TRIAL_BYTES"),
        (spec(CSBM | {"n": 10**8}), "/data/n", "GATLAB_MAX_NODES"),
        (spec(models=[{"type": "gcn", "heads": 2}]), "/models/0/heads", "unknown field"),
        (spec(models=[{"type": "gat", "dropout": 1}]), "/models/0/dropout", "less than 1"),
        (spec(models=["amp_bp"]), "/models/0", "only on the source 'contextual'"),
        (spec(models=[{"type": "gatv2", "R": 2}]), "/models/0/R", "init 'ansatz'"),
        (spec(models=[{"type": "gatv2", "init": "ansatz", "width": 3}]), "/models/0/width", "at least 4"),
        (spec(models=[{"type": "mlp_gat", "init": "ansatz", "depth": 2}]), "/models/0/depth", "must be 1"),
        (spec(LOOKUP, [{"type": "mlp_gat", "init": "ansatz"}]), "/models/0/init", "two classes"),
        (spec(training={"batch_size": 4}), "/training/batch_size", "dictionary_lookup"),
        (spec(CSBM | {"proportions": [1, 2, 3]}), "/data/proportions", "classes is 2"),
        (spec(CSBM | {"classes": 4, "d": 2}), "/data/d", "3 dimensions"),
        (spec(CSBM | {"proportions": [1, 1000]}), "/data/n", "every class"),
        (spec(CSBM | {"edge_noise": 5}), "/data/edge_noise", "unjoined pairs"),
        (spec(CSBM | {"train_fraction": 0.8}), "/data/train_fraction", "no test nodes"),
        (spec(CONTEXTUAL | {"phi": 0, "train_fraction": 0}), "/data/train_fraction", "nothing to learn"),
        (spec(CONTEXTUAL | {"phi": 0, "mu": 1}), "/data/mu", "either phi"),
        (spec(CONTEXTUAL | {"mu": 1}), "/data/lambda", "both lambda and mu"),
        (spec(CONTEXTUAL | {"lambda": -3, "mu": 1}), "/data/lambda", "√degree"),
    ],
)
def test_a_spec_that_cannot_run_is_refused(raw, at, cause):
    with pytest.raises(SpecError) as refusal:
        make_plan(raw)
    (fault,) = refusal.value.faults
    assert fault.pointer == at
    assert cause in fault.detail


def test_defaults_follow_the_source_and_survive_resubmission():
    plan, _ = make_plan(spec(LOOKUP, ["gatv2"]))
    (model,) = plan.spec["models"]
    assert (model["width"], model["heads"], model["share_weights"], model["self_loops"]) == (
        128,
        1,
        True,
        False,
    )
    assert make_plan(plan.spec)[0].spec == plan.spec


def test_lambda_can_be_swept_and_be_a_formula():
    plan, _ = make_plan(spec(CONTEXTUAL | {"mu": 1}, sweep={"data.lambda": [0.5, "sqrt(degree - 1)"]}))
    assert [plan.point(index).data.graph_signal for index in range(2)] == [0.5, 2]
