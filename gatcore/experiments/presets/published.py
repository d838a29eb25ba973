"""Rows of two published tables, at their authors' settings. Both papers run every epoch, on ten splits."""

from typing import Any

from gatcore.experiments.presets.definition import Preset


def _spec(name: str, recipe: str, dataset: str, models: list[Any], **training: Any) -> dict[str, Any]:
    return {
        "kind": "train",
        "name": name,
        "recipe": recipe,
        "data": {"source": "dataset", "name": dataset},
        "models": models,
        "training": {**training, "patience": training["epochs"]},
        "metric": f"test_{training['monitor']}",
        "trials": 10,
    }


def _luo(
    dataset: str, reported: str, depths: dict[str, int], width: int, dropout: float, **training: Any
) -> Preset:
    name = f"luo-{dataset.removesuffix('_filtered')}"
    shared = {"norm": "batch", "width": width, "dropout": dropout}
    models = [{"type": it, "depth": depth, **shared} for it, depth in depths.items()]
    return Preset(
        name,
        f"Residual networks on {dataset}",
        f"The settings of Luo, Shi and Wu (2024), who report {reported}.",
        _spec(name, "residual", dataset, models, lr=0.01, **training),
    )


def _platonov(dataset: str, reported: str) -> Preset:
    name, attention = f"platonov-{dataset}", {"type": "gat", "heads": 8, "width": 64}
    models: list[Any] = [{"type": it, "width": 512} for it in ("mlp", "gcn", "sage")]
    models += [attention, attention | {"name": "gat-sep", "separate_self": True}]
    spec = _spec(name, "feedforward", dataset, models, epochs=1000, lr=3e-5, monitor="roc_auc")
    return Preset(
        name,
        f"Feedforward networks on {dataset}",
        f"The settings of Platonov et al. (2023), who report {reported}. It takes days without a GPU.",
        spec | {"tune": {"models.*.depth": [1, 2, 3, 4, 5]}},
    )


PRESETS = [
    _luo(
        "chameleon_filtered",
        "an accuracy of 44.13% for gat",
        depths={"gat": 2},
        width=256,
        dropout=0.7,
        epochs=200,
        weight_decay=1e-3,
        monitor="accuracy",
    ),
    _luo(
        "squirrel_filtered",
        "an accuracy of 45.01% for gcn",
        depths={"gcn": 4},
        width=256,
        dropout=0.7,
        epochs=500,
        weight_decay=5e-4,
        monitor="accuracy",
    ),
    _luo(
        "minesweeper",
        "a ROC AUC of 97.86% for gcn and 97.73% for gat",
        depths={"gcn": 12, "gat": 15},
        width=64,
        dropout=0.2,
        epochs=2000,
        weight_decay=0,
        monitor="roc_auc",
    ),
    _platonov("minesweeper", "ROC AUCs from 50.89% for mlp to 93.91% for gat-sep"),
    _platonov("tolokers", "ROC AUCs from 72.95% for mlp to 83.78% for gat-sep"),
]
