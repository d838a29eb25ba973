"""The fused attention operator on the processor, with as many threads as torch uses."""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from gatcore.kernels.cpu import operator_kernels as kernels
from gatcore.kernels.neighbourhoods import Rows
from gatcore.kernels.operands import AnyScores, Dropout, Operands, loop_scores, negative_slope, scores_from
from gatcore.simd.lanes import LANES

_ABSENT = torch.from_numpy(np.empty((0, 0), np.float32))


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, scores, values, dropout = operands
    _follow_torch_threads()
    output, softmax = _empty((graph.nodes, *values.shape[1:])), _empty((graph.nodes, 3, values.shape[1]))
    inputs = _rows(graph.by_target), _scoring(scores, *_lay_out(scores)), values.numpy(), _hash(dropout)
    kernels.forward(_blocks(output), *inputs, output.numpy(), softmax.numpy())
    return output, softmax


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[AnyScores, Tensor]:
    graph, scores, values, dropout = operands
    _follow_torch_threads()
    u, v, r, loops = _lay_out(scores)
    u_gradient, v_gradient, value_gradient = (_empty(tensor.shape) for tensor in (u, v, values))
    loop_gradient = torch.zeros_like(loops)
    # One partial sum for each block of rows, so that the order of addition is fixed.
    r_sums = u.new_zeros(max(_blocks(u), _blocks(v)), len(r), r.shape[1] + LANES)
    sides = (
        (graph.by_target, True, (u, v), (output_gradient, values), u_gradient),
        (graph.by_source, False, (v, u), (values, output_gradient), v_gradient),
    )
    for rows, of_targets, vectors, messages, gradient in sides:
        kernels.backward(
            _blocks(gradient),
            _rows(rows),
            of_targets,
            _scoring(scores, *vectors, r, loops),
            _arrays(*messages, output),
            normalisers.numpy(),
            _hash(dropout),
            _arrays(gradient, r_sums, value_gradient, loop_gradient),
        )
    # Both passes add every edge's term.
    r_gradient = None if scores.r is None else (r_sums.sum(0)[:, : r.shape[1]] / 2).view_as(scores.r)
    gradients = u_gradient.view_as(scores.u), v_gradient.view_as(scores.v), r_gradient
    return scores_from(*gradients, None if loops is _ABSENT else loop_gradient), value_gradient


def _lay_out(scores: AnyScores) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """GAT's scores have one channel. The kernels take them with the heads in place of the channels."""
    (u, v, r), loops = scores[:3], loop_scores(scores)
    if r is not None and r.shape[1] == 1:
        u, v, r = u.mT, v.mT, r.mT
    return u, v, _ABSENT if r is None else r, _ABSENT if loops is None else loops


def _scoring(scores: AnyScores, own: Tensor, others: Tensor, r: Tensor, loops: Tensor) -> kernels.Scoring:
    return own.numpy(), others.numpy(), r.numpy(), loops.numpy(), negative_slope(scores)


def _follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    # Starting numba's pool resets the OpenMP thread count, which torch shares.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def _empty(shape: tuple[int, ...]) -> Tensor:
    """From numpy, which asks for huge pages: first writes to torch's memory cost more than the kernel."""
    size = math.prod(shape)
    memory = np.empty(size + LANES, np.float32)
    # A vector that straddles two cache lines takes two loads.
    start = -memory.ctypes.data // memory.itemsize % LANES
    return torch.from_numpy(memory[start : start + size].reshape(shape))


def _blocks(u: Tensor) -> int:
    return math.ceil(len(u) / kernels.BLOCK_ROWS)


def _hash(dropout: Dropout) -> kernels.Hash:
    return dropout.seed, dropout.threshold, dropout.scale


def _rows(rows: Rows) -> kernels.Rows:
    # Unsigned, so that numba does not test each index for being negative.
    return rows.indptr.numpy(), rows.indices.numpy().view(np.uint32)


def _arrays(*tensors: Tensor) -> Any:
    return tuple(tensor.numpy() for tensor in tensors)
