"""The fused attention operator on the processor, with as many threads as torch uses."""

import math
from typing import Any

import numba
import torch
from torch import Tensor

from gatcore.nn import kernels
from gatcore.nn.interface import Dropout, Operands, Scores


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, (u, v, r), values, dropout = operands
    _follow_torch_threads()
    output, softmax = torch.empty_like(values), values.new_empty(*values.shape[:2], 3)
    rows, scores = _arrays(*graph.by_target), _arrays(u, v, _gains(r))
    kernels.forward(_blocks(u), rows, scores, values.numpy(), _hash(dropout), *_arrays(output, softmax))
    return output, softmax


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[Scores, Tensor]:
    graph, (u, v, r), values, dropout = operands
    _follow_torch_threads()
    u_gradient, v_gradient, value_gradient = map(torch.empty_like, (u, v, values))
    # One partial sum for each block of rows, so that the order of addition is fixed.
    r_gradients = u.new_zeros(_blocks(u), *_gains(r).shape)
    sides = (
        (graph.by_target, True, (u, v), (output_gradient, values), u_gradient),
        (graph.by_source, False, (v, u), (values, output_gradient), v_gradient),
    )
    for rows, of_targets, scores, messages, gradient in sides:
        kernels.backward(
            _blocks(u),
            _arrays(*rows),
            of_targets,
            _arrays(*scores, _gains(r)),
            _arrays(*messages, output),
            normalisers.numpy(),
            _hash(dropout),
            _arrays(gradient, r_gradients, value_gradient),
        )
    return Scores(u_gradient, v_gradient, None if r is None else r_gradients.sum(0)), value_gradient


def _follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    # Starting numba's pool resets the OpenMP thread count, which torch shares.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def _blocks(u: Tensor) -> int:
    return math.ceil(len(u) / kernels.BLOCK_ROWS)


def _gains(r: Tensor | None) -> Tensor:
    return torch.empty(0, 0, dtype=torch.float32) if r is None else r


def _hash(dropout: Dropout) -> kernels.Hash:
    return dropout.seed, dropout.threshold, dropout.scale


def _arrays(*tensors: Tensor) -> Any:
    return tuple(tensor.numpy() for tensor in tensors)
