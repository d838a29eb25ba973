"""The attention operator in plain torch: the definition that the fused ones are tested against."""

from functools import partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from gatcore.kernels.autodiff import are_plain
from gatcore.kernels.neighbourhoods import Neighbourhoods, sums_by_target
from gatcore.kernels.operands import (
    HEAD_STEP,
    LEAST_MASS,
    MIX_FIRST,
    MIX_SECOND,
    NO_DROPOUT,
    SOURCE_STEP,
    Dropout,
    EdgeScores,
    ScoreForm,
    WeightedScores,
    loop_scores,
    negative_slope,
)

_WORD = 0xFFFFFFFF
_TILE_ELEMENTS = 1 << 18


def attend(graph: Neighbourhoods, scores: ScoreForm, values: Tensor, dropout: Dropout = NO_DROPOUT) -> Tensor:
    sources, targets = graph.edges()
    gamma = coefficients(scores, sources, targets, graph.nodes)
    if dropout.rate:
        gamma = gamma * kept(dropout, sources, targets, heads=values.shape[1]) * dropout.scale
    zeros = values.new_zeros(graph.nodes, *values.shape[1:])
    return zeros.index_add(0, targets, gamma[:, :, None] * values[sources])


def coefficients(scores: ScoreForm, sources: Tensor, targets: Tensor, nodes: int) -> Tensor:
    """γ on all of a graph's edges, shaped (edges, heads)."""
    # Inside `torch.compile`, whatever has a row for each edge ends in padding.
    priors = scores.weights[: len(sources), None] if isinstance(scores, WeightedScores) else None
    return softmax(pair_scores(scores, sources, targets), targets, nodes, priors)


def pair_scores(scores: ScoreForm, sources: Tensor, targets: Tensor) -> Tensor:
    """Ψ of any pairs, shaped (pairs, heads). Without autograd, only one tile has a channel axis.

    The pairs of `EdgeScores` must be the graph's edges.
    """
    tile, loops = max(1, _TILE_ELEMENTS // scores.u.shape[1:].numel()), loop_scores(scores)
    features = [scores.features[: len(sources)]] if isinstance(scores, EdgeScores) else []
    parts = map(partial(_tile_scores, scores), *(it.split(tile) for it in (sources, targets, *features)))
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or not are_plain(*scores):
        psi = torch.cat(list(parts))
    else:
        # A small part that stayed alive would split the hole that its tile left, and the next tile would
        # no longer fit. The heap would then grow as if every tile were kept.
        first = next(parts)
        psi = first.new_empty(len(sources), first.shape[1])
        for place, part in zip(psi.split(tile), chain([first], parts), strict=True):
            place.copy_(part)
    return psi if loops is None else torch.where((sources == targets)[:, None], loops[targets], psi)


def _tile_scores(scores: ScoreForm, sources: Tensor, targets: Tensor, *features: Tensor) -> Tensor:
    u, v, r = scores[:3]
    queries, keys = u.index_select(0, targets), v.index_select(0, sources)
    if isinstance(scores, EdgeScores):
        keys = keys + torch.einsum("ec,hkc->ehk", *features, scores.edge_map)
    return (queries * keys if r is None else r * leaky_relu(queries + keys, negative_slope(scores))).sum(-1)


def softmax(psi: Tensor, targets: Tensor, nodes: int, priors: Tensor | None = None) -> Tensor:
    """Normalises scores, shaped (edges, heads), over the edges of each target."""
    zeros = psi.new_zeros(nodes, psi.shape[1])
    index = targets[:, None].expand_as(psi)
    peaks = zeros.scatter_reduce(0, index, psi.detach(), "amax", include_self=False)
    weights = (psi - peaks[targets]).exp()
    weights = weights if priors is None else weights * priors
    totals = sums_by_target(weights, targets, nodes)
    return weights / totals.masked_fill(totals.abs() < LEAST_MASS, torch.inf)[targets]


def kept(dropout: Dropout, sources: Tensor, targets: Tensor, heads: int) -> Tensor:
    """Which coefficients survive, shaped (edges, heads)."""
    edge_keys = _mix(targets ^ dropout.seed) + sources * SOURCE_STEP
    head_keys = torch.arange(heads, device=sources.device) * HEAD_STEP
    return _mix((edge_keys[..., None] + head_keys) & _WORD) >> 8 >= dropout.threshold


def _mix(x: Tensor) -> Tensor:
    x = (x ^ x >> 16) * MIX_FIRST & _WORD
    x = (x ^ x >> 13) * MIX_SECOND & _WORD
    return x ^ x >> 16
