"""The two kinds of experiment on fixed weights: `ansatz` measures at a signal, `threshold` seeks one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Annotated, Literal, cast

from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.model import FixedModel
from gatcore.ansatz.models import MODELS, plugin_models
from gatcore.ansatz.sources import TwoGroupDataset
from gatcore.backends.cost import WIDEST_BANDED_SCORES, attention_cost, is_stored
from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import pointer, spec_error
from gatcore.limits import Limits
from gatcore.rows import Prediction
from gatcore.specs.data import Csbm, CsbmNoise
from gatcore.specs.point import Kind, Point
from gatcore.specs.section import DataSpec, FieldError, ModelOptions, Section

LEAST_KAPPA = 1e-4

_SEARCH_STEPS = 120
_SECONDS_PER_STEP = 6e-5
_SECONDS_PER_NODE_AND_STEP = 1e-8
_PASSES_TO_FIND_PERFECTION = 2
_PASSES_TO_FIND_ACCURACY = 25


class Threshold(Section):
    """What counts as success, and how far to look for it."""

    criterion: Annotated[
        Literal["perfect"] | Annotated[float, Field(gt=0.5, le=1)],
        Field(description="`perfect`, or the node accuracy to reach"),
    ] = "perfect"
    kappa_max: Annotated[float, Field(gt=LEAST_KAPPA, le=1e6)] = 20.0

    @property
    def accuracy(self) -> float:
        return 1.0 if self.criterion == "perfect" else self.criterion


def fixed_models(point: Point) -> Sequence[FixedModel]:
    return cast(Sequence[FixedModel], point.models)


def check_nodes(nodes: int, limits: Limits, at: str = "/data/n") -> None:
    if nodes > limits.max_nodes:
        raise spec_error(at, f"{nodes:,} nodes pass {limits.describe('max_nodes')}")


def _assess(point: Point, facts: DatasetFacts | None, limits: Limits) -> Cost:
    data, models = point.data, fixed_models(point)
    for index, model in enumerate(models):
        try:
            model.check(data)
        except FieldError as error:
            raise spec_error(pointer("models", index, error.field), str(error)) from None
    if isinstance(data, CsbmNoise):
        check_nodes(data.n, limits)
        nodes, edges = data.n, data.n * (data.n - 1) * (data.p + data.q) / 2
        stored = is_stored(data.n, data.p, data.q)
    else:
        assert isinstance(data, TwoGroupDataset) and facts is not None
        check_nodes(facts.nodes, limits, "/data/name")
        _check_dataset(data, facts, models)
        nodes, edges, stored = facts.nodes, facts.directed_edges, True
    passes = sum(model.graph_passes for model in models)
    columns = sum(model.held_columns for model in models)
    # Where no model reads the graph, none is drawn.
    cost = partial(attention_cost, nodes, edges if passes else 0, stored or not passes)
    reported = sum(model.head_count for model in models if model.classifies_nodes)
    redraws = sum(max(model.graph_passes - model.held_columns, 0) for model in models)
    return replace(
        cost(math.ceil(passes), 0 if stored else _banded_heads(data, models), redraws),
        memory_bytes=cost(columns).memory_bytes,
        coefficients=reported * (edges + nodes),
    )


def _banded_heads(data: DataSpec, models: Sequence[FixedModel]) -> int:
    assert isinstance(data, CsbmNoise)
    reach = data.sigma * math.sqrt(2 * math.log(data.n)) + (data.mean_norm if isinstance(data, Csbm) else 0)
    return sum(model.head_count for model in models if model.score_range(reach) <= WIDEST_BANDED_SCORES)


def _check_dataset(data: TwoGroupDataset, facts: DatasetFacts, models: Sequence[FixedModel]) -> None:
    users = [(pointer("models", index), model.type, model.needs) for index, model in enumerate(models)]
    if data.shift is not None:
        users.append(("/data/shift", "shift", "features"))
    positive = data.positive_class(facts.class_names)
    labelled = [index for index, size in enumerate(facts.class_sizes) if size]
    known, nodes = (facts.trained_classes, "training") if data.shift is None else (labelled, "labelled")
    for at, name, needs in users:
        if needs == "graph":
            continue
        if needs == "csbm":
            raise spec_error(at, f"{name} runs only on the source 'csbm'")
        if not (facts.features and labelled):
            lacking = "labels" if facts.features else "features"
            raise spec_error(at, f"{name} needs {lacking}, and dataset {data.name!r} has none")
        if len(known) < 2:
            raise spec_error("/data/name", f"{name} needs {nodes} nodes of two or more classes")
        if positive is None:
            raise spec_error("/data/one_vs_all", f"is required: {name} needs two groups, not {len(labelled)}")
        if positive not in known:
            raise spec_error("/data/one_vs_all", f"{name} needs {nodes} nodes of this class")


def _assess_search(point: Point, facts: DatasetFacts | None, limits: Limits) -> Cost:
    assert isinstance(point.settings, Threshold) and isinstance(point.data, CsbmNoise)
    passes = _PASSES_TO_FIND_PERFECTION if point.settings.accuracy == 1 else _PASSES_TO_FIND_ACCURACY
    step = _SECONDS_PER_STEP + _SECONDS_PER_NODE_AND_STEP * point.data.n
    steps = len(point.models) * _SEARCH_STEPS * step
    together = _assess(point, facts, limits)
    # Each model is searched on its own, so they share no pass.
    alone = [_assess(replace(point, models=[model]), facts, limits) for model in point.models]
    return replace(
        together,
        seconds=sum(cost.seconds for cost in alone) * passes + steps,
        gpu_seconds=sum(cost.gpu_seconds or 0 for cost in alone) * passes + steps,
    )


def _predict(point: Point, model: ModelOptions) -> dict[str, Prediction]:
    data = point.data
    return cast(FixedModel, model).predict(data, data.signal) if isinstance(data, Csbm) else {}


def _predict_threshold(point: Point, model: ModelOptions) -> dict[str, Prediction]:
    assert isinstance(point.settings, Threshold) and isinstance(point.data, CsbmNoise)
    if point.settings.accuracy == 1:
        prediction = cast(FixedModel, model).predict_threshold(point.data)
        return {"kappa_star": prediction} if prediction else {}
    if model.type != "linear":
        return {}
    kappa = NormalDist().inv_cdf(point.settings.accuracy)
    return {"kappa_star": {"value": kappa, "kind": "asymptotic", "source": "Corollary 16"}}


def _notes(point: Point) -> list[str]:
    if isinstance(point.data, CsbmNoise):
        return theory.csbm_notes(point.data)
    if isinstance(point.data, TwoGroupDataset) and point.data.shift is not None:
        return ["The shift writes true labels into the features: this is a diagnostic, not a benchmark."]
    return []


def _usual_models(data: DataSpec) -> list[str]:
    return ["linear", "gcn", "gat", "mlp_gat"]


_MODELS = {**MODELS, **plugin_models()}

ANSATZ = Kind(
    sources={"csbm": Csbm, "dataset": TwoGroupDataset},
    models=_MODELS,
    default_models=_usual_models,
    settings=None,
    keeps=("edges",),
    assess=_assess,
    predict=_predict,
    notes=_notes,
    runner="gatcore.ansatz.measure:run",
)

THRESHOLD = Kind(
    sources={"csbm": CsbmNoise},
    models={name: model for name, model in _MODELS.items() if model.classifies_nodes},
    default_models=_usual_models,
    settings=("threshold", Threshold),
    keeps=(),
    assess=_assess_search,
    predict=_predict_threshold,
    notes=_notes,
    runner="gatcore.ansatz.search:run",
)
