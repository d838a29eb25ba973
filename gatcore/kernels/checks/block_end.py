"""Holds the fused end of a residual block to the reference, forward and backward."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from gatcore.kernels.checks.comparison import Comparison, first_mismatch
from gatcore.kernels.operands import NO_DROPOUT, Dropout, Norm
from gatcore.kernels.reference.block_end import end_block

# Several blocks of rows, and widths below, at and above a whole vector.
_CASES = [
    (0, Dropout(0.3, seed=2**31 - 5), (150, 19)),
    (0, NO_DROPOUT, (12, 16)),
    (1, Dropout(0.5, seed=1), (70, 37)),
    (None, Dropout(0.2, seed=2), (12, 5)),
]


def check_block_end(fused: Any, device: str) -> str | None:
    return first_mismatch(each for case in _CASES for each in _comparisons(fused, *case))


def _comparisons(
    fused: Any, axis: int | None, dropout: Dropout, shape: tuple[int, int]
) -> Iterator[Comparison]:
    generator = torch.Generator().manual_seed(shape[0])
    x, gradient = torch.randn(2, *shape, generator=generator)
    gain, shift, mean, deviation = torch.randn(4, shape[1], generator=generator)
    norm = Norm(axis, gain, shift, *((mean, 1 + deviation**2) if axis is None else ()))
    leaves = [tensor.double().requires_grad_() for tensor in (x, gain, shift)]
    exact = end_block(leaves[0], norm._replace(gain=leaves[1], shift=leaves[2]), dropout)
    expected = exact.detach(), *torch.autograd.grad(exact, leaves, gradient.double())

    end, (output, of_x) = fused(*shape), np.empty((2, *shape), np.float32)
    end.forward(x.numpy(), norm, dropout, output)
    found = output, of_x, *end.backward(x.numpy(), gradient.numpy(), of_x)
    names = "output", "gradient of the input", "gradient of the gain", "gradient of the shift"
    for name, ours, theirs in zip(names, found, expected, strict=True):
        yield Comparison(f"{name}, for shape {shape} and a norm along axis {axis}", ours, theirs.numpy())
