"""`kind: train`: which parts fit together, and what a reader of its rows should know."""

from gatcore.ansatz.kind import check_nodes
from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import pointer, spec_error
from gatcore.limits import Limits
from gatcore.rows import Prediction
from gatcore.specs.point import Kind, Point
from gatcore.specs.section import DataSpec, ModelOptions
from gatcore.training.cost import extent_of, trial_cost
from gatcore.training.options import MODELS, AmpBp, Constructible, Training
from gatcore.training.sources import Contextual, DictionaryLookup, DrawnSplit, TrainedCsbm, TrainedDataset


def _has_no_labels(data: DataSpec) -> bool:
    return isinstance(data, DrawnSplit) and not data.train_fraction


def _default_models(data: DataSpec) -> list[str]:
    usual = ["mlp", "gcn", "gat", "gatv2"]
    if isinstance(data, Contextual):
        return ["amp_bp"] if _has_no_labels(data) else [*usual, "amp_bp"]
    return ["gat", "gatv2"] if isinstance(data, DictionaryLookup) else usual


def _assess(point: Point, facts: DatasetFacts | None, limits: Limits) -> Cost:
    data, training = point.data, point.settings
    assert isinstance(training, Training)
    if isinstance(data, DictionaryLookup) == (training.batch_size is None):
        raise spec_error("/training/batch_size", "is a number on dictionary_lookup, and applies only there")
    for index, model in enumerate(point.models):
        _check_model(model, data, pointer("models", index))
    if facts and len(facts.trained_classes) < 2:
        raise spec_error("/data/name", "training needs labelled training nodes of two or more classes")
    extent = extent_of(data, facts)
    check_nodes(extent.nodes, limits, "/data/n" if isinstance(data, DrawnSplit) else "/data")
    if (
        isinstance(data, TrainedCsbm | TrainedDataset)
        and extent.edges > extent.nodes * (extent.nodes - 1) + 1
    ):
        raise spec_error("/data/edge_noise", "asks for more new edges than there are unjoined pairs")
    return trial_cost(point, extent)


def _check_model(model: ModelOptions, data: DataSpec, at: str) -> None:
    if isinstance(model, AmpBp):
        if not isinstance(data, Contextual):
            raise spec_error(at, f"amp_bp applies only to the contextual source, not to {data.source}")
    elif _has_no_labels(data):
        raise spec_error(
            "/data/train_fraction", f"must be above 0, or {model.type} has nothing to learn from"
        )
    two_classes = isinstance(data, TrainedCsbm) and data.classes == 2
    if isinstance(model, Constructible) and model.init == "ansatz" and not two_classes:
        raise spec_error(f"{at}/init", "'ansatz' applies only to csbm with two classes")


def _predict(point: Point, model: ModelOptions) -> dict[str, Prediction]:
    data = point.data
    if model.type == "gat":
        return {
            "rank_reversals": Prediction(value=0.0, kind="exact", source="Brody et al., static attention")
        }
    if isinstance(data, Contextual) and _has_no_labels(data) and data.detectability < 1:
        return {"overlap": Prediction(value=0.0, kind="asymptotic", source="Deshpande et al.")}
    return {}


def _notes(point: Point) -> list[str]:
    data = point.data
    if not (isinstance(data, Contextual) and _has_no_labels(data)):
        return []
    return [
        f"λ² + m²/ξ = {data.detectability:.3g}: without labels, classes can be detected only above 1.",
        "With no training labels the two classes are interchangeable: accuracies take the better naming.",
    ]


TRAIN = Kind(
    sources={
        "csbm": TrainedCsbm,
        "dataset": TrainedDataset,
        "dictionary_lookup": DictionaryLookup,
        "contextual": Contextual,
    },
    models=MODELS,
    default_models=_default_models,
    settings=("training", Training),
    keeps=("edges", "weights"),
    assess=_assess,
    predict=_predict,
    notes=_notes,
    runner="gatcore.training.runner:run",
)
