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

# Seconds on one thread of an AMD EPYC with AVX-512, fitted to the specs of `benchmarks.training`.
_DRAWING_PER_EDGE = 2e-7
_DRAWING_PER_FEATURE_VALUE = 3e-8
_STEP_PER_LAYER = 1e-3
_STEP_PER_PROJECTED_PRODUCT = 1.5e-10
_STEP_PER_SCORED_PRODUCT = 2e-10
_STEP_PER_ACTIVATION = 2e-8
_STEP_PER_DROPPED_INPUT = 2e-9
_STEP_PER_NORMALISED_VALUE = 3e-9
_STEP_PER_COEFFICIENT = 2e-8
_STEP_PER_COEFFICIENT_AND_VECTOR = 6e-9
_EPOCH_PER_WEIGHT = 5e-9
_SUMMARY_PER_COEFFICIENT = 2e-7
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
_BYTES_PER_KEPT_COEFFICIENT = 12
_BYTES_PER_PASSED_MESSAGE = 64
_BYTES_PER_FLOAT = 4
_FLOATS_PER_WEIGHT = 10
"""Itself, its gradient, Adam's two moments, its best value so far, a temporary, and four in a checkpoint."""
_VECTORS_PER_STAGE = 8
"""Biases, attention vectors, and a norm's weights and statistics."""
_FLOATS_PER_CHANNEL = 5
_FLOATS_PER_CHANNEL_AND_PROJECTION = 2
_FLOATS_PER_HEAD = 8
_FLOATS_PER_SMOOTHED_SCORE = 32
_FLOATS_PER_HEAD_AND_CHANNEL = 4
"""GAT scores all its heads with one matrix, which has a row for each head and a column for each channel."""
_BYTES_PER_CLASS_PAIR = 100
_BYTES_PER_HEAD_SUMMARY = 1e4
_BYTES_PER_LISTED_PAIR = 800
_BYTES_PER_EPOCH = 400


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


class _Stage(NamedTuple):
    """Linear maps of one input to one width, and what is then done to each channel."""

    maps: int
    heads: int
    width: int
    is_layer: bool = True
    """False for the linear maps of an encoder, a block's perceptron and a head."""


def trial_cost(point: Point, size: Size, models: Sequence[Cost]) -> Cost:
    """Drawing the data, and then running each of the models."""
    drawing = size.edges * _DRAWING_PER_EDGE + size.feature_values * _DRAWING_PER_FEATURE_VALUE
    drawing += attention_cost(size.nodes, 0, not size.hashed, heads=0).seconds
    running = one_after_another(models)
    data_bytes = _data_bytes(size)
    kept_bytes = _BYTES_PER_KEPT_COEFFICIENT * running.coefficients if "edges" in point.keep else 0
    kept_bytes += running.weight_bytes if "weights" in point.keep else 0
    _, largest = max((model.memory_bytes, index) for index, model in enumerate(models))
    return Cost(
        seconds=drawing + running.seconds,
        memory_bytes=_BYTES_PER_TRIAL + data_bytes + kept_bytes + running.memory_bytes,
        coefficients=running.coefficients,
        gpu_seconds=drawing + running.seconds / _GPU_SPEEDUP,
        blame=pointer("models", largest) if running.memory_bytes > data_bytes else "/data",
        weight_bytes=running.weight_bytes,
    )


def _data_bytes(size: Size) -> float:
    graph = _BYTES_PER_EDGE_OR_NODE * (size.edges + size.nodes)
    return graph + _BYTES_PER_FEATURE_VALUE * size.feature_values


def _summary_bytes(heads: int, size: Size) -> float:
    pairs = min(size.classes**2, size.edges)
    listed = min(pairs, classes_that_fit(heads) ** 2)
    return _BYTES_PER_CLASS_PAIR * pairs + heads * (_BYTES_PER_HEAD_SUMMARY + _BYTES_PER_LISTED_PAIR * listed)


def message_passing_cost(rounds: int, size: Size) -> Cost:
    per_round = _ROUND + size.feature_values * _ROUND_PER_FEATURE_VALUE + size.edges * _ROUND_PER_EDGE
    return Cost(rounds * per_round, _BYTES_PER_PASSED_MESSAGE * size.edges)


def _stages(shape: LayerShape, projections: int, reads_graph: bool, classes: int) -> list[_Stage]:
    has_skip = shape.residual or (shape.block == "residual" and reads_graph)
    layer = _Stage(projections + has_skip + shape.separate_self, shape.heads, shape.width)
    linear, head = _Stage(1, 1, shape.heads * shape.width, False), _Stage(1, 1, classes, False)
    if shape.block == "feedforward":
        return [linear, *([layer] * reads_graph + [linear, linear]) * shape.depth, head]
    if shape.block == "residual" or shape.depth == 1:
        return [layer] * shape.depth + [head]
    return [layer] * (shape.depth - 1) + [layer._replace(heads=1, width=classes)]


def network_cost(shape: LayerShape, projections: int, reads_graph: bool, point: Point, size: Size) -> Cost:
    training = point.settings
    assert isinstance(training, Training)
    nodes, edges = size.nodes, (size.edges + size.nodes) * reads_graph
    inputs, input_values = size.features, size.feature_values
    weights = activations = step = coefficients = 0.0
    if embedding := point.data.input_embedding:
        weights += size.features * embedding
    for maps, heads, width, is_layer in _stages(shape, projections, reads_graph, size.classes):
        score_width = shape.score_width * is_layer
        outputs, channels = heads * width, heads * (width + score_width)
        weights += maps * inputs * outputs + outputs * (2 * score_width + _VECTORS_PER_STAGE)
        per_channel = _FLOATS_PER_CHANNEL + _FLOATS_PER_CHANNEL_AND_PROJECTION * maps
        activations += nodes * (channels * per_channel + _FLOATS_PER_HEAD * heads)
        step += _STEP_PER_LAYER + maps * input_values * outputs * _STEP_PER_PROJECTED_PRODUCT
        step += nodes * (channels * _STEP_PER_ACTIVATION + outputs * score_width * _STEP_PER_SCORED_PRODUCT)
        step += input_values * _STEP_PER_DROPPED_INPUT if shape.dropout else 0
        if is_layer:
            vectors = math.ceil((width + score_width) / _VECTOR_LANES)
            step += edges * heads * (_STEP_PER_COEFFICIENT + vectors * _STEP_PER_COEFFICIENT_AND_VECTOR)
            coefficients += edges * heads
            if "gat" in (shape.type, shape.base):
                activations += _FLOATS_PER_HEAD_AND_CHANNEL * heads * outputs
            if shape.base:
                smoothed = heads if shape.base == "gat" else outputs
                activations += _FLOATS_PER_SMOOTHED_SCORE * nodes * smoothed
        inputs, input_values = outputs, nodes * outputs
    if shape.norm != "none":
        normalised = nodes * shape.depth * shape.heads * shape.width
        activations += normalised
        step += normalised * _STEP_PER_NORMALISED_VALUE

    # In units of the whole sample, which is what a source without batches trains on.
    batch = (training.batch_size or size.graphs) / size.graphs
    epoch = (
        step * (batch * (point.data.steps_per_epoch or 1) + _EVALUATION_SHARE) + weights * _EPOCH_PER_WEIGHT
    )
    floats = _FLOATS_PER_WEIGHT * weights + activations * max(batch, 1)
    floats += _FLOATS_PER_HEAD * edges * shape.heads
    memory = _BYTES_PER_FLOAT * floats + _BYTES_PER_EPOCH * training.epochs
    memory += _summary_bytes(shape.depth * shape.heads, size) if reads_graph else 0
    # The next batch is made while the last one is still held.
    memory += 2 * batch * _data_bytes(size) if training.batch_size else 0
    seconds = (training.epochs + 1) * epoch + coefficients * _SUMMARY_PER_COEFFICIENT
    return Cost(seconds, memory, coefficients, weight_bytes=_BYTES_PER_FLOAT * weights)
