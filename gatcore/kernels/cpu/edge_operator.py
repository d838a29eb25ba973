"""The fused attention operator on the processor, for scores that read the edges' features or weights."""

import math

import numpy as np
import torch
from torch import Tensor

from gatcore.arrays import Floats, empty_floats
from gatcore.kernels.cpu import edge_kernels as kernels
from gatcore.kernels.cpu.operator_rows import Scoring, as_arrays
from gatcore.kernels.cpu.threaded import blocks, follow_torch_threads, hash_of
from gatcore.kernels.operands import (
    EdgeScores,
    Operands,
    ScoreForm,
    WeightedScores,
    negative_slope,
    scores_from,
)
from gatcore.simd.lanes import LANES

READS_OUTPUT = False
_ABSENT = np.empty((0, 0), np.float32)
_IN_ORDER = np.empty(0, np.int64)


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, scores, values, dropout, _ = operands
    scoring, features, edge_map = _arrays(scores)
    output = empty_floats(graph.nodes, *values.shape[1:])
    softmax = np.empty((graph.nodes, 3, values.shape[1]), np.float32)
    inputs = as_arrays(graph.by_target), scoring, (features, _IN_ORDER, edge_map), values.numpy()
    kernels.forward(follow_torch_threads(), *inputs, hash_of(dropout), output, softmax)
    return torch.from_numpy(output), torch.from_numpy(softmax)


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[ScoreForm, Tensor]:
    graph, scores, _, dropout, wants_gradient = operands
    (u, v, r, loops, leak), features, edge_map = _arrays(scores)
    values, gradient, (heads, width) = operands.values.numpy(), output_gradient.numpy(), r.shape
    of_u, of_v, of_values = (empty_floats(*array.shape) for array in (u, v, values))
    # Zeros, because inside `torch.compile` the edges end in padding, which no kernel writes.
    of_features = np.zeros_like(features) if wants_gradient else _ABSENT
    sums = np.zeros((blocks(len(u)), 1 + len(edge_map), *edge_map.shape[1:]), np.float32)
    no_sums, order = np.empty((blocks(len(v)), 0, 0, 0), np.float32), graph.source_order().numpy()
    for rows, of_targets, vectors, places, messages, found in (
        (graph.by_target, True, (u, v), _IN_ORDER, (gradient, values), (of_u, of_features, sums)),
        (graph.by_source, False, (v, u), order, (values, gradient), (of_v, _ABSENT, no_sums)),
    ):
        scoring, edges = (*vectors, r, loops, leak), (features, places, edge_map)
        inputs = as_arrays(rows), of_targets, scoring, edges, messages
        saved = normalisers.numpy(), hash_of(dropout)
        kernels.backward(follow_torch_threads(), *inputs, *saved, (of_values, *found))

    totals = sums.sum(0, np.float64).reshape(1 + len(edge_map), heads, -1)[:, :, :width].astype(np.float32)
    parts = [of_u, of_v, totals[0], of_features if wants_gradient else features]
    if isinstance(scores, EdgeScores):
        parts.append((totals[1:] * r).transpose(1, 2, 0))
    else:
        parts[-1] = parts[-1][:, 0]
    return scores_from(*map(torch.from_numpy, parts)), torch.from_numpy(of_values)


def _arrays(scores: ScoreForm) -> tuple[Scoring, Floats, Floats]:
    """Also the features or the one column of weights, and the map by column, piece and lane."""
    assert isinstance(scores, EdgeScores | WeightedScores)
    heads, width = scores.r.shape
    if isinstance(scores, EdgeScores):
        features, by_column = scores.features, scores.edge_map.permute(2, 0, 1)
    else:
        features, by_column = scores.weights.view(-1, 1), torch.empty(0, heads, width)
    pieces = math.ceil(width / LANES)
    edge_map = np.zeros((len(by_column), heads, pieces * LANES), np.float32)
    edge_map[:, :, :width] = by_column.numpy()
    scoring = scores.u.numpy(), scores.v.numpy(), scores.r.numpy(), _ABSENT, negative_slope(scores)
    return scoring, features.numpy(), edge_map.reshape(len(edge_map), heads * pieces, LANES)
