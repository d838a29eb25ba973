"""The end of a residual block in plain torch: the definition that the fused one is tested against."""

import torch
from torch import Tensor

from gatcore.kernels.operands import NORM_EPSILON, Dropout, Norm
from gatcore.kernels.reference.operator import kept


def end_block(total: Tensor, norm: Norm, dropout: Dropout) -> Tensor:
    """dropout(ReLU(norm(total)))."""
    axis, gain, shift, mean, variance = norm
    if axis is not None:
        variance, mean = torch.var_mean(total, axis, correction=0, keepdim=True)
    if mean is not None and variance is not None:
        total = (total - mean) * (variance + NORM_EPSILON).rsqrt()
    if gain is not None and shift is not None:
        total = total * gain + shift
    return drop(total.relu(), dropout)


def drop(x: Tensor, dropout: Dropout) -> Tensor:
    """The attention operator's hash, with a row in place of the target and a column in that of the source."""
    if not dropout.rate:
        return x
    rows, columns = (torch.arange(size, device=x.device) for size in (x.shape[:-1].numel(), x.shape[-1]))
    return x * kept(dropout, columns, rows[:, None], heads=1).view(x.shape) * dropout.scale
