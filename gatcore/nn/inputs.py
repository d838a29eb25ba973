"""The forms of input that PyTorch Geometric's layers take, reduced to plain matrices of features."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gatcore.kernels.neighbourhoods import Neighbourhoods, Shape
from gatcore.nn.features import Ends, Features, split_ends

Edges = Tensor | Neighbourhoods
Input = Features | tuple[Features, Features | None]
Size = tuple[int | None, int | None] | None


class Nodes(NamedTuple):
    x: Ends
    """Each matrix holds the members of a batch one below another."""
    shape: Shape
    """The numbers of sources and of targets in one member."""
    batch: tuple[int, ...]
    """The axes before those of the nodes and the features."""

    @property
    def copies(self) -> int:
        return math.prod(self.batch)

    def unstack(self, rows: Tensor) -> Tensor:
        """Gives the batch's axes back to a result that has a row for each target, or for each edge."""
        return (
            rows.view(*self.batch, rows.shape[0] // max(self.copies, 1), rows.shape[1])
            if self.batch
            else rows
        )


def read_nodes(x: Input, edges: Edges, size: Size, target_features: int) -> Nodes:
    if isinstance(x, (tuple, list)):
        sources, targets = x
        x = sources, _zero_targets(sources, edges, size, target_features) if targets is None else targets
    sources, targets = split_ends(x)
    for shape in (sources.shape, targets.shape):
        if len(shape) < 2 or shape[:-2] != sources.shape[:-2]:
            axes = ", ".join([*map(str, sources.shape[:-2]), "nodes", "features"])
            raise ValueError(f"x must have shape ({axes}), not {tuple(shape)}")
    counts, batch = (sources.shape[-2], targets.shape[-2]), tuple(sources.shape[:-2])
    if size is not None and any(
        given not in (None, count) for given, count in zip(size, counts, strict=True)
    ):
        raise ValueError(f"size is {size}, but x has {counts[0]} sources and {counts[1]} targets")
    if batch:
        x = (_stack(sources), _stack(targets)) if isinstance(x, tuple) else _stack(x)
    return Nodes(x, counts, batch)


def _zero_targets(sources: Features, edges: Edges, size: Size, columns: int) -> Tensor:
    """Targets without features add nothing to the scores or the output, just as zeros do."""
    count = sources.shape[-2] if isinstance(edges, Tensor) else edges.nodes
    if size is not None and size[1] is not None:
        count = size[1]
    like = sources if isinstance(sources, Tensor) else sources.values
    return torch.zeros(*sources.shape[:-2], count, columns, dtype=like.dtype, device=like.device)


def _stack(x: Features) -> Tensor:
    if not isinstance(x, Tensor) or x.layout != torch.strided:
        raise ValueError("a batch of features must be dense")
    return x.flatten(0, -2)
