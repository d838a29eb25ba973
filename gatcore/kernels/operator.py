"""The attention operator: scores, softmax, dropout and the weighted sum in one differentiable step."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gatcore.kernels.autodiff import are_plain, is_last_derivative
from gatcore.kernels.neighbourhoods import Neighbourhoods, Rows, describe
from gatcore.kernels.operands import (
    NO_DROPOUT,
    Dropout,
    EdgeScores,
    Fused,
    Operands,
    ScoreForm,
    loop_scores,
    per_edge,
    scores_from,
)
from gatcore.kernels.reference import operator as reference
from gatcore.selfcheck import FastPath, current_usage, load_checked

FUSED = {
    backend: FastPath(
        f"the {compiler} training kernels",
        f"gatcore.kernels.{backend}.operator",
        check="gatcore.kernels.checks.trained:check_operator",
        fallback="the reference operator",
    )
    for backend, compiler in [("cpu", "numba"), ("cuda", "Triton")]
}
# Paths of their own, so that only those who use edge features wait for these to be compiled and checked.
FUSED_WITH_EDGES = {
    backend: FastPath(
        f"{path.name} for edge features",
        f"gatcore.kernels.{backend}.edge_operator",
        check="gatcore.kernels.checks.trained:check_edge_operator",
        fallback=path.fallback,
    )
    for backend, path in FUSED.items()
}
BLOCK_END = FastPath(
    "the fused end of a residual block",
    "gatcore.kernels.cpu.block_end:BlockEnd",
    check="gatcore.kernels.checks.block_end:check_block_end",
    fallback="torch's own modules",
)


def attend(
    graph: Neighbourhoods,
    scores: ScoreForm,
    values: Tensor,
    dropout: Dropout = NO_DROPOUT,
    backend: str | None = None,
) -> Tensor:
    """out_i = Σ_j γ_ij values_j with γ_i = softmax of Ψ(i, ·), for values of (sources, heads, channels).

    `backend` is `cpu`, `cuda` or `reference`. By default, float32 tensors use their device's fused
    kernels, which need O(nodes) memory, and with edge features a few numbers for each edge. So do 16-bit
    tensors, which are widened first. The reference needs O(edges x heads x channels). It serves float64,
    `create_graph`, forward mode and `torch.func`, and stands in for kernels that fail their self-check.
    """
    _check(graph, scores, values, dropout)
    tensors = [widen(tensor) for tensor in (values, *scores) if tensor is not None]
    if torch.compiler.is_compiling():
        rows, seed = [*graph.by_target, *graph.by_source], torch.as_tensor(dropout.seed)
        output: Tensor = _attend_opaquely(rows, tensors, dropout.rate, seed, backend)[0]
    elif fused := _choose_kernels(tensors, backend):
        output = _fused_attention(fused, graph, dropout, *tensors)
    else:
        output = _reference_attention(graph, dropout, *tensors)
    return output.to(values.dtype)


def widen(tensor: Tensor) -> Tensor:
    """At least float32: 16 bits cannot hold the sum over a large neighbourhood."""
    return tensor.float() if tensor.dtype.itemsize < 4 else tensor


def _check(graph: Neighbourhoods, scores: ScoreForm, values: Tensor, dropout: Dropout) -> None:
    (u, v, r), loops = scores[:3], loop_scores(scores)
    fits = u.ndim == values.ndim == 3 and u.shape[1:] == v.shape[1:] and v.shape[:2] == values.shape[:2]
    fits = fits and (r is None or r.shape == u.shape[1:]) and (loops is None or loops.shape == u.shape[:2])
    if (of_edges := per_edge(scores)) is not None:
        row = scores.edge_map.shape[2:] if isinstance(scores, EdgeScores) else ()
        fits = fits and of_edges.shape == (graph.by_target.indices.shape[0], *row)
    if isinstance(scores, EdgeScores):
        fits = fits and scores.edge_map.ndim == 3 and scores.edge_map.shape[:2] == u.shape[1:]
    if not (fits and (v.shape[0], u.shape[0]) == graph.shape):
        shapes = [None if tensor is None else tuple(tensor.shape) for tensor in (*scores, values)]
        names = ", ".join(scores._fields)
        size = describe(graph.shape) + f" and {len(graph.by_target.indices)} edges" * (of_edges is not None)
        raise ValueError(f"{names} and values have shapes {shapes}, which do not fit {size}")
    if graph.by_target.indices.device != values.device:
        raise ValueError(f"the graph is on {graph.by_target.indices.device}, the values on {values.device}")
    if of_edges is not None and of_edges.device != values.device:
        raise ValueError(f"the edges' features are on {of_edges.device}, the values on {values.device}")
    if not 0 <= dropout.rate < 1:
        raise ValueError(f"attention dropout must be at least 0 and below 1, not {dropout.rate}")


# Autograd sees only flat lists. From here on, `tensors` are the values and then the parts of the scores.


def _choose_kernels(tensors: Sequence[Tensor], backend: str | None) -> Fused | None:
    device = tensors[0].device
    paths = FUSED if per_edge(scores_from(*tensors[1:])) is None else FUSED_WITH_EDGES
    name = backend or device.type
    fusable = name in FUSED and all(tensor.dtype == torch.float32 for tensor in tensors)
    fused: Fused | None = load_checked(paths[name], str(device)) if fusable and are_plain(*tensors) else None
    current_usage().backends.add(name if fused else "reference")
    return fused


def _operands(graph: Neighbourhoods, dropout: Dropout, tensors: Sequence[Tensor]) -> Operands:
    values, *scores = (tensor.detach().contiguous() for tensor in tensors)
    return Operands(graph, scores_from(*scores), values, dropout)


def _reference_attention(graph: Neighbourhoods, dropout: Dropout, values: Tensor, *scores: Tensor) -> Tensor:
    return reference.attend(graph, scores_from(*scores), values, dropout)


def _gradients(
    fused: Fused | None,
    graph: Neighbourhoods,
    dropout: Dropout,
    saved: Sequence[Tensor],
    gradient: Tensor,
    wants_edge_gradient: bool = True,
) -> list[Tensor]:
    """Without `fused` kernels, they come in a form that torch can differentiate again."""
    output, normalisers, *tensors = saved
    if fused is None:
        # Unlike `autograd.grad`, this keeps the arguments apart where one is, or is computed from, another.
        return list(torch.func.vjp(partial(_reference_attention, graph, dropout), *tensors)[1](gradient))
    operands = _operands(graph, dropout, tensors)._replace(wants_edge_gradient=wants_edge_gradient)
    scores, values = fused.backward(operands, output.detach(), normalisers, gradient.contiguous())
    return [tensor for tensor in (values, *scores) if tensor is not None]


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fused: Fused, graph: Neighbourhoods, dropout: Dropout, *tensors: Tensor) -> Tensor:
        output, normalisers = fused.forward(_operands(graph, dropout, tensors))
        ctx.fused, ctx.graph, ctx.dropout = fused, graph, dropout
        of_edges = per_edge(scores_from(*tensors[1:]))
        ctx.wants_edge_gradient = of_edges is not None and of_edges.requires_grad
        ctx.save_for_backward(output if fused.READS_OUTPUT else normalisers, normalisers, *tensors)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        fused = ctx.fused if is_last_derivative(gradient) else None
        found = _gradients(
            fused, ctx.graph, ctx.dropout, ctx.saved_tensors, gradient, ctx.wants_edge_gradient
        )
        return None, None, None, *found


_fused_attention: Callable[..., Tensor] = _FusedAttention.apply

# The same step for `torch.compile`, which cannot look into the kernels. Eager code keeps to the class
# above, because the first call of a registered operator imports the compiler.


def _unflatten(rows: list[Tensor], rate: float, seed: Tensor) -> tuple[Neighbourhoods, Dropout]:
    return Neighbourhoods(Rows(*rows[:2]), Rows(*rows[2:]), self_loops=False), Dropout(rate, int(seed))


def _empty_results(rows: list[Tensor], tensors: list[Tensor], *_: object) -> tuple[Tensor, Tensor]:
    values, (targets, heads, _width) = tensors[0], tensors[1].shape
    return values.new_empty(targets, heads, values.shape[2]), values.new_empty(targets, 3, heads)


@torch.library.custom_op("gatlab::attend", mutates_args=())
def _attend_opaquely(
    rows: list[Tensor], tensors: list[Tensor], rate: float, seed: Tensor, backend: str | None
) -> tuple[Tensor, Tensor]:
    graph, dropout = _unflatten(rows, rate, seed)
    if fused := _choose_kernels(tensors, backend):
        return fused.forward(_operands(graph, dropout, tensors))
    return _reference_attention(graph, dropout, *tensors), _empty_results(rows, tensors)[1]


@torch.library.custom_op("gatlab::attend_backward", mutates_args=())
def _opaque_gradients(
    rows: list[Tensor], saved: list[Tensor], gradient: Tensor, rate: float, seed: Tensor, backend: str | None
) -> list[Tensor]:
    fused, dense = _choose_kernels(saved[2:], backend), [tensor.contiguous() for tensor in saved]
    return [part.contiguous() for part in _gradients(fused, *_unflatten(rows, rate, seed), dense, gradient)]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    rows, tensors, ctx.rate, seed, ctx.backend = inputs
    ctx.save_for_backward(seed, *rows, *output, *tensors)


def _backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[object, ...]:
    seed, *saved = ctx.saved_tensors
    gradients = _opaque_gradients(saved[:4], saved[4:], gradient, ctx.rate, seed, ctx.backend)
    return [None] * 4, gradients, None, None, None


_attend_opaquely.register_fake(_empty_results)
_attend_opaquely.register_autograd(_backward, setup_context=_save)
_opaque_gradients.register_fake(lambda rows, saved, *_: [part.new_empty(part.shape) for part in saved[2:]])
