"""The fused attention operator on an NVIDIA GPU. It implements `gatcore.kernels.operands.Fused`."""

import math
from typing import Any

import torch
from torch import Tensor

from gatcore.kernels.cuda import operator_kernels as kernels
from gatcore.kernels.cuda.jit import launch
from gatcore.kernels.neighbourhoods import Rows
from gatcore.kernels.operands import (
    EdgeScores,
    Operands,
    ScoreForm,
    loop_scores,
    negative_slope,
    per_edge,
    scores_from,
)

READS_OUTPUT = True
TILE_ELEMENTS = 1024
"""Lanes x edges x vector length: eight numbers of each tensor for each of a program's 128 threads."""
TILE_EDGES = 8
MAX_LANES = 8
"""Keeps (lane, edge) pairs fewer than threads: Triton would otherwise pass them through shared memory."""


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, scores, values = operands[:3]
    output = values.new_empty(graph.nodes, *values.shape[1:])
    normalisers = values.new_empty(graph.nodes, 3, values.shape[1])
    inputs = *scores[:3], loop_scores(scores), *edge_inputs(scores), values
    _launch(kernels.forward, operands, graph.by_target, inputs, (output, normalisers))
    return output, normalisers


def backward(
    operands: Operands,
    output: Tensor,
    normalisers: Tensor,
    output_gradient: Tensor,
    edge_slopes: Tensor | None = None,
) -> tuple[ScoreForm, Tensor]:
    """The gradients of all that belongs to the nodes. `edge_operator` finds the rest from `edge_slopes`."""
    graph, scores, values = operands[:3]
    (u, v, r), loops, of_edges = scores[:3], loop_scores(scores), edge_inputs(scores)
    u_gradient, value_gradient = torch.empty_like(u), torch.empty_like(values)
    loop_gradient = None if loops is None else torch.empty_like(loops)
    saved = output, normalisers, values.new_empty(output.shape[:2])

    # Until the sources' turn, the room for v's gradient holds each target's share of r's.
    room = u.new_empty(max(graph.shape), *u.shape[1:])
    r_shares = None if r is None else room[: len(u)]
    inputs: tuple[Tensor | None, ...] = u, v, r, loops, *of_edges, None, output_gradient, values
    results = *saved, u_gradient, r_shares, loop_gradient, edge_slopes
    _launch(kernels.backward, operands, graph.by_target, inputs, (*results, True))
    r_gradient = None if r_shares is None else r_shares.sum(0)

    order = None if per_edge(scores) is None else graph.source_order()
    inputs = v, u, r, loops, *of_edges, order, values, output_gradient
    results = *saved, room, value_gradient, None, None
    _launch(kernels.backward, operands, graph.by_source, inputs, (*results, False))
    of_loops = () if loop_gradient is None else (loop_gradient,)
    return scores_from(u_gradient, room[: len(v)], r_gradient, *of_loops), value_gradient


def edge_inputs(scores: ScoreForm) -> tuple[Tensor | None, Tensor | None]:
    """The edges' features or weights, and the features' map with its columns first."""
    edge_map = scores.edge_map.permute(2, 0, 1).contiguous() if isinstance(scores, EdgeScores) else None
    return per_edge(scores), edge_map


def tile_shape(length: int) -> tuple[int, int]:
    """The lanes and the edges of a tile whose vectors are so long."""
    vectors = max(TILE_ELEMENTS // kernels.padded(length), 1)
    edges = min(TILE_EDGES, vectors)
    return min(MAX_LANES, vectors // edges), edges


def _launch(
    kernel: Any, operands: Operands, rows: Rows, inputs: tuple[object, ...], results: tuple[object, ...]
) -> None:
    _, scores, values, dropout = operands[:4]
    nodes, (_, heads, width), channels = len(rows.indptr) - 1, scores.u.shape, values.shape[2]
    lanes, edges = tile_shape(max(width, channels))
    columns = scores.features.shape[1] if isinstance(scores, EdgeScores) else 1
    hashing = dropout.seed, dropout.threshold, dropout.scale
    shape = heads, width, channels, columns, negative_slope(scores), dropout.rate > 0, lanes, edges
    programs = math.ceil(nodes * heads / lanes)
    launch(kernel, programs, *rows, nodes, *inputs, *hashing, *results, *shape)
