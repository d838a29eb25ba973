"""What a trial of training takes, if early stopping never ends it. Rates come from `benchmarks.training`."""

import math
from typing import NamedTuple

from gatcore.backends.cost import attention_cost, is_stored
from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import pointer
from gatcore.specs.point import Point
from gatcore.specs.section import DataSpec
from gatcore.training.dictionary import EVALUATED_GRAPHS, STEPS_PER_EPOCH
from gatcore.training.options import AmpBp, AttentionModel, GraphModel, Mlp, MlpGat, Training
from gatcore.training.sources import (
    Contextual,
    DictionaryLookup,
    TrainedCsbm,
    TrainedDataset,
    resolve_scaling,
)

_FLOAT = 4
# Linear maps of a layer's input, where there is more than one.
_PROJECTIONS = {"gatv2": 2, "lcat": 2, "dot": 3}
_GPU_SPEEDUP = 20
"""An assumption: it has not been measured on a card."""


class Extent(NamedTuple):
    """The size of the graph that models are evaluated on."""

    nodes: int
    edges: float
    """Each direction counts, noise included."""
    features: int
    feature_values: float
    classes: int


def extent_of(data: DataSpec, facts: DatasetFacts | None) -> Extent:
    match data:
        case TrainedCsbm():
            edges = data.n * (data.n - 1) * data.density * (1 + data.edge_noise)
            return Extent(data.n, edges, data.d, data.n * data.d, data.classes)
        case Contextual():
            return Extent(data.n, data.n * data.degree, data.features, data.n * data.features, 2)
        case DictionaryLookup():
            nodes = 2 * data.k * 3 * EVALUATED_GRAPHS
            return Extent(nodes, nodes * data.k / 2, data.embedding, nodes * data.embedding, data.k)
    assert isinstance(data, TrainedDataset) and facts is not None
    edges = facts.directed_edges * (1 + data.edge_noise)
    features, values = (facts.features, facts.feature_values) if facts.features else (facts.nodes,) * 2
    if resolve_scaling(data.scaling, facts) == "columns":
        values = facts.nodes * features
    return Extent(facts.nodes, edges, features, values, len(facts.class_names))


def trial_cost(point: Point, extent: Extent) -> Cost:
    """Models run one after another, so their times add and the largest sets the memory."""
    assert isinstance(point.settings, Training)
    models = [
        _message_passing_cost(model, extent)
        if isinstance(model, AmpBp)
        else _network_cost(model, extent, point.settings)
        for model in point.models
        if isinstance(model, AmpBp | Mlp)
    ]
    drawing = _sampling_seconds(point.data) + extent.edges * 2e-7 + extent.feature_values * 3e-8
    seconds = sum(model.seconds for model in models)
    coefficients = sum(model.coefficients for model in models)
    data_bytes = 100 * (extent.edges + extent.nodes) + 24 * extent.feature_values
    kept_bytes = 3 * _FLOAT * coefficients if "edges" in point.keep else 0
    model_bytes, largest = max((model.memory_bytes, index) for index, model in enumerate(models))
    return Cost(
        seconds=drawing + seconds,
        memory_bytes=5e7 + data_bytes + kept_bytes + model_bytes,
        coefficients=coefficients,
        gpu_seconds=drawing + seconds / _GPU_SPEEDUP,
        blame=pointer("models", largest) if model_bytes > data_bytes else "/data",
    )


def _sampling_seconds(data: DataSpec) -> float:
    if not isinstance(data, TrainedCsbm):
        return 0
    return attention_cost(data.n, 0, is_stored(data.n, data.p, data.q), heads=0).seconds


def _message_passing_cost(model: AmpBp, extent: Extent) -> Cost:
    per_round = 2e-4 + extent.feature_values * 4e-10 + extent.edges * 3e-8
    return Cost(model.iterations * per_round, 64 * extent.edges)


def _network_cost(model: Mlp, extent: Extent, training: Training) -> Cost:
    nodes, edges = extent.nodes, (extent.edges + extent.nodes) * isinstance(model, GraphModel)
    heads = model.heads if isinstance(model, AttentionModel) else 1
    shapes = [(heads, model.width)] * max(model.depth - 1, 1) + [(1, extent.classes)]
    score_width = model.score_width if isinstance(model, MlpGat) else 0
    maps = _PROJECTIONS.get(model.type, 1) + (isinstance(model, GraphModel) and model.residual)
    inputs, input_values = extent.features, extent.feature_values
    weights = activations = step_seconds = 0.0
    for layer, (count, width) in enumerate(shapes):
        channels = count * (width + score_width)
        weights += maps * inputs * count * width + 2 * count * width * score_width
        activations += nodes * (channels * (5 + 2 * maps) + 8 * count)
        step_seconds += 1e-3 + maps * input_values * count * width * 1.5e-10 + nodes * channels * 2e-8
        step_seconds += nodes * count * width * score_width * 2e-10
        step_seconds += input_values * 2e-9 if model.dropout else 0
        if layer < model.depth:
            step_seconds += edges * count * (2e-8 + 6e-9 * math.ceil((width + score_width) / 16))
        inputs, input_values = count * width, nodes * count * width

    # A batch of lookup graphs is a share of the evaluated ones; other sources train on the whole graph.
    batch = (training.batch_size or 0) / (3 * EVALUATED_GRAPHS)
    steps = STEPS_PER_EPOCH * batch if batch else 1
    epoch_seconds = step_seconds * (steps + 1 / 3) + weights * 5e-9
    coefficients = edges * sum(count for count, _ in shapes[: model.depth])
    # Each weight has a gradient, Adam's two moments, its best value so far, and a temporary.
    floats = 6 * weights + activations * max(batch, 1) + 8 * edges * heads + 12 * extent.classes**2
    return Cost((training.epochs + 1) * epoch_seconds + coefficients * 2e-7, _FLOAT * floats, coefficients)
