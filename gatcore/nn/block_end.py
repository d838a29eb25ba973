"""dropout(ReLU(norm(x))), in one fused step on the processor."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gatcore.arrays import empty_floats
from gatcore.kernels.autodiff import are_plain, is_last_derivative
from gatcore.kernels.operands import NORM_EPSILON, Dropout, Norm
from gatcore.kernels.operator import BLOCK_END
from gatcore.kernels.reference import block_end as reference
from gatcore.nn.features import draw_dropout
from gatcore.selfcheck import load_checked

if TYPE_CHECKING:
    from gatcore.kernels.cpu.block_end import BlockEnd


def end_block(x: Tensor, module: nn.Module, rate: float, may_fuse: bool) -> Tensor:
    """On the processor, the same values are dropped whether or not the step is fused."""
    if not x.is_cpu or rate >= 1 or torch.compiler.is_compiling():
        return functional.dropout(module(x).relu(), rate)
    dropout, norm = draw_dropout(rate), describe_norm(module)
    fits = may_fuse and x.ndim == 2 and len(x) > 1 and x.dtype == torch.float32
    if not (fits and norm and are_plain(x, *norm[1:]) and (fused := load_checked(BLOCK_END, "cpu"))):
        return reference.drop(module(x).relu(), dropout)
    end = fused(*x.shape)
    output = _fused_end(end, norm, dropout, x.contiguous(), norm.gain, norm.shift)
    track_moments(module, norm, end, len(x))
    return output


def describe_norm(module: Any) -> Norm | None:
    """None unless it is as `Network` builds it: a program may have put another module in its place."""
    kind = type(module)
    if kind is nn.Identity:
        return Norm()
    if kind not in (nn.LayerNorm, nn.BatchNorm1d) or module.eps != NORM_EPSILON or module.bias is None:
        return None
    if kind is nn.LayerNorm:
        return Norm(1, module.weight, module.bias)
    if module.momentum is None or not module.track_running_stats:
        return None
    if module.training:
        return Norm(0, module.weight, module.bias)
    return Norm(None, module.weight, module.bias, module.running_mean, module.running_var)


def track_moments(module: Any, norm: Norm, end: "BlockEnd", nodes: int) -> None:
    """As batch norm does in training. Through numpy, which is quicker than torch on so few numbers."""
    if norm.axis == 0:
        (mean, variance), rate = end.moments, module.momentum
        for buffer, found in (
            (module.running_mean, mean),
            (module.running_var, variance * (nodes / (nodes - 1))),
        ):
            running = buffer.numpy()
            running += rate * (found - running)
        module.num_batches_tracked.numpy()[...] += 1


class _FusedEnd(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, end: "BlockEnd", norm: Norm, dropout: Dropout, x: Tensor, *affine: Tensor
    ) -> Tensor:
        output = empty_floats(*x.shape)
        end.forward(x.numpy(force=True), norm, dropout, output)
        ctx.end, ctx.norm, ctx.dropout = end, norm, dropout
        ctx.save_for_backward(x, *(it for it in affine if it is not None))
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, *affine = ctx.saved_tensors
        if is_last_derivative(gradient):
            of_x = empty_floats(*x.shape)
            of_affine = ctx.end.backward(x.numpy(force=True), gradient.contiguous().numpy(force=True), of_x)
            found = [torch.from_numpy(it) for it in (of_x, *of_affine[: len(affine)])]
        else:

            def plainly(x: Tensor, gain: Tensor | None = None, shift: Tensor | None = None) -> Tensor:
                return reference.end_block(x, ctx.norm._replace(gain=gain, shift=shift), ctx.dropout)

            found = list(torch.func.vjp(plainly, x, *affine)[1](gradient))
        return None, None, None, *found, *[None] * (2 - len(affine))


_fused_end: Callable[..., Tensor] = _FusedEnd.apply
