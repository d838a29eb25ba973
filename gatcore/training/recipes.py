"""Named sets of defaults for a `train` spec. Whatever the spec itself says wins over them."""

from typing import Any, Literal, NamedTuple

from gatcore.sources.dataset import DatasetSource
from gatcore.specs.section import Section
from gatcore.training.model import TrainedModel
from gatcore.training.settings import Training

RecipeName = Literal["citation", "residual", "feedforward"]


class _Recipe(NamedTuple):
    hidden: int
    """The channels of a hidden layer. Every model gets as many, so that comparisons are fair."""
    heads: int
    """How many heads share those channels, in a model that has heads."""
    network: dict[str, Any]
    training: dict[str, Any]
    data: dict[str, Any]


_RECIPES: dict[RecipeName, _Recipe] = {
    "residual": _Recipe(
        hidden=64,
        heads=1,
        network={"block": "residual", "norm": "layer", "depth": 3, "dropout": 0.5, "attention_dropout": 0.0},
        training={"epochs": 300, "lr": 0.01, "weight_decay": 5e-4, "patience": 100, "monitor": "accuracy"},
        data={"scaling": "none"},
    ),
    "feedforward": _Recipe(
        hidden=64,
        heads=4,
        network={
            "block": "feedforward",
            "norm": "layer",
            "depth": 3,
            "dropout": 0.2,
            "attention_dropout": 0.0,
        },
        training={"epochs": 300, "lr": 0.003, "weight_decay": 0.0, "patience": 100, "optimizer": "adamw"},
        data={"scaling": "none"},
    ),
}


def recipe_defaults(recipe: RecipeName, section: type[Section]) -> dict[str, Any]:
    """The recipe's defaults for a model, a source or `Training`. `citation` is what they all declare."""
    if recipe not in _RECIPES:
        return {}
    chosen = _RECIPES[recipe]
    heads = chosen.heads if "heads" in section.model_fields else 1
    by_section = {
        TrainedModel: {**chosen.network, "heads": heads, "width": chosen.hidden // heads},
        Training: chosen.training,
        DatasetSource: chosen.data,
    }
    defaults = next((values for base, values in by_section.items() if issubclass(section, base)), {})
    return {name: value for name, value in defaults.items() if name in section.model_fields}
