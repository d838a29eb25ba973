"""The models that a `train` spec may name, and its `training` section.

The declared defaults are the citation recipe of Veličković et al. (2018). Synthetic sources change them.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gatcore.specs.section import DataSpec, FieldError, ModelOptions, Section, Whole
from gatcore.training.sources import Share

Size = Annotated[Whole, Field(ge=1)]
Width = Annotated[Size, Field(description="Channels in each head of a hidden layer")]

CONSTRUCTION_UNITS = 4
"""The rows of S in the first paper's score."""

_ONE_PLAIN_LAYER = {"depth": 1, "heads": 1, "dropout": 0.0, "attention_dropout": 0.0}
_DEFAULTS_BY_SOURCE: dict[str, dict[str, Any]] = {
    "csbm": {**_ONE_PLAIN_LAYER, "width": 8, "epochs": 300, "lr": 0.01, "patience": 50},
    "contextual": {"dropout": 0.0, "attention_dropout": 0.0, "epochs": 300, "patience": 50},
    "dictionary_lookup": {
        **_ONE_PLAIN_LAYER,
        "width": 128,
        "self_loops": False,
        "bias": False,
        "share_weights": True,
        "epochs": 20,
        "lr": 0.003,
        "weight_decay": 0.0,
        "stop_loss": 0.001,
        "batch_size": 32,
    },
}


class _FollowsSource(Section):
    @classmethod
    def defaults_for(cls, data: DataSpec) -> dict[str, Any]:
        defaults = _DEFAULTS_BY_SOURCE.get(data.source, {})
        return {name: value for name, value in defaults.items() if name in cls.model_fields}


class Training(_FollowsSource):
    """Adam on the cross-entropy. The weights that did best on the validation nodes are the ones tested."""

    epochs: Annotated[Whole, Field(ge=0, description="The most epochs to run")] = 1000
    lr: Annotated[float, Field(gt=0, description="Learning rate")] = 0.005
    weight_decay: Annotated[float, Field(ge=0)] = 5e-4
    patience: Annotated[Size, Field(description="Stop after so many epochs without a better one")] = 100
    monitor: Annotated[Literal["loss", "accuracy"], Field(description="What makes an epoch better")] = "loss"
    stop_loss: Annotated[float, Field(ge=0, description="Stop once the validation loss is below this")] = 0
    batch_size: Annotated[Size | None, Field(description="Graphs in each step of dictionary_lookup")] = None


class Mlp(_FollowsSource, ModelOptions):
    """A perceptron that ignores the graph. Every trained model has these options."""

    depth: Annotated[Size, Field(le=128, description="Layers; a single one is followed by a linear map")] = 2
    width: Width = 64
    dropout: Annotated[Share, Field(description="On each layer's input")] = 0.6
    bias: bool = True

    def network_options(self) -> dict[str, Any]:
        """The keyword arguments of `gatcore.nn.Network`."""
        return self.model_dump(exclude={"type", "name", "init", "R"})


class GraphModel(Mlp):
    self_loops: bool = True
    residual: Annotated[bool, Field(description="Add a linear map of each layer's input")] = False


class Gcn(GraphModel):
    """Graph convolution: weights that depend on the degrees alone."""

    normalization: Literal["symmetric", "mean"] = "symmetric"


class AttentionModel(GraphModel):
    width: Width = 8
    heads: Annotated[Size, Field(le=1024, description="In each hidden layer; the output layer has one")] = 8
    attention_dropout: Annotated[Share, Field(description="On γ")] = 0.6


class Gat(AttentionModel):
    """Static attention (Veličković et al. 2018)."""


class Dot(AttentionModel):
    """Scaled dot-product attention."""


class Lcat(AttentionModel):
    """Attention on smoothed features, with learnt sharpness and smoothing (Javaloy et al. 2023)."""

    base: Literal["gat", "gatv2"] = "gat"


class Constructible(AttentionModel):
    """A model that can hold the fixed `mlp_gat`'s weights."""

    init: Annotated[
        Literal["random", "ansatz"], Field(description="`ansatz` starts from the fixed mlp_gat's weights")
    ] = "random"
    R: Annotated[float | None, Field(ge=0, le=1e9, description="The gain of that start")] = Field(
        default_factory=lambda fields: 1.0 if fields.get("init") == "ansatz" else None
    )

    @model_validator(mode="after")
    def _can_hold_the_construction(self) -> Self:
        if (self.init == "ansatz") == (self.R is None):
            raise FieldError("R", "is a number with init 'ansatz', and does not apply otherwise")
        if self.init == "ansatz":
            for field, (holds, need) in self._needs().items():
                if not holds:
                    raise FieldError(field, f"must be {need} for init 'ansatz'")
        return self

    def _needs(self) -> dict[str, tuple[bool, str]]:
        return {"depth": (self.depth == 1, "1")}


class Gatv2(Constructible):
    """Dynamic attention (Brody, Alon and Yahav 2022)."""

    share_weights: bool = False

    def _needs(self) -> dict[str, tuple[bool, str]]:
        return super()._needs() | {
            "width": (self.width >= CONSTRUCTION_UNITS, f"at least {CONSTRUCTION_UNITS}"),
            "share_weights": (not self.share_weights, "false"),
        }


class MlpGat(Constructible):
    """A two-layer perceptron scores each edge (Fountoulakis et al. 2023)."""

    score_width: Annotated[Size, Field(description="Hidden units of each head's score")] = 8

    def _needs(self) -> dict[str, tuple[bool, str]]:
        enough = self.score_width >= CONSTRUCTION_UNITS
        return super()._needs() | {"score_width": (enough, f"at least {CONSTRUCTION_UNITS}")}


class AmpBp(ModelOptions):
    """The asymptotically best inference on `contextual` (Duranthon and Zdeborová 2023). It learns nothing."""

    iterations: Annotated[Size, Field(description="The most rounds of message passing")] = 200


MODELS: dict[str, type[ModelOptions]] = {
    "mlp": Mlp,
    "gcn": Gcn,
    "gat": Gat,
    "gatv2": Gatv2,
    "mlp_gat": MlpGat,
    "dot": Dot,
    "lcat": Lcat,
    "amp_bp": AmpBp,
}
