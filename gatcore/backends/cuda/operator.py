"""The fused attention operator on an NVIDIA GPU. It implements `gatcore.nn.interface.Fused`."""

import math
from typing import Any

import torch
from torch import Tensor

from gatcore.backends.cuda import operator_kernels as kernels
from gatcore.backends.cuda.jit import launch
from gatcore.nn.interface import Operands, Scores
from gatcore.nn.neighbourhoods import Rows

TILE_ELEMENTS = 1024
"""Lanes x edges x vector length: eight numbers of each tensor for each of a program's 128 threads."""
TILE_EDGES = 8
MAX_LANES = 8
"""Keeps (lane, edge) pairs fewer than threads: Triton would otherwise pass them through shared memory."""


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, scores, values, _ = operands
    output, normalisers = torch.empty_like(values), values.new_empty(*values.shape[:2], 2)
    _launch(kernels.forward, operands, graph.by_target, (*scores, values), (output, normalisers))
    return output, normalisers


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[Scores, Tensor]:
    graph, (u, v, r), values, _ = operands
    u_gradient, v_gradient, value_gradient = map(torch.empty_like, (u, v, values))
    saved = output, normalisers, values.new_empty(values.shape[:2])

    # Until the sources' turn, v's gradient has room for each target's share of r's.
    r_shares = None if r is None else v_gradient
    inputs = u, v, r, output_gradient, values
    _launch(kernels.backward, operands, graph.by_target, inputs, (*saved, u_gradient, r_shares, True))
    r_gradient = None if r_shares is None else r_shares.sum(0)

    inputs = v, u, r, values, output_gradient
    _launch(kernels.backward, operands, graph.by_source, inputs, (*saved, v_gradient, value_gradient, False))
    return Scores(u_gradient, v_gradient, r_gradient), value_gradient


def _launch(
    kernel: Any, operands: Operands, rows: Rows, inputs: tuple[object, ...], results: tuple[object, ...]
) -> None:
    _, scores, values, dropout = operands
    (nodes, heads, channels), width = values.shape, scores.u.shape[2]
    vectors = max(TILE_ELEMENTS // kernels.padded(max(width, channels)), 1)
    edges = min(TILE_EDGES, vectors)
    lanes = min(MAX_LANES, vectors // edges)
    hashing = dropout.seed, dropout.threshold, dropout.scale
    shape = heads, width, channels, dropout.rate > 0, lanes, edges
    programs = math.ceil(nodes * heads / lanes)
    launch(kernel, programs, *rows, nodes, *inputs, *hashing, *results, *shape)
