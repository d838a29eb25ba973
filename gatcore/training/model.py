"""What a trained model is. The declared defaults are the citation recipe of Veličković et al. (2018)."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from gatcore.arrays import Floats
from gatcore.cost import Cost
from gatcore.model import Answer, Model, Point, Trial
from gatcore.runtime import Progress
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Size, Source
from gatcore.specs.section import Count, FieldError, Share
from gatcore.training.cost import LayerShape, network_cost
from gatcore.training.settings import FollowsSource, Training

Width = Annotated[Count, Field(description="Channels in each head of a hidden layer")]

CONSTRUCTION_UNITS = 4
"""The rows of S in the first paper's score."""


class TrainedModel(FollowsSource, Model):
    """A network of the layer that `gatcore.nn.layers` has under this model's type."""

    block: Annotated[
        Literal["plain", "residual", "feedforward"], Field(description="What surrounds each layer")
    ] = "plain"
    norm: Annotated[Literal["none", "layer", "batch"], Field(description="In each block")] = "none"
    depth: Annotated[Count, Field(le=128, description="Blocks, with one layer each")] = 2
    width: Width = 64
    dropout: Annotated[Share, Field(description="On the features, in each block")] = 0.6
    bias: bool = True
    training: Annotated[dict[str, Any], Field(description="This model's overrides of the spec's own")] = {}

    projections: ClassVar[int] = 1
    """How many linear maps its layer applies to the input, for the estimates."""
    reads_graph: ClassVar[bool] = False
    has_linear_form: ClassVar[bool] = False
    """Whether its layer has a `linear_form` or needs none, for the estimates."""
    is_also_flattened: ClassVar[bool] = False
    """Whether it is tested a second time, with its attention made uniform."""

    def network_options(self) -> dict[str, Any]:
        """The keyword arguments of `gatcore.nn.Network`, but for those that the data decides."""
        options = self.model_dump(exclude={"type", "name", "init", "R", "training", "edge_features"})
        return {"layer": self.type, **options}

    def check_size(self, size: Size) -> None:
        """Raises `FieldError` where the data lacks what an option needs."""

    def check_sampling(self, training: Training) -> None:
        """Raises `FieldError` where it cannot train on these sampled neighbourhoods."""
        if self.reads_graph and (listed := len(training.fan_outs(self.depth))) != self.depth:
            raise FieldError(
                "neighbours",
                f"has a length of {listed}, but {self.name} has a depth of {self.depth}. "
                "List a fan-out for each layer, or give one number for all",
            )
        if self.norm == "batch" and training.batch_size == 1:
            raise FieldError("batch_size", f"must be at least 2, for the batch norm of {self.name}")

    def imposed_scores(self, trial: Trial) -> tuple[Floats, Floats] | None:
        """Each node's u and v, if every layer must use Ψ = ⟨u_i, v_j⟩ in place of its own score."""
        return None

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        shape = LayerShape(**{name: value for name, value in self if name in LayerShape._fields})
        shape = shape._replace(has_linear_form=self.has_linear_form)
        return network_cost(shape, self.projections, self.reads_graph, point, size)

    def advice_for_failure(self, point: Point) -> str:
        scaling = (
            "another data.scaling (such as none), " if "scaling" in type(point.data).model_fields else ""
        )
        residual = "recipe: residual (or block: residual), " if self.block == "plain" else ""
        return f"Try {residual}{scaling}less dropout or weight decay, or a higher training.lr."

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        from gatcore.training.runner import train

        return train(self, trial, progress)


class ReadsEdges(TrainedModel):
    """A network that can use the numbers on the edges. The other types have no such option.

    List it last among a model's bases, since the first decides the defaults that they share.
    """

    edge_features: Annotated[bool, Field(description="Use the numbers that the data has for each edge")] = (
        False
    )

    def check_size(self, size: Size) -> None:
        if self.edge_features and not size.edge_features:
            raise FieldError(
                "edge_features",
                "is true, but the data has no edge features. Import a dataset with `edge_feature_columns`, "
                "or give a csbm `data.edge_kappa`",
            )


class GraphModel(TrainedModel):
    """A network whose layers are `gatcore.nn.GraphLayer`s."""

    self_loops: bool = True
    separate_self: Annotated[
        bool, Field(description="In place of a self-loop, a node's own features get their own linear map")
    ] = False
    residual: Annotated[bool, Field(description="In a plain block, add a linear map of the input")] = False

    reads_graph = True

    @model_validator(mode="after")
    def _has_one_skip_connection(self) -> Self:
        if self.residual and self.block != "plain":
            detail = f"applies only to block 'plain': block {self.block!r} has a skip connection of its own"
            raise FieldError("residual", detail)
        return self


class AttentionModel(GraphModel):
    """A network of attention layers."""

    width: Width = 8
    heads: Annotated[Count, Field(le=1024, description="In each hidden layer")] = 8
    attention_dropout: Annotated[Share, Field(description="On γ")] = 0.6
    uniform: Annotated[bool, Field(description="Every score is 0: the control that isolates attention")] = (
        False
    )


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
            for field, (holds, wanted) in self._conditions().items():
                if not holds:
                    raise FieldError(field, f"must be {wanted} for init 'ansatz'")
        return self

    def check(self, data: Source) -> None:
        if self.init == "ansatz" and not (isinstance(data, Csbm) and data.classes == 2):
            raise FieldError("init", "'ansatz' applies only to csbm with two classes")

    def _conditions(self) -> dict[str, tuple[bool, str]]:
        return {
            "block": (self.block == "plain", "'plain'"),
            "norm": (self.norm == "none", "'none'"),
            "depth": (self.depth == 1, "1"),
            "uniform": (not self.uniform, "false"),
            "separate_self": (not self.separate_self, "false"),
        }
