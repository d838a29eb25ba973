"""`tune`, `models.*`, a model's own `training`, recipes and kept predictions, run in this process."""

import numpy as np
import pytest

from gatcore.errors import SpecError
from gatcore.experiments.plan import make_plan
from gatcore.limits import Limits
from gatcore.results.kept import prediction_rows
from tests.support.datasets import Importer, npz
from tests.support.training import CSBM, spec, train

SHORT = {"epochs": 8}
WEAK = CSBM | {"kappa": 0.5}


def plan_of(*arguments, **fields):
    return make_plan(spec(*arguments, **fields))[0]


def candidates(plan, point=0):
    return plan.candidates(plan.point(point))


def test_each_trial_reports_the_candidate_that_did_best_on_its_validation_nodes():
    grid = {"models.*.depth": [1, 2], "training.lr": [0.03, 0.05]}
    common = {"trials": 3, "training": SHORT, "baseline": "mlp"}
    tuned = train(WEAK, ["mlp", "gcn"], tune=grid, **common)
    swept = train(WEAK, ["mlp", "gcn"], sweep=grid, **common)
    winners = set()
    for record in tuned.trials:
        for name, model in record["models"].items():
            apart = [it["models"][name] for it in swept.trials if it["trial"] == record["trial"]]
            scores = [it["metrics"]["val_accuracy"] for it in apart]
            best = scores.index(max(scores))
            winners.add(best)
            assert [it["validation"] for it in model["candidates"]] == scores
            assert [it["chosen"] for it in model["candidates"]] == [at == best for at in range(4)]
            assert model["metrics"] == apart[best]["metrics"]
    assert len(winners) > 1
    for row in tuned.results:
        counts = [choice["trials"] for choice in row["chosen"]]
        assert (sum(counts), counts) == (3, sorted(counts, reverse=True))
        assert row["chosen"][0]["values"].keys() == grid.keys()
        assert row["chosen_by"] == "val_accuracy"
    assert tuned.results[1]["difference"]["metrics"]["test_accuracy"]["ci95"]


def test_every_test_metric_has_a_validation_twin_and_the_main_one_decides():
    (row,) = train(
        models=["mlp"], tune={"models.mlp.width": [2, 4]}, metric="test_roc_auc", training=SHORT
    ).results
    tested = {name.removeprefix("test_") for name in row["metrics"] if name.startswith("test_")}
    assert {"accuracy", "balanced_accuracy", "roc_auc"} <= tested
    assert all(row["metrics"][f"val_{name}"] for name in tested)
    assert row["chosen_by"] == "val_roc_auc"


def test_shuffling_the_test_labels_changes_no_choice_and_no_prediction(tmp_path):
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 1], 40)
    features = (random.normal(size=(120, 5)) + labels[:, None] / 2).astype(np.float32)
    edges, part = random.integers(120, size=(2, 400)), np.arange(120) % 4
    masks = {"train_mask": part < 2, "val_mask": part == 2, "test_mask": part == 3}
    shuffled = labels.copy()
    shuffled[part == 3] = random.permutation(labels[part == 3])

    def outcome(y):
        return train(
            {"source": "dataset", "name": "graph"},
            ["majority", "mlp", "gat"],
            datasets={
                "graph": Importer(tmp_path)(file=npz(x=features, edge_index=edges, y=y, **masks)).dataset
            },
            recipe="residual",
            tune={"models.*.depth": [1, 2], "training.lr": [0.003, 0.03]},
            training=SHORT | {"class_weights": "balanced", "monitor": "roc_auc"},
            keep=["predictions"],
            trials=2,
        )

    def choices(found):
        return [model.get("candidates") for record in found.trials for model in record["models"].values()]

    def predictions(found):
        return [[(*row[:2], *row[3:]) for row in prediction_rows(kept.data)] for kept in found.kept]

    first, second = outcome(labels), outcome(shuffled)
    assert choices(first) == choices(second)
    assert predictions(first) == predictions(second)
    assert len(predictions(first)) == 6
    assert first.results[1]["metrics"]["test_roc_auc"] != second.results[1]["metrics"]["test_roc_auc"]


def test_kept_predictions_are_the_winners_and_give_the_reported_accuracy():
    found = train(
        WEAK, ["gcn"], tune={"training.lr": [1e-6, 0.05]}, keep=["predictions"], trials=2, training=SHORT
    )
    for record, kept in zip(found.trials, found.kept, strict=True):
        rows = list(prediction_rows(kept.data))
        right = [label == guess for _, split, label, guess, _ in rows if split == "test"]
        assert (kept.trial, len(rows)) == (record["trial"], 120)
        assert np.mean(right) == pytest.approx(record["models"]["gcn"]["metrics"]["test_accuracy"])
        assert all(0.5 <= row[4] <= 1 for row in rows)


def test_a_diverged_candidate_loses_and_a_model_diverges_only_if_all_of_its_candidates_do():
    models = [{"type": "mlp", "depth": 8}]
    (record,) = train(models=models, tune={"training.lr": [1e9, 0.01]}, training=SHORT).trials
    lost, won = record["models"]["mlp"]["candidates"]
    assert (lost["validation"], lost["chosen"], won["chosen"]) == (None, False, True)
    assert not record["models"]["mlp"].get("diverged")
    (row,) = train(models=models, tune={"training.lr": [1e9, 1e8]}, training=SHORT).results
    assert (row["diverged"], row["chosen"]) == (1, [])


@pytest.mark.parametrize(("rates", "noted"), [([1e-7, 1e-6, 0.05], True), ([1e-7, 0.05, 1e9], False)])
def test_a_winner_at_the_edge_of_its_grid_gets_a_note(rates, noted):
    models = [{"type": "mlp", "depth": 8, "block": "residual", "dropout": 0}]
    (row,) = train(models=models, tune={"training.lr": rates}, training={"epochs": 30}, trials=2).results
    assert row["chosen"] == [{"values": {"training.lr": 0.05}, "trials": 2}]
    assert any("edge of its grid" in note for note in row["notes"]) == noted


def test_the_wildcard_reaches_the_models_that_have_the_field_unless_a_name_says_otherwise():
    tune = {"models.*.heads": [1, 2], "models.*.depth": [1, 2, 3], "models.gat.depth": [4]}
    found = candidates(plan_of(models=["majority", "gcn", "gat"], tune=tune))
    assert [it.model.name for it in found] == ["majority", *["gcn"] * 3, *["gat"] * 2]
    assert [(it.model.heads, it.model.depth) for it in found[4:]] == [(1, 4), (2, 4)]


def test_a_model_named_like_the_wildcard_keeps_its_meaning():
    plan = plan_of(models=["gat", {"type": "gcn", "name": "*"}], sweep={"models.*.depth": [5]})
    assert [model.depth for model in plan.point(0).models] == [1, 5]


def test_a_models_own_training_overrides_the_specs_even_where_that_is_tuned():
    models = ["gcn", {"type": "gat", "training": {"lr": 0.3}}]
    tune = {"training.lr": [0.1, 0.2], "models.gat.training.epochs": [5, 6]}
    found = candidates(plan_of(models=models, tune=tune, training={"epochs": 7}))
    assert [(it.settings.lr, it.settings.epochs) for it in found] == [(0.1, 7), (0.2, 7), (0.3, 5), (0.3, 6)]


def test_a_recipe_gives_defaults_and_the_spec_wins_over_them():
    (released,), (residual,) = (
        plan_of(models=[{"type": "gat", "depth": 5}], **recipe).point(0).models
        for recipe in ({}, {"recipe": "residual"})
    )
    assert (released.block, residual.block, residual.depth) == ("plain", "residual", 5)


def test_a_resolved_spec_resolves_to_itself():
    models = ["mlp", {"type": "gat", "training": {"lr": 0.3}}]
    tune = {"models.*.width": {"start": 4, "stop": 16, "steps": 3, "scale": "log"}, "training.epochs": [3, 4]}
    plan = plan_of(
        models=models, tune=tune, recipe="feedforward", sweep={"models.gat.training.patience": [1, 2]}
    )
    again = make_plan(plan.spec)[0]
    assert again.spec == plan.spec
    assert [it.model.width for it in candidates(again, 1)][:6:2] == [4, 8, 16]


def test_the_estimate_counts_every_candidate():
    (one,), (four,) = (make_plan(spec(tune={"training.lr": rates}))[1] for rates in ([1], [1, 2, 3, 4]))
    assert four.seconds == pytest.approx(4 * one.seconds)
    assert four.memory_bytes == one.memory_bytes


@pytest.mark.parametrize(
    ("fields", "pointer", "words"),
    [
        ({"tune": {"data.n": [10, 20]}}, "/tune/data.n", "put it in `sweep`"),
        ({"tune": {"models.*.dept": [1]}}, "/tune/models.*.dept", "models.*.depth"),
        ({"tune": {"models.*.depth": [1, 0]}}, "/tune/models.*.depth", "depth = 0"),
        (
            {"tune": {"training.lr": [1]}, "sweep": {"training.lr": [2]}},
            "/tune/training.lr",
            "also in `sweep`",
        ),
        ({"tune": {"training.lr": [1]}, "models": ["majority"]}, "/tune/training.lr", "changes no model"),
        (
            {"tune": {"training.lr": [1]}, "data": CSBM | {"val_fraction": 0}},
            "/data/val_fraction",
            "validation",
        ),
        ({"tune": {"training.lr": {"start": 1, "stop": 2, "steps": 10**9}}}, "/tune", "GATLAB_MAX_POINTS"),
        ({"tune": {"models.gat.R": [1]}, "kind": "ansatz"}, "/tune", "does not apply to kind"),
        ({"recipe": "residual", "kind": "ansatz"}, "/recipe", "does not apply to kind"),
        ({"models": [{"type": "gat", "training": {"rate": 1}}]}, "/models/0/training/rate", "unknown"),
        ({"keep": ["predictions"], "trials": 1000}, "/keep", "GATLAB_MAX_KEPT_BYTES"),
        ({"keep": ["weights"], "models": [{"type": "mlp", "width": 900, "depth": 3}]}, "/keep", "of weights"),
    ],
)
def test_a_fault_is_named_where_it_was_written(fields, pointer, words):
    with pytest.raises(SpecError) as caught:
        make_plan(spec() | fields, Limits(max_kept_bytes=10**6))
    (fault,) = caught.value.faults
    assert fault.pointer == pointer
    assert words in fault.detail
