"""How this back end's functions are compiled and launched, and the little that its kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import ArrayLike, DTypeLike

from gatcore.activation import LEAKY_SLOPE

Function = TypeVar("Function", bound=Callable[..., Any])

_SLOPE = tl.constexpr(LEAKY_SLOPE)
_REGISTERS = 255
"""All that a thread can have. Given no number, the assembler may spill some to fit more threads."""


def kernel(*varying: str) -> Callable[[Callable[..., None]], Any]:
    """Launched from Python. Name the integers: Triton would compile again for a 1 or a multiple of 16."""
    return cast(Callable[[Callable[..., None]], Any], triton.jit(do_not_specialize=varying))


def upload(array: ArrayLike, dtype: DTypeLike, device: str) -> torch.Tensor:
    """Kernels know no strides, so the copy is contiguous."""
    return torch.tensor(np.ascontiguousarray(array, dtype), device=device)


def launch(kernel: Any, programs: int, first: torch.Tensor, *others: object) -> None:
    """Runs a kernel on its first argument's device; left alone, Triton would take the current one.

    Products and sums are fused only where a kernel says so. Otherwise a score could round differently
    each time that it is computed, and at a large gain the largest would no longer equal itself.
    """
    with torch.cuda.device_of(first):
        kernel[(programs,)](first, *others, enable_fp_fusion=False, maxnreg=_REGISTERS)


def inlined(function: Function) -> Function:
    """Called from kernels only."""
    return cast(Function, triton.jit(function))


def constant(function: Function) -> Function:
    """Plain Python, which a kernel runs on its constants as it is compiled."""
    return cast(Function, triton.constexpr_function(function))


@inlined
def leaky_relu(x: tl.tensor, SLOPE: tl.constexpr = _SLOPE) -> tl.tensor:
    return tl.maximum(x, x * SLOPE)


@inlined
def leaky_relu_slope(x: tl.tensor, SLOPE: tl.constexpr) -> tl.tensor:
    return tl.where(x > 0, 1.0, SLOPE)
