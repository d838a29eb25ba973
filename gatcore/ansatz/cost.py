"""What a trial of fixed-weight models takes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gatcore.ansatz.model import FixedModel, depth_of
from gatcore.cost import Cost, one_after_another
from gatcore.kernels.cost import attention_cost, sums_cost, thinning_cost, vector_cost
from gatcore.sources.csbm import Csbm
from gatcore.sources.projection import MOST_CLASSES
from gatcore.sources.source import WITH_MANY_CLASSES, Size, Source

_SECONDS_PER_NORMAL = 1.2e-8
_BYTES_PER_NOISY_VALUE = 24


def cost_together(models: Sequence[FixedModel], data: Source, size: Size) -> Cost:
    """The models' shared pass over the graph, with drawing that graph, and then their later layers."""
    held = [*_data_costs(models, data, size), *_layer_costs(models, data, size)]
    held += [model.cost_of_preparing(data, size) for model in models]
    later = one_after_another(
        [Cost(0, 0), *(it for model in models for it in _later_costs(model, data, size))]
    )
    reported = sum(it.head_count * depth_of(it).layers for it in models if it.classifies_nodes)
    return replace(
        one_after_another([*held, later]),
        memory_bytes=sum(part.memory_bytes for part in (*held, later)),
        coefficients=reported * (size.edges + size.nodes),
    )


def _data_costs(models: Sequence[FixedModel], data: Source, size: Size) -> Iterator[Cost]:
    if isinstance(data, Csbm):
        yield Cost((size.classes > 2) * size.feature_values * _SECONDS_PER_NORMAL, 0)
        if not (data.is_planted or size.hashed) and any(model.graph_passes for model in models):
            yield thinning_cost(size.edges)
    elif getattr(data, "feature_noise", 0):
        yield Cost(
            size.feature_values * 2 * _SECONDS_PER_NORMAL, size.feature_values * _BYTES_PER_NOISY_VALUE
        )


def _later_costs(model: FixedModel, data: Source, size: Size) -> Iterator[Cost]:
    layers, corrected, self_loops = depth_of(model)
    for _ in range(layers - 1):
        yield from _layer_costs([model], data, size)
    if corrected or (layers > 1 and not self_loops):
        yield sums_cost(size.nodes, size.edges, size.hashed, passes=1)


def _layer_costs(models: Sequence[FixedModel], data: Source, size: Size) -> Iterator[Cost]:
    by_vectors = [model for model in models if _takes_vectors(model, data, size)]
    yield _two_class_cost(
        [it for it in models if it not in by_vectors], data, size, any(it.graph_passes for it in models)
    )
    if by_vectors:
        columns = size.classes if 2 < size.classes <= MOST_CLASSES else 1
        heads = sum(model.held_columns for model in by_vectors)
        others = math.ceil(sum(max(model.graph_passes - model.held_columns, 0) for model in by_vectors))
        yield vector_cost(size.nodes, size.edges, not size.hashed, heads, columns)
        yield from [vector_cost(size.nodes, size.edges, not size.hashed, 1, 1 if heads else columns)] * others


def _takes_vectors(model: FixedModel, data: Source, size: Size) -> bool:
    """Whether the CPU runs it on the vector kernel."""
    has_many_classes = size.classes > 2 and model.needs in WITH_MANY_CLASSES
    has_richer_hash = size.hashed and isinstance(data, Csbm) and not data.is_planted
    return (
        has_many_classes
        or has_richer_hash
        or model.needs == "edge_features"
        or not depth_of(model).self_loops
    )


def _two_class_cost(models: Sequence[FixedModel], data: Source, size: Size, draws_graph: bool) -> Cost:
    passes = sum(model.graph_passes for model in models)
    # Where no model reads the graph, none is drawn.
    edges = size.edges if passes or (draws_graph and not size.hashed) else 0
    cost = partial(attention_cost, size.nodes, edges, not (size.hashed and passes))
    redraws = sum(max(model.graph_passes - model.held_columns, 0) for model in models)
    banded = _banded_heads(data, models) if size.hashed and isinstance(data, Csbm) else 0
    return replace(
        cost(math.ceil(passes), banded, redraws),
        memory_bytes=cost(sum(model.held_columns for model in models)).memory_bytes,
    )


def _banded_heads(data: Csbm, models: Sequence[FixedModel]) -> int:
    reach = data.sigma * math.sqrt(2 * math.log(data.n)) + data.mean_norm
    return sum(model.head_count for model in models if math.isfinite(model.score_range(reach)))
