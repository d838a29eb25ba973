"""When a hand-written backward pass will do. It gives first derivatives in reverse mode, and nothing else."""

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual


def inside_transform() -> bool:
    """Whether a function of `torch.func` is running. Torch has no public test for this."""
    return torch._C._are_functorch_transforms_active()


def are_plain(*tensors: Tensor | None) -> bool:
    """Whether the numbers are all that there is to them. A kernel would drop a tangent or a hidden batch."""
    return not inside_transform() and not any(
        torch._C._functorch.is_legacy_batchedtensor(tensor) or unpack_dual(tensor).tangent is not None
        for tensor in tensors
        if tensor is not None
    )


def is_last_derivative(gradient: Tensor) -> bool:
    """In a backward pass, whether its result is only read. `create_graph` turns autograd on in there."""
    return not torch.is_grad_enabled() and are_plain(gradient)
