"""Adam and AdamW, through torch's functions for them.

The class `torch.optim.Adam` takes the same steps, but first imports torch's compiler, which costs a new
worker as long again as torch itself.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from gatcore.nn import Network


class _Tracked(NamedTuple):
    weights: Tensor
    mean: Tensor
    mean_square: Tensor
    steps: Tensor


class Adam:
    def __init__(self, network: Network, lr: float, weight_decay: float, decoupled: bool = False) -> None:
        self._lr, self._update = lr, adamw if decoupled else adam
        self._by_decay: dict[float, list[_Tracked]] = {}
        undecayed = getattr(network.layers[0], "undecayed", ())
        for name, weights in network.named_parameters():
            decay = 0.0 if name.endswith(undecayed) else weight_decay
            steps = weights.new_zeros((), dtype=torch.float32)
            tracked = _Tracked(weights, torch.zeros_like(weights), torch.zeros_like(weights), steps)
            self._by_decay.setdefault(decay, []).append(tracked)

    def tensors(self) -> list[Tensor]:
        """All that it remembers between steps."""
        return [part for group in self._by_decay.values() for tracked in group for part in tracked[1:]]

    @torch.no_grad()
    def step(self) -> None:
        """Follows the gradients, and clears them. Weights without one stay as they are."""
        for decay, group in self._by_decay.items():
            moving = [
                (*tracked, tracked.weights.grad) for tracked in group if tracked.weights.grad is not None
            ]
            if not moving:
                continue
            weights, means, mean_squares, steps, gradients = map(list, zip(*moving, strict=True))
            self._update(
                weights,
                gradients,
                means,
                mean_squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._lr,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
            for tensor in weights:
                tensor.grad = None
