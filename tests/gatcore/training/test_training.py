import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import gatcore
from gatcore.datasets import load_named, read
from gatcore.experiments.plan import make_plan
from gatcore.experiments.presets.trained import PRESETS
from gatcore.experiments.trials import run_trials
from gatcore.nn import load_network
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.runtime import Runtime
from tests.support.training import CSBM, means, spec, train

ALL_MODELS = ["mlp", "gcn", "gat", "gatv2", "mlp_gat", "dot", "lcat"]
CORA = {"source": "dataset", "name": "cora"}
DEEP = {"depth": 2, "heads": 3, "dropout": 0.2, "attention_dropout": 0.6, "residual": True}


def test_every_model_learns_three_unequal_classes():
    data = CSBM | {"n": 240, "kappa": 3, "q": 0.03, "classes": 3, "proportions": [3, 2, 1]}
    outcome = train(data, ALL_MODELS, training={"epochs": 80, "lr": 0.03})
    assert [means(row)["test_balanced_accuracy"] > 0.9 for row in outcome.results] == [True] * len(ALL_MODELS)
    assert [len(row["by_class"]) for row in outcome.attention] == [9] * (len(ALL_MODELS) - 1)
    assert means(outcome.results[-1])["lambda_1"] != 0.5


@pytest.mark.long
def test_a_short_run_on_cora_nears_the_published_accuracy(shared_data):
    outcome = train(CORA, training={"epochs": 150})
    assert means(outcome.results[0])["test_accuracy"] > 0.79
    assert [(row["layer"], row["head"]) for row in outcome.attention] == [*((0, h) for h in range(8)), (1, 0)]
    for row in outcome.attention:
        groups = row["groups"]
        assert (groups["self"]["count"], groups["intra"]["count"], groups["inter"]["count"]) == (
            2708,
            8550,
            2006,
        )
        assert row["rank_reversals"] == 0


def test_one_gatv2_head_solves_the_dictionary_and_one_gat_head_cannot():
    outcome = train({"source": "dictionary_lookup", "k": 10}, ["gat", "gatv2"], training={"epochs": 8})
    static, dynamic = map(means, outcome.results)
    assert (static["epochs"], static["rank_reversals"]) == (8, 0)
    assert max(static["train_accuracy"], static["test_accuracy"]) < 0.4
    assert dynamic["test_accuracy"] == 1
    assert dynamic["rank_reversals"] > 0.1
    static_keys, dynamic_keys = (np.argmax(row["matrix"], axis=1).tolist() for row in outcome.attention)
    assert len(set(static_keys)) == 1
    assert dynamic_keys == list(range(10))


def test_a_trial_depends_on_neither_its_shard_nor_the_other_models():
    raw = spec(models=["mlp", {"type": "gatv2", **DEEP}], training={"epochs": 5}, trials=3)
    together = gatcore.run(raw).trials
    plan, _ = make_plan(raw | {"models": raw["models"][1:]})
    (alone,) = run_trials(plan, range(1), range(2, 3), Runtime())
    assert alone.record["models"]["gatv2"] == together[2]["models"]["gatv2"] != together[1]["models"]["gatv2"]


def test_training_leaves_the_callers_generator_and_threads_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    gatcore.run(spec(training={"epochs": 1}), threads=threads + 1)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_the_reference_back_end_trains_to_the_same_place():
    raw = spec(models=[{"type": "lcat", **DEEP}], training={"epochs": 5})
    fused, plain = (gatcore.run(raw, backend=name).results[0] for name in ("cpu", "reference"))
    assert fused["curves"]["val_loss"] == pytest.approx(plain["curves"]["val_loss"], abs=1e-4)


@pytest.mark.parametrize(("monitor", "best_of"), [("loss", min), ("accuracy", max)])
def test_early_stopping_returns_to_the_best_validation_epoch(monitor, best_of):
    data = CSBM | {"kappa": 0.7, "d": 100}
    (row,) = train(data, ["mlp"], training={"patience": 7, "monitor": monitor}).results
    found, curves = means(row), row["curves"]
    best = int(found["best_epoch"])
    assert found["epochs"] == best + 7 == curves["epoch"][-1]
    assert curves[f"val_{monitor}"][best] == best_of(curves[f"val_{monitor}"])
    for name in ("train_accuracy", "val_accuracy"):
        assert found[name] == pytest.approx(curves[name][best], abs=1e-5)


def test_test_labels_never_reach_the_weights(shared_data):
    cora = load_named("cora")
    scrambled = replace(cora, labels=np.where(cora.split(0, 0).test, 0, cora.labels))
    first, second = (
        train(CORA, ["gcn"], training={"epochs": 8}, keep=["weights"], datasets={"cora": dataset})
        for dataset in (cora, scrambled)
    )
    torch.testing.assert_close(*(load_network(it.kept[0].data).state_dict() for it in (first, second)))
    assert first.results[0]["curves"] == second.results[0]["curves"]


def test_without_validation_nodes_every_epoch_runs_and_curves_stay_short():
    shares = []
    raw = spec(CSBM | {"val_fraction": 0}, ["mlp"], training={"epochs": 400, "patience": 1})
    (row,) = gatcore.run(raw, progress=shares.append).results
    assert (means(row)["best_epoch"], means(row)["val_accuracy"]) == (400, None)
    assert len(row["curves"]["epoch"]) <= 200
    assert shares == sorted(shares)
    assert (len(shares) > 400, shares[-1]) == (True, 1)


@pytest.mark.parametrize("lr", [1e4, 1e300])
def test_diverged_trials_are_counted_and_left_out(lr):
    outcome = train(sweep={"training.lr": [0.01, lr]}, training={"epochs": 5}, trials=2, keep=["weights"])
    steady, wild = outcome.results
    assert (steady["diverged"], wild["diverged"], wild["metrics"]) == (0, 2, {})
    assert [kept.point for kept in outcome.kept] == [0]
    json.dumps(outcome.trials, allow_nan=False)


def test_summaries_describe_the_exported_coefficients():
    outcome = train(models=[{"type": "gatv2", **DEEP}], training={"epochs": 30, "lr": 0.05}, keep=["edges"])
    kept = np.load(io.BytesIO(outcome.kept[0].data))
    sources, targets = kept["sources"], kept["targets"]
    sizes, loops, same = np.bincount(targets), sources == targets, (sources < 60) == (targets < 60)
    for row, gamma in zip(outcome.attention, kept["gammas"].astype(float), strict=True):
        assert np.bincount(targets, gamma) == pytest.approx(1, abs=1e-6)
        for name, chosen in {"self": loops, "intra": same & ~loops, "inter": ~same}.items():
            expected = {"count": chosen.sum(), "mean": gamma[chosen].mean(), "std": gamma[chosen].std()}
            assert row["groups"][name] == pytest.approx(expected)
        entropies = np.bincount(targets, -gamma * np.log(gamma)) / np.log(sizes)
        assert row["entropy"] == pytest.approx(entropies.mean())
        counts, _ = np.histogram(np.minimum(gamma * sizes[targets], 3.9)[~same], row["histogram"]["edges"])
        assert row["histogram"]["inter"] == counts.tolist()


def test_a_directed_graph_without_features_and_with_gaps_in_its_labels(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,label\na,x\nb,x\nc,x\nd,y\ne,y\nf,y\ng,\nalone,y\n")
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nd,e\ne,f\ng,a\nc,d\n")
    dataset = read(nodes=tmp_path / "nodes.csv", edges=tmp_path / "edges.csv", directed=True)
    data = {"source": "dataset", "name": "small"}
    outcome = train(data, ALL_MODELS, training={"epochs": 3}, datasets={"small": dataset})
    assert not any(row["diverged"] for row in outcome.results)
    for row in outcome.attention:
        counts = {(pair["target"], pair["source"]): pair["count"] for pair in row["by_class"]}
        assert counts == {("x", "x"): 2, ("y", "y"): 2, ("y", "x"): 1}


def test_a_graph_without_edges_has_undefined_attention_metrics():
    (row,) = train(CSBM | {"p": 0, "q": 0}, ["gatv2"], training={"epochs": 2}).results
    undefined = {name for name, value in means(row).items() if value is None}
    assert {"entropy", "rank_reversals", "edge_auc", "gamma_intra_mean"} <= undefined


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_each_preset_runs_at_its_last_point(preset, shared_data):
    plan, _ = make_plan(preset.spec | {"training": {"epochs": 1}}, facts=lambda name: load_named(name).facts)
    (output,) = run_trials(plan, range(plan.size - 1, plan.size), range(1), Runtime(load_dataset=load_named))
    assert all(model["metrics"]["test_accuracy"] > 0 for model in output.record["models"].values())


def test_roc_auc_counts_ties_as_a_half():
    assert roc_auc(np.array([0.1, 0.4, 0.4, 0.8]), np.array([False, False, True, True])) == 3.5 / 4
    assert roc_auc(np.array([0.1, 0.4]), np.array([True, True])) is None


def test_a_run_on_the_processor_seeds_no_card(monkeypatch):
    """Without a card, torch queues such a call for the moment that one is first used."""
    seeded = []
    for name in ("manual_seed", "manual_seed_all"):
        monkeypatch.setattr(torch.cuda, name, seeded.append)
    gatcore.run(spec(training={"epochs": 1}))
    assert seeded == []
    torch.manual_seed(7)
    assert seeded == [7]
