"""What a trial of training takes, if early stopping never ends it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gatcore.cost import Cost, one_after_another
from gatcore.errors import pointer
from gatcore.kernels.cost import attention_cost
from gatcore.model import Point
from gatcore.results.class_pairs import classes_that_fit
from gatcore.sources.source import Size
from gatcore.training.settings import Training

MOST_INSPECTED_EDGES = 2_000_000
"""Past so many, sampled training summarises the attention of only some nodes."""
SAMPLE_OF_EDGES = 500_000

# Seconds on one thread of an AMD EPYC with AVX2. `benchmarks.training` compares them with other trials.
_DRAWING_PER_EDGE = 1.5e-7
_DRAWING_PER_FEATURE_VALUE = 3.5e-8
_STEP_PER_LAYER = 1.8e-3
_STEP_PER_PROJECTED_PRODUCT = 6e-11
_STEP_PER_SCORED_PRODUCT = 2.4e-10
_STEP_PER_ACTIVATION = 2e-8
_FUSED_STEP_PER_LAYER = 6e-4
_FUSED_STEP_PER_ACTIVATION = 7e-9
_STEP_PER_DROPPED_INPUT = 2e-9
_STEP_PER_NORMALISED_VALUE = 3e-9
_STEP_PER_COEFFICIENT = 3e-8
_STEP_PER_COEFFICIENT_AND_VECTOR = 5e-9
_STEP_PER_EDGE_FEATURE_AND_VECTOR = 2e-9
_STEP_PER_WEIGHT = 5e-9
_SAMPLING_PER_EDGE = 2e-7
_SAMPLING_PER_FEATURE_VALUE = 5e-9
_SAMPLING_PER_EDGE_WITH_FEATURES = 1.5e-7
_SUMMARY_PER_COEFFICIENT = 6e-8
# Rough seconds for one round of AMP-BP, which no benchmark checks.
_ROUND = 2e-4
_ROUND_PER_FEATURE_VALUE = 4e-10
_ROUND_PER_EDGE = 3e-8

_VECTOR_LANES = 16
"""The channels that the CPU's operator takes at a time."""
_EVALUATION_SHARE = 1 / 3
"""Of a step, whose backward pass is taken to cost twice its forward one."""
_GPU_SPEEDUP = 20
"""An assumption: it has not been measured on a card."""

# Bytes and counts of float32 values. They are rounded up, and `benchmarks.memory` shows by how much.
_BYTES_PER_TRIAL = 5e7
_BYTES_PER_EDGE_OR_NODE = 100
_BYTES_PER_FEATURE_VALUE = 24
_BYTES_PER_STORED_EDGE = 10
_BYTES_PER_STORED_NODE = 200
_BYTES_PER_STORED_FEATURE_VALUE = 4
"""These three are for a dense dataset that is only sampled from and evaluated."""
_BYTES_PER_EDGE_WITH_FEATURES = 48
_BYTES_PER_USED_EDGE_FEATURE = 28
"""These two are the peak, as a network's own copy of the edge features is scaled and given its loops."""
_BYTES_PER_KEPT_COEFFICIENT = 12
_BYTES_PER_PASSED_MESSAGE = 64
_BYTES_PER_FLOAT = 4
_FLOATS_PER_WEIGHT = 10
"""Itself, its gradient, Adam's two moments, its best value so far, a temporary, and four in a checkpoint."""
_VECTORS_PER_STAGE = 8
"""Biases, attention vectors, and a norm's weights and statistics."""
_FLOATS_PER_CHANNEL = 5
_FLOATS_PER_CHANNEL_AND_PROJECTION = 2
_FLOATS_PER_EVALUATED_CHANNEL = 6
_FLOATS_PER_CHANNEL_IN_PARTS = 2
"""For the one layer that an evaluation holds, without and with a linear form. `dot` needs one more."""
_BYTES_OF_PARTS = 3e8
_FLOATS_PER_HEAD = 8
_FLOATS_PER_SMOOTHED_SCORE = 32
_FLOATS_PER_HEAD_AND_CHANNEL = 4
"""GAT scores all its heads with one matrix, which has a row for each head and a column for each channel."""
_FLOATS_PER_MAP_SHARE = 0.25
"""Of a vector, for each node: every 64 of them share one in the gradient of the edges' map."""
_BYTES_PER_CLASS_PAIR = 100
_BYTES_PER_HEAD_SUMMARY = 1e4
_BYTES_PER_LISTED_PAIR = 800
_BYTES_PER_EPOCH = 400


_SAMPLING_ADVICE = (
    "Training on sampled neighbourhoods needs less, if the graph is what is large: "
    "set training.neighbours to a fan-out for each layer, such as {}"
)


class LayerShape(NamedTuple):
    """The options of a trained model that its cost depends on."""

    depth: int
    width: int
    dropout: float
    heads: int = 1
    score_width: int = 0
    residual: bool = False
    separate_self: bool = False
    block: str = "plain"
    norm: str = "none"
    type: str = ""
    base: str = ""
    """The type of layer whose scores `lcat` smooths."""
    has_linear_form: bool = False
    edge_features: bool = False


class _Stage(NamedTuple):
    """Linear maps of one input to one width, and what is then done to each channel."""

    maps: int
    heads: int
    width: int
    is_layer: bool = True
    """False for the linear maps of an encoder, a block's perceptron and a head."""


class _Work(NamedTuple):
    """What one layer computes in a step."""

    sources: float
    targets: float
    edges: float


class _Step(NamedTuple):
    seconds: float
    floats: float
    weights: float


def trial_cost(point: Point, size: Size, models: Sequence[Cost], is_sampled: bool) -> Cost:
    """Drawing the data, and then running each of the models. `is_sampled` must hold for all trained ones."""
    is_stored = point.data.shares_nodes and not point.data.varies_with_seed
    drawing = size.edges * _DRAWING_PER_EDGE + size.feature_values * _DRAWING_PER_FEATURE_VALUE
    drawing += 0 if is_stored else attention_cost(size.nodes, 0, not size.hashed, heads=0).seconds
    running = one_after_another(models)
    data_bytes = _stored_bytes(size) if is_sampled and is_stored else _data_bytes(size)
    kept_bytes = _BYTES_PER_KEPT_COEFFICIENT * running.coefficients if "edges" in point.keep else 0
    kept_bytes += running.weight_bytes if "weights" in point.keep else 0
    _, largest = max((model.memory_bytes, index) for index, model in enumerate(models))
    return Cost(
        seconds=drawing + running.seconds,
        memory_bytes=_BYTES_PER_TRIAL + data_bytes + kept_bytes + running.memory_bytes,
        coefficients=running.coefficients,
        gpu_seconds=drawing + running.seconds_on("cuda"),
        blame=pointer("models", largest) if running.memory_bytes > data_bytes else "/data",
        weight_bytes=running.weight_bytes,
        advice=models[largest].advice,
    )


def _data_bytes(size: Size) -> float:
    graph = _BYTES_PER_EDGE_OR_NODE * (size.edges + size.nodes)
    return graph + _BYTES_PER_FEATURE_VALUE * size.feature_values + _edge_feature_bytes(size)


def _edge_feature_bytes(size: Size) -> float:
    """The data holds them whether or not a model uses them, and false edges make a second copy."""
    return 2 * _BYTES_PER_FLOAT * size.edges * size.edge_features


def _stored_bytes(size: Size) -> float:
    is_dense = size.feature_values == size.nodes * size.features
    per_value = _BYTES_PER_STORED_FEATURE_VALUE if is_dense else 2 * _BYTES_PER_FEATURE_VALUE
    return (
        _BYTES_PER_STORED_EDGE * size.edges
        + _BYTES_PER_STORED_NODE * size.nodes
        + per_value * size.feature_values
        + _edge_feature_bytes(size)
    )


def _summary_bytes(heads: int, size: Size) -> float:
    pairs = min(size.classes**2, size.edges)
    listed = min(pairs, classes_that_fit(heads) ** 2)
    return _BYTES_PER_CLASS_PAIR * pairs + heads * (_BYTES_PER_HEAD_SUMMARY + _BYTES_PER_LISTED_PAIR * listed)


def message_passing_cost(rounds: int, size: Size) -> Cost:
    per_round = _ROUND + size.feature_values * _ROUND_PER_FEATURE_VALUE + size.edges * _ROUND_PER_EDGE
    seconds = rounds * per_round
    return Cost(seconds, _BYTES_PER_PASSED_MESSAGE * size.edges, gpu_seconds=seconds / _GPU_SPEEDUP)


def _stages(shape: LayerShape, projections: int, reads_graph: bool, classes: int) -> list[_Stage]:
    has_skip = shape.residual or (shape.block == "residual" and reads_graph)
    layer = _Stage(projections + has_skip + shape.separate_self, shape.heads, shape.width)
    linear, head = _Stage(1, 1, shape.heads * shape.width, False), _Stage(1, 1, classes, False)
    if shape.block == "feedforward":
        return [linear, *([layer] * reads_graph + [linear, linear]) * shape.depth, head]
    if shape.block == "residual" or shape.depth == 1:
        return [layer] * shape.depth + [head]
    return [layer] * (shape.depth - 1) + [layer._replace(heads=1, width=classes)]


def _step(shape: LayerShape, stages: list[_Stage], works: list[_Work], size: Size, is_fused: bool) -> _Step:
    inputs, values_per_node, depth = size.features, size.feature_values / size.nodes, 0
    weights = floats = seconds = 0.0
    for maps, heads, width, is_layer in stages:
        sources, targets, edges = works[min(depth, len(works) - 1)]
        # The first map reads the sources, and whatever follows a layer reads only its targets.
        sources, depth = sources if depth < len(works) else targets, depth + is_layer
        nodes, mapped = (sources + targets) / 2, sources + (maps - 1) * targets
        score_width = shape.score_width * is_layer
        outputs, channels = heads * width, heads * (width + score_width)
        weights += maps * inputs * outputs + outputs * (2 * score_width + _VECTORS_PER_STAGE)
        seconds += mapped * values_per_node * outputs * _STEP_PER_PROJECTED_PRODUCT
        if is_fused:
            floats += nodes * (outputs * maps + _FLOATS_PER_HEAD * heads)
            seconds += _FUSED_STEP_PER_LAYER + nodes * outputs * _FUSED_STEP_PER_ACTIVATION
        else:
            per_channel = _FLOATS_PER_CHANNEL + _FLOATS_PER_CHANNEL_AND_PROJECTION * maps
            floats += nodes * (channels * per_channel + _FLOATS_PER_HEAD * heads)
            seconds += _STEP_PER_LAYER + nodes * channels * _STEP_PER_ACTIVATION
            seconds += nodes * outputs * score_width * _STEP_PER_SCORED_PRODUCT
            seconds += sources * values_per_node * _STEP_PER_DROPPED_INPUT if shape.dropout else 0
        if is_layer:
            vectors = math.ceil(width / _VECTOR_LANES) + math.ceil(
                _scored_channels(shape, width) / _VECTOR_LANES
            )
            seconds += edges * heads * (_STEP_PER_COEFFICIENT + vectors * _STEP_PER_COEFFICIENT_AND_VECTOR)
            if shape.edge_features:
                # Here even a score of one number takes a vector, and each column takes them all again.
                scored = heads * max(math.ceil(_scored_channels(shape, width) / _VECTOR_LANES), 1)
                seconds += edges * (scored + 1) * (size.edge_features + 2) * _STEP_PER_EDGE_FEATURE_AND_VECTOR
                weights += outputs * (size.edge_features + 1)
                floats += edges * heads + nodes * scored * (size.edge_features + 1) * _FLOATS_PER_MAP_SHARE
            if "gat" in (shape.type, shape.base):
                floats += _FLOATS_PER_HEAD_AND_CHANNEL * heads * outputs
            if shape.base:
                floats += _FLOATS_PER_SMOOTHED_SCORE * nodes * (heads if shape.base == "gat" else outputs)
        inputs = values_per_node = outputs
    if shape.norm != "none" and not is_fused:
        normalised = sum(work.targets for work in works) * shape.heads * shape.width
        floats += normalised
        seconds += normalised * _STEP_PER_NORMALISED_VALUE
    return _Step(seconds, floats, weights)


def _scored_channels(shape: LayerShape, width: int) -> int:
    """Of each head. A score of one number for each node counts as none."""
    return shape.score_width or (width if {shape.type, shape.base} & {"gatv2", "gate", "dot"} else 0)


def _sampled_works(training: Training, depth: int, reads_graph: bool, size: Size) -> list[_Work]:
    """From the first layer on. A drawn neighbour is taken to be any node, with the same chance."""
    reached = newest = min(float(training.targets_per_step), size.nodes)
    works, edges = [], 0.0
    for fan_out in training.fan_outs(depth) if reads_graph else [0] * depth:
        # A neighbour tends to have more neighbours than the mean, so only the total bounds a fan-out.
        drawn = min(newest * (size.edges / size.nodes if fan_out < 0 else fan_out), size.edges - edges)
        newest, edges = (size.nodes - reached) * -math.expm1(-drawn / size.nodes), edges + drawn
        works.append(_Work(reached + newest, reached, edges + reached * reads_graph))
        reached += newest
    return works[::-1]


def network_cost(shape: LayerShape, projections: int, reads_graph: bool, point: Point, size: Size) -> Cost:
    training, data = point.settings, point.data
    assert isinstance(training, Training)
    stages, edges = (
        _stages(shape, projections, reads_graph, size.classes),
        (size.edges + size.nodes) * reads_graph,
    )
    may_sample = data.steps_per_epoch is None and training.neighbours is None
    is_fused = may_sample and shape.has_linear_form and shape.block == "residual" and not shape.edge_features
    whole = _step(shape, stages, [_Work(size.nodes, size.nodes, edges)] * shape.depth, size, is_fused)
    weights = whole.weights + size.features * (data.input_embedding or 0)
    widest = max(it.heads * (it.width + shape.score_width) for it in stages)
    in_parts = training.neighbours is not None and shape.has_linear_form
    per_channel = (_FLOATS_PER_CHANNEL_IN_PARTS if in_parts else _FLOATS_PER_EVALUATED_CHANNEL) + (
        projections > 2
    )
    evaluated_floats = size.nodes * (widest * per_channel + size.classes)
    inspected, on_host, extra_bytes, advice = edges, 0.0, 0.0, ""
    if training.neighbours is None:
        # In units of the whole sample, which is what a source without batches trains on.
        steps, batch = data.steps_per_epoch or 1, (training.batch_size or size.graphs) / size.graphs
        step_seconds, floats = (
            batch * whole.seconds,
            whole.floats * max(batch, 1) + evaluated_floats * is_fused,
        )
        # The next batch is made while the last one is still held.
        extra_bytes = 2 * batch * _data_bytes(size) if training.batch_size else 0
        if may_sample and not shape.base and point.kind == "train":
            advice = _SAMPLING_ADVICE.format(
                [15, 10, *[5] * shape.depth][: shape.depth] if shape.depth < 5 else 2
            )
    else:
        works = _sampled_works(training, shape.depth, reads_graph, size)
        sampled, drawn_values = (
            _step(shape, stages, works, size, False),
            works[0].sources * size.feature_values / size.nodes,
        )
        steps = math.ceil(
            size.nodes * getattr(data, "train_fraction", size.train_share) / training.targets_per_step
        )
        on_host = works[0].edges * _SAMPLING_PER_EDGE + drawn_values * _SAMPLING_PER_FEATURE_VALUE
        if shape.edge_features:
            looked_up = sum(work.edges for work in works)
            on_host += looked_up * (
                _SAMPLING_PER_EDGE_WITH_FEATURES + size.edge_features * _SAMPLING_PER_FEATURE_VALUE
            )
            drawn_values += looked_up * size.edge_features
        step_seconds, floats = sampled.seconds, max(sampled.floats + 2 * drawn_values, evaluated_floats)
        extra_bytes = _BYTES_PER_EDGE_OR_NODE * works[0].edges + min(
            _BYTES_OF_PARTS, 4 * _BYTES_PER_FLOAT * evaluated_floats
        )
        extra_bytes += 0 if in_parts else _BYTES_PER_FLOAT * size.feature_values
        if "edges" not in point.keep:
            inspected = edges if edges <= MOST_INSPECTED_EDGES else SAMPLE_OF_EDGES
            extra_bytes += _BYTES_PER_EDGE_OR_NODE * inspected
        advice = "Lower the width, training.batch_size or the fan-outs of training.neighbours"

    heads = sum(it.heads for it in stages if it.is_layer)
    floats += _FLOATS_PER_WEIGHT * weights + _FLOATS_PER_HEAD * inspected * shape.heads
    memory = _BYTES_PER_FLOAT * floats + _BYTES_PER_EPOCH * training.epochs + extra_bytes
    if shape.edge_features:
        memory += edges * (_BYTES_PER_EDGE_WITH_FEATURES + _BYTES_PER_USED_EDGE_FEATURE * size.edge_features)
    memory += _summary_bytes(shape.depth * shape.heads, size) if reads_graph else 0
    # Beside each epoch's, there is an evaluation before the training, and two after it.
    seconds = training.epochs * steps * (step_seconds + weights * _STEP_PER_WEIGHT)
    seconds += (
        training.epochs + 3
    ) * _EVALUATION_SHARE * whole.seconds + heads * inspected * _SUMMARY_PER_COEFFICIENT
    on_host *= training.epochs * steps
    return Cost(
        on_host + seconds,
        memory,
        coefficients=heads * edges,
        gpu_seconds=on_host + seconds / _GPU_SPEEDUP,
        weight_bytes=_BYTES_PER_FLOAT * weights,
        advice=advice,
    )
