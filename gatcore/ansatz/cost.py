"""What a trial of fixed-weight models takes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gatcore.ansatz.model import FixedModel
from gatcore.cost import Cost
from gatcore.kernels.cost import attention_cost
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Size, Source


def cost_together(models: Sequence[FixedModel], data: Source, size: Size) -> Cost:
    """The models' shared pass over the graph, with drawing that graph."""
    passes = sum(model.graph_passes for model in models)
    # Where no model reads the graph, none is drawn.
    cost = partial(attention_cost, size.nodes, size.edges if passes else 0, not (size.hashed and passes))
    reported = sum(model.head_count for model in models if model.classifies_nodes)
    redraws = sum(max(model.graph_passes - model.held_columns, 0) for model in models)
    banded = _banded_heads(data, models) if size.hashed and isinstance(data, Csbm) else 0
    return replace(
        cost(math.ceil(passes), banded, redraws),
        memory_bytes=cost(sum(model.held_columns for model in models)).memory_bytes,
        coefficients=reported * (size.edges + size.nodes),
    )


def _banded_heads(data: Csbm, models: Sequence[FixedModel]) -> int:
    reach = data.sigma * math.sqrt(2 * math.log(data.n)) + data.mean_norm
    return sum(model.head_count for model in models if math.isfinite(model.score_range(reach)))
