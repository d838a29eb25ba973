"""Node features, dense or sparse, and the two things that a network does to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gatcore.kernels.autodiff import are_plain, is_last_derivative
from gatcore.kernels.neighbourhoods import Rows
from gatcore.kernels.operands import NO_DROPOUT, Dropout
from gatcore.nn.linear_form import LinearMap


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A constant sparse matrix, indexed both by row and by column.

    A torch sparse tensor works as input too, but is transposed anew in every backward pass.
    """

    values: Tensor
    by_row: Rows
    by_column: Rows
    column_order: Tensor
    """`values[column_order]` lists the values as `by_column` does."""

    @classmethod
    def from_scipy(cls, matrix: Any, device: str | torch.device = "cpu") -> Self:
        rows = matrix.tocsr()
        positions = type(rows)((np.arange(rows.nnz), rows.indices, rows.indptr), rows.shape)
        columns = positions.tocsc()

        def index(part: Any) -> Rows:
            indptr = torch.tensor(part.indptr, dtype=torch.int64, device=device)
            return Rows(indptr, torch.tensor(part.indices, dtype=torch.int32, device=device))

        values = torch.tensor(rows.data, dtype=torch.float32, device=device)
        return cls(values, index(rows), index(columns), torch.tensor(columns.data, device=device))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.by_row.indptr) - 1, len(self.by_column.indptr) - 1

    def times(self, dense: Tensor) -> Tensor:
        """The matrix product. Like the next, it carries no gradient."""
        return _multiply(self.by_row, self.values, dense)

    def transposed_times(self, dense: Tensor) -> Tensor:
        return _multiply(self.by_column, self.values.index_select(0, self.column_order), dense)


Features = Tensor | SparseFeatures
Ends = Features | tuple[Features, Features]
"""The features of all nodes or, in a bipartite graph, those of the sources and those of the targets."""


def split_ends(x: Ends) -> tuple[Features, Features]:
    """The sources' features and the targets'."""
    return x if isinstance(x, tuple) else (x, x)


def first_rows(x: Features, count: int) -> Features:
    if isinstance(x, Tensor):
        return x[:count]
    stored = int(x.by_row.indptr[count])
    kept = x.column_order < stored
    by_column = Rows(functional.pad(kept.cumsum(0), (1, 0))[x.by_column.indptr], x.by_column.indices[kept])
    by_row = Rows(x.by_row.indptr[: count + 1], x.by_row.indices[:stored])
    return SparseFeatures(x.values[:stored], by_row, by_column, x.column_order[kept])


def drop_features(x: Features, rate: float) -> Features:
    """Dropout. A zero stays zero whether or not it is dropped, so only stored values are drawn for."""
    if isinstance(x, SparseFeatures):
        return replace(x, values=_drop(x.values, rate))
    if x.layout == torch.strided:
        return _drop(x, rate)
    stored = x.to_sparse_coo().coalesce()
    values = _drop(stored.values(), rate)
    return torch.sparse_coo_tensor(stored.indices(), values, x.shape, check_invariants=False)


def _drop(values: Tensor, rate: float) -> Tensor:
    if not values.is_cpu or rate >= 1 or torch.compiler.is_compiling():
        return functional.dropout(values, rate)
    # Torch's own generator would take a fifth of an epoch on the processor, so it only gives the seed.
    words = np.random.SFC64(draw_seed()).random_raw(values.numel() // 2 + 1).view(np.uint32)
    factors = (words[: values.numel()] >= int(rate * 2**32)) * np.float32(1 / (1 - rate))
    return values * torch.from_numpy(factors).view(values.shape).to(values.dtype)


def draw_seed() -> int:
    """From torch's global generator, so that `torch.manual_seed` fixes every dropout."""
    seed = torch.randint(2**31, (), device="cpu")
    # Reading the number would split a compiled graph in two, so there the operator takes the tensor.
    return cast(int, seed) if torch.compiler.is_compiling() else int(seed)


def draw_dropout(rate: float) -> Dropout:
    return Dropout(rate, draw_seed()) if rate else NO_DROPOUT


class Projection(nn.Linear):
    """A linear map with Glorot's initialisation, for dense or sparse input."""

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def as_map(self) -> LinearMap:
        return LinearMap(self.weight, self.bias)

    def forward(self, x: Features) -> Tensor:
        return apply_map(x, self.weight, self.bias)


def apply_map(x: Features, weight: Tensor, bias: Tensor | None) -> Tensor:
    if isinstance(x, Tensor) and x.layout == torch.strided:
        return functional.linear(x, weight, bias)
    if x.shape[1] != weight.shape[1]:
        raise ValueError(f"the layer takes {weight.shape[1]} features, not {x.shape[1]}")
    product = x @ weight.T if isinstance(x, Tensor) else _sparse_product(x, weight.T)
    return product if bias is None else product + bias


def _multiply(rows: Rows, values: Tensor, dense: Tensor) -> Tensor:
    return functional.embedding_bag(
        rows.indices,
        dense.detach().contiguous(),
        rows.indptr[:-1],
        mode="sum",
        per_sample_weights=values.to(dense.dtype),
    )


def _multiply_differentiably(rows: Rows, values: Tensor, dense: Tensor) -> Tensor:
    """Slower than `_multiply`, but open to every kind of derivative."""
    terms = values.to(dense.dtype)[:, None] * dense[rows.indices]
    zeros = terms.new_zeros(len(rows.indptr) - 1, dense.shape[1])
    return zeros.index_add(0, rows.row_numbers(), terms)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: SparseFeatures, weight: Tensor) -> Tensor:
        ctx.x = x
        return x.times(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        x = ctx.x
        if is_last_derivative(gradient):
            return None, x.transposed_times(gradient)
        return None, _multiply_differentiably(x.by_column, x.values[x.column_order], gradient)


def _sparse_product(x: SparseFeatures, weight: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or x.values.requires_grad or not are_plain(x.values, weight):
        return _multiply_differentiably(x.by_row, x.values, weight)
    product: Callable[[SparseFeatures, Tensor], Tensor] = _SparseProduct.apply
    return product(x, weight)
