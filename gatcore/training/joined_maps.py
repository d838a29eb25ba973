"""All the linear maps of one input as one matrix, so that one product computes them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from gatcore.arrays import empty_floats
from gatcore.nn.blocks import ResidualBlock
from gatcore.nn.linear_form import LinearForm, LinearMap


class JoinedMaps:
    """Each part of the output is the sum of some terms: matrices, and vectors, which are biases."""

    def __init__(self, parts: Sequence[Sequence[Tensor | None]], form: LinearForm | None = None) -> None:
        self.form, self._parts = form, [[term for term in terms if term is not None] for terms in parts]
        stops = list(accumulate((terms[0].shape[0] for terms in self._parts), initial=0))
        self.rows = [slice(*ends) for ends in pairwise(stops)]
        """Of each part."""
        # Through numpy, which is several times as quick as torch on a small network's weights.
        matrix = empty_floats(stops[-1], self._parts[0][0].shape[1] + 1)
        matrix.fill(0)
        for term, place in self._places():
            matrix[place] += term.numpy(force=True)
        self.matrix = torch.from_numpy(matrix)
        """A row for each output, with its bias last."""

    def split_gradient(self, of_matrix: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each term, with its gradient."""
        gradient = of_matrix.numpy()
        return [(term, torch.from_numpy(gradient[place].copy())) for term, place in self._places()]

    def _places(self) -> Iterator[tuple[Tensor, tuple[slice, slice | int]]]:
        for rows, terms in zip(self.rows, self._parts, strict=True):
            yield from ((term, (rows, slice(-1) if term.ndim == 2 else -1)) for term in terms)


def join_block(layer: Any, block: ResidualBlock) -> JoinedMaps:
    """First the terms that a node gets from itself, and then the `distinct_maps` of the layer's form."""
    if block.skip is None:
        return JoinedMaps([layer.linear.as_map()])
    form = layer.linear_form()
    own = *block.skip.as_map(), layer.bias, layer.own.weight if layer.separate_self else None
    return JoinedMaps([own, *distinct_maps(form).values()], form)


def distinct_maps(form: LinearForm) -> dict[int, LinearMap]:
    """By their `id`."""
    return {id(it): it for it in (form.values, form.v, form.u)}


def pass_on(gradients: Sequence[tuple[Tensor, Tensor]]) -> None:
    """To the network's weights. Only terms that were computed from them need autograd."""
    computed = []
    for tensor, gradient in gradients:
        if tensor.grad_fn:
            computed.append((tensor, gradient))
        elif tensor.requires_grad:
            tensor.grad = gradient
    if computed:
        torch.autograd.backward([it[0] for it in computed], [it[1] for it in computed])
