"""The table of models that use training nodes. A layer with no options of its own needs only a line."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from gatcore.cost import Cost
from gatcore.majority import Majority
from gatcore.model import Answer, Model, Point, Trial
from gatcore.results.metrics import Metric
from gatcore.results.rows import Prediction
from gatcore.runtime import Progress
from gatcore.sources.contextual import Contextual
from gatcore.sources.source import Size
from gatcore.specs.section import Count, FieldError
from gatcore.training.cost import message_passing_cost
from gatcore.training.model import (
    CONSTRUCTION_UNITS,
    AttentionModel,
    Constructible,
    GraphModel,
    ReadsEdges,
    TrainedModel,
)
from gatcore.training.own_model import OwnModel
from gatcore.training.settings import Training


class Mlp(TrainedModel):
    """A perceptron that ignores the graph."""

    has_linear_form = True


class TrainedGcn(GraphModel, ReadsEdges):
    """Graph convolution: weights that depend on the degrees alone, or also on the edges' own."""

    normalization: Literal["symmetric", "mean"] = "symmetric"

    has_linear_form = True

    def check_size(self, size: Size) -> None:
        super().check_size(size)
        if self.edge_features and not size.edge_weights:
            found = f"{size.edge_features} columns" if size.edge_features > 1 else "negative values"
            raise FieldError(
                "edge_features",
                "gives gcn a weight for each edge, which is one number that is never negative, but this "
                f"data's edge features have {found}. Use gat or gatv2, or a dataset whose "
                "`edge_feature_columns` is one such column",
            )


class Sage(GraphModel):
    """The mean of the neighbours, beside the node itself (Hamilton, Ying and Leskovec 2017)."""

    # These two are what the layer is, so here they are no options.
    separate_self: ClassVar[bool] = True  # type: ignore[misc]
    self_loops: ClassVar[bool] = False  # type: ignore[misc]
    projections = 2
    has_linear_form = True


class TrainedGat(AttentionModel, ReadsEdges):
    """Static attention (Veličković et al. 2018)."""

    has_linear_form = True

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        if self.uniform:
            return {}
        return {"rank_reversals": {"value": 0.0, "kind": "exact", "source": "Brody et al., static attention"}}


class Dot(AttentionModel):
    """Scaled dot-product attention."""

    projections = 3
    has_linear_form = True


class Lcat(AttentionModel):
    """Attention on smoothed features, with learnt sharpness and smoothing (Javaloy et al. 2023)."""

    base: Literal["gat", "gatv2"] = "gat"

    projections = 2
    reported_metrics = (
        Metric("lambda_1", "Learnt sharpness, λ₁", plotted=False, whole_graph=True),
        Metric("lambda_2", "Learnt smoothing, λ₂", plotted=False, whole_graph=True),
    )

    def check_sampling(self, training: Training) -> None:
        raise FieldError(
            "neighbours",
            f"does not suit {self.name}: an lcat layer smooths its sources over their own neighbours, which "
            "a sample lacks. Give it `training: {neighbours: null, batch_size: null}`",
        )


class TrainedGatv2(Constructible, ReadsEdges):
    """Dynamic attention (Brody, Alon and Yahav 2022)."""

    share_weights: bool = False

    projections = 2
    has_linear_form = True

    def _conditions(self) -> dict[str, tuple[bool, str]]:
        return super()._conditions() | {
            "width": (self.width >= CONSTRUCTION_UNITS, f"at least {CONSTRUCTION_UNITS}"),
            "share_weights": (not self.share_weights, "false"),
        }


class Gate(AttentionModel):
    """Dynamic attention that can switch the neighbours off (Mustafa and Burkholz 2024)."""

    share_weights: bool = False

    projections = 2


class TrainedMlpGat(Constructible):
    """A two-layer perceptron scores each edge (Fountoulakis et al. 2023)."""

    score_width: Annotated[Count, Field(description="Hidden units of each head's score")] = 8

    def _conditions(self) -> dict[str, tuple[bool, str]]:
        enough = self.score_width >= CONSTRUCTION_UNITS
        return super()._conditions() | {"score_width": (enough, f"at least {CONSTRUCTION_UNITS}")}


class AmpBp(Model):
    """The asymptotically best inference on `contextual` (Duranthon and Zdeborová 2023). It learns nothing."""

    iterations: Annotated[Count, Field(description="The most rounds of message passing")] = 200

    needs = "contextual"

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        return message_passing_cost(self.iterations, size)

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        assert isinstance(point.data, Contextual)
        if point.data.train_fraction or point.data.detectability >= 1:
            return {}
        return {"overlap": {"value": 0.0, "kind": "asymptotic", "source": "Deshpande et al."}}

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        from gatcore.training.amp_bp import infer

        return Answer(infer(trial, self.iterations, progress))


MODELS: dict[str, type[Model]] = {
    "majority": Majority,
    "mlp": Mlp,
    "gcn": TrainedGcn,
    "sage": Sage,
    "gat": TrainedGat,
    "gatv2": TrainedGatv2,
    "gate": Gate,
    "mlp_gat": TrainedMlpGat,
    "dot": Dot,
    "lcat": Lcat,
    "layer": OwnModel,
    "amp_bp": AmpBp,
}
