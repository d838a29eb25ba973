"""The fused attention operator on an NVIDIA GPU. It implements `gatcore.kernels.operands.Fused`."""

import math
from typing import Any

import torch
from torch import Tensor

from gatcore.kernels.cuda import operator_kernels as kernels
from gatcore.kernels.cuda.jit import launch
from gatcore.kernels.neighbourhoods import Rows
from gatcore.kernels.operands import AnyScores, Operands, loop_scores, negative_slope, scores_from

READS_OUTPUT = True
TILE_ELEMENTS = 1024
"""Lanes x edges x vector length: eight numbers of each tensor for each of a program's 128 threads."""
TILE_EDGES = 8
MAX_LANES = 8
"""Keeps (lane, edge) pairs fewer than threads: Triton would otherwise pass them through shared memory."""


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, scores, values, _ = operands
    output = values.new_empty(graph.nodes, *values.shape[1:])
    normalisers = values.new_empty(graph.nodes, 3, values.shape[1])
    inputs = *scores[:3], loop_scores(scores), values
    _launch(kernels.forward, operands, graph.by_target, inputs, (output, normalisers))
    return output, normalisers


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[AnyScores, Tensor]:
    graph, scores, values, _ = operands
    (u, v, r), loops = scores[:3], loop_scores(scores)
    u_gradient, value_gradient = torch.empty_like(u), torch.empty_like(values)
    loop_gradient = None if loops is None else torch.empty_like(loops)
    saved = output, normalisers, values.new_empty(output.shape[:2])

    # Until the sources' turn, the room for v's gradient holds each target's share of r's.
    room = u.new_empty(max(graph.shape), *u.shape[1:])
    r_shares = None if r is None else room[: len(u)]
    inputs = u, v, r, loops, output_gradient, values
    results = *saved, u_gradient, r_shares, loop_gradient
    _launch(kernels.backward, operands, graph.by_target, inputs, (*results, True))
    r_gradient = None if r_shares is None else r_shares.sum(0)

    inputs = v, u, r, loops, values, output_gradient
    results = *saved, room, value_gradient, None
    _launch(kernels.backward, operands, graph.by_source, inputs, (*results, False))
    return scores_from(u_gradient, room[: len(v)], r_gradient, loop_gradient), value_gradient


def _launch(
    kernel: Any, operands: Operands, rows: Rows, inputs: tuple[object, ...], results: tuple[object, ...]
) -> None:
    _, scores, values, dropout = operands
    nodes, (_, heads, width), channels = len(rows.indptr) - 1, scores.u.shape, values.shape[2]
    vectors = max(TILE_ELEMENTS // kernels.padded(max(width, channels)), 1)
    edges = min(TILE_EDGES, vectors)
    lanes = min(MAX_LANES, vectors // edges)
    hashing = dropout.seed, dropout.threshold, dropout.scale
    shape = heads, width, channels, negative_slope(scores), dropout.rate > 0, lanes, edges
    programs = math.ceil(nodes * heads / lanes)
    launch(kernel, programs, *rows, nodes, *inputs, *hashing, *results, *shape)
