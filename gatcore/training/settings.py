"""The `training` section of a spec. Its declared defaults are those of Veličković et al. (2018)."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from gatcore.sources.source import Source
from gatcore.specs.section import Count, Section, Whole

DEFAULT_TARGETS_PER_STEP = 1024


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
    batch_size: Annotated[
        Count | None, Field(description="In each step: target nodes with `neighbours`, or dictionary graphs")
    ] = None
    optimizer: Annotated[
        Literal["adam", "adamw"], Field(description="`adamw` decays the weights apart from the gradient")
    ] = "adam"
    class_weights: Annotated[
        Literal["none", "balanced"],
        Field(description="`balanced` gives each class an equal part in the loss"),
    ] = "none"
    neighbours: Annotated[
        list[Whole] | Whole | None,
        Field(description="Train on sampled neighbourhoods: a fan-out for each layer, such as [15, 10]"),
    ] = None

    @field_validator("neighbours", mode="wrap")
    @classmethod
    def _are_fan_outs(cls, value: object, parse: ValidatorFunctionWrapHandler) -> object:
        with suppress(ValidationError):
            parsed = parse(value)
            listed = parsed if isinstance(parsed, list) else [parsed]
            if parsed is None or (listed and all(it == -1 or it > 0 for it in listed)):
                return parsed
        raise ValueError(
            "must list a fan-out for each layer, or be one for all layers. "
            "A fan-out is a whole number from 1 up, or -1 for every neighbour"
        )

    @property
    def targets_per_step(self) -> int:
        return self.batch_size or DEFAULT_TARGETS_PER_STEP

    def fan_outs(self, depth: int) -> list[int]:
        """From the targets' own neighbours outwards."""
        return [self.neighbours] * depth if isinstance(self.neighbours, int) else self.neighbours or []
