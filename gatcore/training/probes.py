"""The models that only a diagnosis runs. Each measures something that explains a verdict."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, TypeVar, cast

import numpy as np
import scipy
from pydantic import Field, create_model, model_validator

from gatcore.arrays import Floats
from gatcore.cost import Cost
from gatcore.graphs.homophily import measure_homophily, own_class_shares
from gatcore.majority import Majority
from gatcore.model import Answer, Model, Point, Trial
from gatcore.results import outcomes
from gatcore.results.metrics import Metric
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.results.records import ModelRecord
from gatcore.runtime import Progress
from gatcore.sources.dataset import DatasetSource
from gatcore.sources.source import Size
from gatcore.specs.section import Section
from gatcore.training.model import GraphModel
from gatcore.training.models import Dot, Mlp, TrainedGat, TrainedGatv2, TrainedGcn

STYLES: dict[str, dict[str, Any]] = {
    # With few labels the residual networks overfit, and attention would then be set against a weak rival.
    "regularised": {
        **{"block": "plain", "norm": "none", "residual": True, "depth": 2, "dropout": 0.6},
        "training": {"weight_decay": 0.01},
    },
    **{f"depth_{depth}": {"depth": depth, "dropout": 0.3} for depth in (1, 2, 3, 5)},
}
"""Changes to the residual recipe. In each, a node has a path of its own beside its neighbours'."""

Probe = TypeVar("Probe", bound=Model)

_MOST_RANKED_EDGES = 200_000
_TILE_VALUES = 1 << 18


class _Styled(Section):
    """Lets one axis of `tune` set several options together."""

    style: Annotated[str, Field(exclude=True)]

    @model_validator(mode="before")
    @classmethod
    def _take_on_style(cls, options: dict[str, Any]) -> dict[str, Any]:
        return options | {
            name: it for name, it in STYLES[options["style"]].items() if name in cls.model_fields
        }


class _UsesAnyEdges(Model):
    """Uses edge features wherever the data has them. A plan cannot say so, since it knows no dataset."""

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        return super(_UsesAnyEdges, for_data(self, size)).estimate_cost(point, size)

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        data, model = trial.point.data, self
        if trial.sample.edge_features is not None:
            facts = trial.runtime.load_dataset(data.name).facts if isinstance(data, DatasetSource) else None
            model = for_data(self, data.size(facts))
        return super(_UsesAnyEdges, model).answer_trial(trial, progress)


def for_data(model: Probe, size: Size) -> Probe:
    """The model as a diagnosis trains it on such data."""
    changes: dict[str, Any] = {}
    if isinstance(model, TrainedGcn) and size.edge_weights:
        # The weighted mean is attention's nearest rival. With a loop of weight 1, the unit would matter.
        changes = {"edge_features": True, "normalization": "mean", "self_loops": False}
    if isinstance(model, TrainedGat | TrainedGatv2) and size.edge_features and not model.uniform:
        changes = {"edge_features": True}
    return model.model_copy(update=changes)


class Survey(Model):
    """Describes the graph, and each test node's place in it."""

    classifies_nodes = False
    reported_metrics = (
        Metric("labelled_edges", "Directed edges between labelled nodes", plotted=False, whole_graph=True),
        Metric("homophily", "Edge homophily", 0, 1, plotted=False, whole_graph=True),
        Metric("adjusted_homophily", "Adjusted homophily", -1, 1, plotted=False, whole_graph=True),
        Metric("label_informativeness", "Label informativeness", 0, 1, plotted=False, whole_graph=True),
    )

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        graph, labels, tested = trial.sample.stored_graph, trial.sample.labels, trial.sample.split.test
        traits = {"degree": np.diff(graph.indptr), "local_homophily": own_class_shares(graph, labels)}
        record = ModelRecord(metrics=measure_homophily(graph, labels)._asdict(), heads=[])
        known = labels >= 0
        record["metrics"]["labelled_edges"] = int(known[graph.indices][known.repeat(traits["degree"])].sum())
        record["traits"] = {name: outcomes.pack(it[tested].astype(np.float32)) for name, it in traits.items()}
        return Answer(None, record)


class EdgeRankingMlp(Mlp):
    """A perceptron that also says how well its class probabilities tell the two kinds of edge apart."""

    reported_metrics = (
        Metric("feature_edge_auc", "Feature edge AUC", 0, 1, plotted=False, whole_graph=True),
    )

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        answer = super().answer_trial(trial, progress)
        if answer.scores is None:
            return answer
        metrics = answer.record["metrics"] | {"feature_edge_auc": feature_edge_auc(answer.scores, trial)}
        return replace(answer, record={**answer.record, "metrics": metrics})


def feature_edge_auc(logits: Floats, trial: Trial) -> float | None:
    """How well ⟨π_i, π_j⟩ ranks the edges within a class first, between nodes that were not trained on."""
    graph, labels = trial.sample.stored_graph, trial.sample.labels
    unseen = (labels >= 0) & ~trial.sample.split.train
    (edges,) = np.nonzero(np.repeat(unseen, np.diff(graph.indptr)) & unseen[graph.indices])
    if len(edges) > _MOST_RANKED_EDGES:
        edges = trial.generator("ranked edges").choice(edges, _MOST_RANKED_EDGES, replace=False)
    targets, sources = graph.indptr.searchsorted(edges, side="right") - 1, graph.indices[edges]
    chances = scipy.special.softmax(logits.astype(np.float64), axis=1)
    agreement, tile = np.empty(len(edges)), max(1, _TILE_VALUES // chances.shape[1])
    for start in range(0, len(edges), tile):
        part = slice(start, start + tile)
        agreement[part] = (chances[targets[part]] * chances[sources[part]]).sum(axis=1)
    return roc_auc(agreement, labels[targets] == labels[sources])


class Ceiling(GraphModel):
    """Attention that is told the labels: Ψ is t on equal ones, −t on others, and 0 at an unlabelled end."""

    t: Annotated[float, Field(description="A negative one favours the neighbours of other classes")] = 1

    def network_options(self) -> dict[str, Any]:
        options = {name: value for name, value in super().network_options().items() if name != "t"}
        return options | {"layer": "gcn", "normalization": "mean"}

    def imposed_scores(self, trial: Trial) -> tuple[Floats, Floats]:
        labels = trial.sample.labels[:, None]
        own_class = (labels == np.arange(len(trial.sample.class_names))).astype(np.float32)
        return (self.t * (2 * own_class - 1) * (labels >= 0)).astype(np.float32), own_class

    def notes_for_readers(self, point: Point) -> list[str]:
        return ["This model is told every label, even those of the test nodes. Never report it as a rival."]


def _styled(model: type[Model], flattened: bool = False) -> type[Model]:
    flag: Any = ClassVar[bool], flattened
    styled = create_model(model.__name__, __base__=(_Styled, _UsesAnyEdges, model), is_also_flattened=flag)
    return cast(type[Model], styled)


PROBES: dict[str, type[Model]] = {
    "survey": Survey,
    "majority": Majority,
    "mlp": _styled(EdgeRankingMlp),
    "gcn": _styled(TrainedGcn),
    "gat": _styled(TrainedGat, flattened=True),
    "gatv2": _styled(TrainedGatv2, flattened=True),
    "dot": _styled(Dot, flattened=True),
    "ceiling": _styled(Ceiling),
}
