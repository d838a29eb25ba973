"""The `training` section of a spec. Its declared defaults are those of Veličković et al. (2018)."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gatcore.sources.source import Source
from gatcore.specs.section import Count, Section, Whole


class FollowsSource(Section):
    """A section whose defaults the source may change."""

    @classmethod
    def defaults_for(cls, data: Source) -> dict[str, Any]:
        return {name: value for name, value in data.option_defaults.items() if name in cls.model_fields}


class Training(FollowsSource):
    """Adam on the cross-entropy. The weights that did best on the validation nodes are the ones tested."""

    epochs: Annotated[Whole, Field(ge=0, description="The most epochs to run")] = 1000
    lr: Annotated[float, Field(gt=0, description="Learning rate")] = 0.005
    weight_decay: Annotated[float, Field(ge=0)] = 5e-4
    patience: Annotated[Count, Field(description="Stop after so many epochs without a better one")] = 100
    monitor: Annotated[
        Literal["loss", "accuracy", "roc_auc"], Field(description="What makes an epoch better")
    ] = "loss"
    stop_loss: Annotated[float, Field(ge=0, description="Stop once the validation loss is below this")] = 0
    batch_size: Annotated[Count | None, Field(description="Graphs in each step of dictionary_lookup")] = None
    optimizer: Annotated[
        Literal["adam", "adamw"], Field(description="`adamw` decays the weights apart from the gradient")
    ] = "adam"
    class_weights: Annotated[
        Literal["none", "balanced"],
        Field(description="`balanced` gives each class an equal part in the loss"),
    ] = "none"
