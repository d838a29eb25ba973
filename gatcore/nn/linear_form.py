"""A layer as a list of linear maps of its input, so that one matrix product can compute them all."""

from typing import NamedTuple

from torch import Tensor


class LinearMap(NamedTuple):
    weight: Tensor
    """Shape (outputs, inputs)."""
    bias: Tensor | None = None


class LinearForm(NamedTuple):
    """What `project` computes. Parts that are one object are computed once."""

    u: LinearMap
    v: LinearMap
    values: LinearMap
    r: Tensor | None


def equal_form(values: LinearMap, heads: int) -> LinearForm:
    """The form under which attention is uniform."""
    zeros = LinearMap(values.weight.new_zeros(heads, values.weight.shape[1]))
    return LinearForm(zeros, zeros, values, values.weight.new_zeros(heads, 1))
