import numpy as np
import pytest
import torch

from gatcore import SpecError
from gatcore.datasets import read
from gatcore.experiments.plan import make_plan
from gatcore.model import Model
from gatcore.nn import load_network
from gatcore.sources.csbm import Csbm
from gatcore.sources.dataset import DatasetSource
from gatcore.training.batches import edge_index
from gatcore.training.model import TrainedModel
from gatcore.training.models import MODELS
from gatcore.training.recipes import recipe_defaults
from gatcore.training.settings import Training
from tests.support.training import CSBM, means, sample_of, spec, train

BLOCKS = ["plain", "residual", "feedforward"]


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("layer", ["mlp", "gat"])
def test_kept_weights_hold_the_best_epochs_batch_statistics(layer, block):
    model = {"type": layer, "block": block, "norm": "batch", "depth": 2, "dropout": 0.2}
    raw = spec(CSBM | {"kappa": 0.5}, [model], training={"patience": 20, "lr": 0.05}, keep=["weights"])
    outcome = train(raw["data"], raw["models"], training=raw["training"], keep=raw["keep"])
    scores, sample = means(outcome.results[0]), sample_of(raw["data"])
    assert 0 < scores["best_epoch"] < scores["epochs"]
    network = load_network(outcome.kept[0].data)
    steps = {count.item() for name, count in network.named_buffers() if name.endswith("num_batches_tracked")}
    assert steps == {scores["best_epoch"]}
    predicted = network(torch.tensor(sample.features), edge_index(sample.stored_graph)).argmax(1).numpy()
    assert (predicted == sample.labels)[sample.split.test].mean() == pytest.approx(scores["test_accuracy"])
    stored = sum(tensor.nbytes for tensor in network.state_dict().values())
    assert stored <= make_plan(raw)[1][0].weight_bytes <= 3 * stored


@pytest.mark.parametrize(
    ("model", "at", "cause"),
    [
        ({"type": "gat", "block": "residual", "residual": True}, "residual", "only to block 'plain'"),
        ({"type": "gatv2", "block": "feedforward", "init": "ansatz"}, "block", "must be 'plain'"),
        ({"type": "gatv2", "norm": "layer", "init": "ansatz"}, "norm", "must be 'none'"),
    ],
)
def test_options_of_the_plain_block_are_refused_in_the_others(model, at, cause):
    with pytest.raises(SpecError) as refusal:
        make_plan(spec(models=[model]))
    (fault,) = refusal.value.faults
    assert fault.pointer == f"/models/0/{at}"
    assert cause in fault.detail


@pytest.mark.parametrize("recipe", ["residual", "feedforward"])
def test_a_recipe_gives_every_network_the_same_hidden_width(recipe):
    networks = [model for model in MODELS.values() if issubclass(model, TrainedModel)]
    defaults = [recipe_defaults(recipe, model) for model in networks]
    assert len({(it["block"], it.get("heads", 1) * it["width"]) for it in defaults}) == 1
    assert Training(**recipe_defaults(recipe, Training)) != Training()
    assert recipe_defaults(recipe, DatasetSource).keys() <= {"scaling"}
    assert recipe_defaults(recipe, Csbm) == recipe_defaults(recipe, Model) == {}
    assert recipe_defaults("citation", networks[0]) == {}


def test_the_uniform_control_is_the_mean_gcn_and_reports_no_scores():
    shape = {"depth": 2, "width": 8}
    models = [
        {"type": "gat", "uniform": True, **shape},
        {"type": "lcat", "uniform": True, **shape},
        {"type": "gatv2", "uniform": True},
        {"type": "gcn", "normalization": "mean", **shape},
    ]
    *controls, gcn = train(CSBM, models, training={"epochs": 5}).results
    for row in controls:
        assert means(row)["entropy"] == pytest.approx(1)
        assert means(row).keys() == means(gcn).keys()
        assert "rank_reversals" not in row["theory"]


def test_a_separate_self_has_no_loop_and_is_sage_under_uniform_attention():
    models = ["sage", {"type": "gat", "separate_self": True, "uniform": True}]
    outcome = train(CSBM, models, training={"epochs": 0}, keep=["weights"])
    assert [means(row)["gamma_self_mean"] for row in outcome.results] == [None, None]
    sage, gat = (load_network(kept.data) for kept in outcome.kept)
    assert sage.load_state_dict(gat.state_dict(), strict=False).missing_keys == []
    sample = sample_of(CSBM)
    inputs = torch.tensor(sample.features), edge_index(sample.stored_graph)
    torch.testing.assert_close(sage(*inputs), gat(*inputs))


@pytest.mark.long
def test_gate_switches_off_neighbours_that_say_nothing(tmp_path):
    """The test of Mustafa and Burkholz: the edges are random, and each node's features give its label."""
    random = np.random.default_rng(0)
    labels, pairs = random.integers(8, size=1000), np.triu(random.random((1000, 1000)) < 0.01, 1)
    np.savez(tmp_path / "random.npz", edge_index=np.nonzero(pairs), x=np.eye(8)[labels], y=labels)
    dataset = read(tmp_path / "random.npz")
    model = {"type": "gate", "block": "plain", "depth": 1, "heads": 1, "dropout": 0, "attention_dropout": 0}
    data = {"source": "dataset", "name": "random", "scaling": "none"}
    (row,) = train(data, [model], datasets={"random": dataset}, training={"weight_decay": 0}).results
    assert means(row)["gamma_self_mean"] > 0.9
    assert means(row)["test_accuracy"] == 1
