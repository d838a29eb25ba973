"""The attention operator: scores, softmax, dropout and the weighted sum in one differentiable step."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gatcore.nn import reference
from gatcore.nn.interface import NO_DROPOUT, Dropout, Fused, Operands, Scores
from gatcore.nn.neighbourhoods import Neighbourhoods

# Named rather than imported, because a machine may have only one of numba and Triton working.
_FUSED_MODULES = {"cpu": "gatcore.nn.cpu", "cuda": "gatcore.backends.cuda.operator"}


def attend(
    graph: Neighbourhoods,
    scores: Scores,
    values: Tensor,
    dropout: Dropout = NO_DROPOUT,
    backend: str | None = None,
) -> Tensor:
    """out_i = Σ_j γ_ij values_j with γ_i = softmax of Ψ(i, ·), for values of (nodes, heads, channels).

    `backend` is `cpu`, `cuda` or `reference`. By default, float32 tensors use their device's fused
    kernels, which need O(nodes) memory and give first derivatives only; all others use the reference.
    """
    _check(graph, scores, values, dropout)
    fusable = all(tensor is None or tensor.dtype == torch.float32 for tensor in (*scores, values))
    module = _FUSED_MODULES.get(backend or values.device.type) if fusable else None
    if module is None:
        return reference.attend(graph, scores, values, dropout)
    return _fused_attention(import_module(module), graph, dropout, *scores, values)


def _check(graph: Neighbourhoods, scores: Scores, values: Tensor, dropout: Dropout) -> None:
    u, v, r = scores
    fits = u.ndim == values.ndim == 3 and u.shape == v.shape and u.shape[:2] == values.shape[:2]
    if not (fits and len(u) == graph.nodes and (r is None or r.shape == u.shape[1:])):
        shapes = [None if tensor is None else tuple(tensor.shape) for tensor in (*scores, values)]
        raise ValueError(f"u, v, r and values have shapes {shapes}, which do not fit {graph.nodes} nodes")
    if graph.by_target.indices.device != values.device:
        raise ValueError(f"the graph is on {graph.by_target.indices.device}, the values on {values.device}")
    if not 0 <= dropout.rate < 1:
        raise ValueError(f"attention dropout must be at least 0 and below 1, not {dropout.rate}")


def _operands(graph: Neighbourhoods, dropout: Dropout, *tensors: Any) -> Operands:
    plain: list[Any] = [tensor if tensor is None else tensor.detach().contiguous() for tensor in tensors]
    u, v, r, values = plain
    return Operands(graph, Scores(u, v, r), values, dropout)


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fused: Fused, graph: Neighbourhoods, dropout: Dropout, *tensors: Any) -> Tensor:
        output, normalisers = fused.forward(_operands(graph, dropout, *tensors))
        ctx.fused, ctx.graph, ctx.dropout = fused, graph, dropout
        ctx.save_for_backward(output, normalisers, *tensors)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        output, normalisers, *tensors = ctx.saved_tensors
        operands = _operands(ctx.graph, ctx.dropout, *tensors)
        scores, values = ctx.fused.backward(operands, output.detach(), normalisers, gradient.contiguous())
        return None, None, None, *scores, values


_fused_attention: Callable[..., Tensor] = _FusedAttention.apply
