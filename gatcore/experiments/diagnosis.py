"""The tuned training that a `diagnose` spec stands for.

A stored job holds only the short spec, so a released effort must never change.
"""

from typing import Any, NamedTuple

from gatcore.errors import spec_error
from gatcore.experiments.spec import Effort, Spec
from gatcore.sources.source import Size, Source
from gatcore.specs.validation import unknown

FAMILIES = {
    "no_graph": ("majority", "mlp", "mlp_wide"),
    "no_attention": ("uniform", "gcn"),
    "static": ("gat", "gat_4_heads"),
    "dynamic": ("gatv2", "dot_4_heads"),
}
"""From the simplest on. Each has two networks, and so the same budget."""

LEAST_LABELS = 25
LEAST_CLASS_SIZE = 5
MOST_TRIALS = 100

_TRAINING_FOR: dict[str, dict[str, Any]] = {
    "test_accuracy": {"monitor": "accuracy"},
    "test_roc_auc": {"monitor": "roc_auc"},
    "test_balanced_accuracy": {"monitor": "loss", "class_weights": "balanced"},
}
_DATA_DEFAULTS = {"scaling": "per_column", "splits": "auto"}


class Budget(NamedTuple):
    """It counts candidates and steps, never seconds, so that a slower machine gives the same answer."""

    trials: int
    steps: int
    patience: int
    channels: int
    styles: list[str]
    """Every network is tried in each of these. The ceiling takes the last."""


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(3, 200, 40, 32, ["regularised", "depth_2"]),
    "standard": Budget(5, 200, 40, 32, ["regularised", "depth_3"]),
    "thorough": Budget(10, 500, 100, 64, ["depth_1", "regularised", "depth_2", "depth_3", "depth_5"]),
}


def expand(spec: Spec, source: type[Source]) -> Spec:
    budget, metric = BUDGETS[spec.effort], spec.metric or "test_accuracy"
    trials = spec.trials if "trials" in spec.model_fields_set else budget.trials
    if metric not in _TRAINING_FOR:
        raise spec_error("/metric", unknown("metric for a diagnosis", metric, _TRAINING_FOR))
    if not 2 <= trials <= MOST_TRIALS:
        raise spec_error("/trials", f"must be from 2 to {MOST_TRIALS} in a diagnosis")
    models = [{"type": "survey"}, {"type": "majority"}, *_networks(budget.channels)]
    tune: dict[str, Any] = {"models.*.style": budget.styles}
    # The ceiling is told the labels of one graph, so it cannot train on batches of others.
    if source.steps_per_epoch is None:
        models.append({"type": "ceiling", "width": budget.channels, "self_loops": False})
        tune["models.ceiling.style"] = budget.styles[-1:]
        tune["models.ceiling.t"] = [1.0, -1.0, 4.0, -4.0, 16.0, -16.0]
    epochs = budget.steps // (source.steps_per_epoch or 1)
    defaults = {name: value for name, value in _DATA_DEFAULTS.items() if name in source.model_fields}
    design = {
        "data": defaults | spec.data,
        "recipe": "residual",
        "models": models,
        "tune": tune,
        "training": {"epochs": epochs, "patience": budget.patience, **_TRAINING_FOR[metric]},
        "trials": trials,
    }
    return spec.model_copy(update=design)


def _networks(channels: int) -> list[dict[str, Any]]:
    """The residual block gives each node a path of its own.

    So attention needs no self-loop, with which it would get credit for merely ignoring the graph.
    """
    one_head = {"heads": 1, "width": channels, "self_loops": False}
    four_heads = one_head | {"heads": 4, "width": channels // 4}
    return [
        {"type": "mlp", "width": channels},
        {"type": "mlp", "name": "mlp_wide", "width": 2 * channels},
        {"type": "gat", "name": "uniform", "uniform": True, **one_head},
        {"type": "gcn", "width": channels},
        {"type": "gat", **one_head},
        {"type": "gat", "name": "gat_4_heads", **four_heads},
        {"type": "gatv2", **one_head},
        {"type": "dot", "name": "dot_4_heads", **four_heads},
    ]


def check_answerable(size: Size, metric: str | None) -> None:
    sizes = sorted((it for it in size.labelled_by_class if it), reverse=True)
    if not sizes:
        cause = "no node has a label, so there is nothing to predict"
    elif len(sizes) == 1:
        cause = "all the labelled nodes are in one class, so there is nothing to predict"
    elif sum(sizes) < LEAST_LABELS:
        cause = (
            f"{sum(sizes):.0f} labelled nodes are too few to train, tune and test on; it takes {LEAST_LABELS}"
        )
    elif sizes[1] < LEAST_CLASS_SIZE:
        cause = (
            f"the second largest class has only {sizes[1]:.0f} labelled node{'s' * (sizes[1] > 1)}; it takes "
            f"two classes of {LEAST_CLASS_SIZE} to train, tune and test on"
        )
    elif not size.edges:
        cause = "the graph has no edges, so there is nothing to attend to"
    elif metric == "test_roc_auc" and size.classes != 2:
        raise spec_error("/metric", f"test_roc_auc needs two classes, and this data has {size.classes}")
    else:
        return
    raise spec_error("/data", f"no verdict is possible: {cause}")
