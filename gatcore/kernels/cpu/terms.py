"""Rewrites additive and dot scores in the one form that the kernel evaluates:

    Ψ(i, j) = offset_i + Σ over terms of [slope_i · x_j + weight_i · clamp(x_j, low_i, high_i)].

Each term reads one column x of per-source numbers. Fetching a column costs about as much as scoring it,
so a column of v that is a multiple of the values z, or of an earlier column, reuses that one. The
paper's models all come down to a single term on z.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gatcore.activation import LEAKY_SLOPE
from gatcore.arrays import Floats, Integers, Mask
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.scores import AdditiveScore, DotScore, Head

SLOPE, WEIGHT, LOW, HIGH = range(4)

# LeakyReLU(y) = _LINEAR_PART · y + _ABSOLUTE_PART · |y|.
_LINEAR_PART = (1 + LEAKY_SLOPE) / 2
_ABSOLUTE_PART = (1 - LEAKY_SLOPE) / 2
# Past every x, yet within float32.
_FAR = 1e30


class HeadTable(NamedTuple):
    """A problem's heads. Head h owns the terms from `term_starts[h]` to `term_starts[h + 1]`."""

    term_starts: Integers
    term_columns: Integers
    coefficients: Floats
    """Shape (terms, 4, nodes), by SLOPE, WEIGHT, LOW and HIGH."""
    offsets: Floats
    """Shape (heads, nodes)."""
    softmax: Mask
    edge_signs: Floats


class _Hinge(NamedTuple):
    """weight · |x_j − knot_i|, with its knot at −u_i / factor."""

    u: Floats
    factor: float
    weight: float


class _Term(NamedTuple):
    column: int
    coefficients: Floats


class _Columns:
    """The columns that one head reads. It never borrows another's, which would change its rounding."""

    def __init__(self, shared: list[Floats]) -> None:
        self._shared = shared
        self._own = [0]

    def express(self, column: Floats) -> tuple[int, float]:
        """A column's index and a factor whose product is the given column."""
        for index in self._own:
            if factor := _factor(column, self._shared[index]):
                return index, factor
        self._own.append(len(self._shared))
        self._shared.append(column)
        return self._own[-1], 1.0


def tabulate(heads: Sequence[Head], values: Floats) -> tuple[HeadTable, list[Floats]]:
    """The heads' table, and the columns that it refers to. Column 0 is the values."""
    nodes = len(values)
    columns = [values]
    offsets = np.zeros((len(heads), nodes))
    terms: list[_Term] = []
    starts = [0]
    for head, offset in zip(heads, offsets, strict=True):
        if isinstance(head.score, AdditiveScore):
            own = list(_additive_terms(head.score, _Columns(columns), offset))
        else:
            assert isinstance(head.score, DotScore)
            own = list(_dot_terms(head.score, _Columns(columns), offset))
        # The kernel has a short cut for a softmax without terms, but not for other heads.
        terms += own if own or head.softmax else [_blank_term(0, nodes)]
        starts.append(len(terms))
    table = HeadTable(
        np.array(starts),
        np.array([term.column for term in terms], np.int64),
        np.array([term.coefficients for term in terms], np.float32).reshape(-1, 4, nodes),
        offsets.astype(np.float32),
        np.array([head.softmax for head in heads], bool),
        np.array([head.edge_sign for head in heads], np.float32),
    )
    return table, columns


def _blank_term(column: int, nodes: int) -> _Term:
    return _Term(column, np.zeros((4, nodes), np.float32))


def _dot_terms(score: DotScore, columns: _Columns, offset: Floats) -> Iterator[_Term]:
    for u, v in zip(score.u.T, score.v.T, strict=True):
        if _is_constant(v):
            _add_multiple(offset, u, v[0])
            continue
        column, factor = columns.express(v)
        term = _blank_term(column, len(u))
        term.coefficients[SLOPE] = u * factor
        yield term


def _additive_terms(score: AdditiveScore, columns: _Columns, offset: Floats) -> Iterator[_Term]:
    slopes: dict[int, float] = defaultdict(float)
    hinges: dict[int, list[_Hinge]] = defaultdict(list)
    for u, v, r in zip(score.u.T, score.v.T, score.r.tolist(), strict=True):
        if _is_constant(v):
            offset += r * np.maximum(u + v[0], LEAKY_SLOPE * (u + v[0]))
            continue
        column, factor = columns.express(v)
        _add_multiple(offset, u, _LINEAR_PART * r)
        slopes[column] += _LINEAR_PART * r * factor
        _merge(hinges[column], _Hinge(u, factor, _ABSOLUTE_PART * r * abs(factor)))

    for column, left in hinges.items():
        while left:
            hinge, term = left.pop(), _blank_term(column, len(offset))
            slope, opposite = slopes.pop(column, 0.0), _pop_opposite(left, hinge)
            if opposite is None:
                _write_hinge(term.coefficients, offset, slope, *hinge)
            else:
                _write_difference(term.coefficients, offset, slope, *hinge, opposite.u, opposite.factor)
            yield term


def _merge(hinges: list[_Hinge], new: _Hinge) -> None:
    """Mirrored columns, such as (u, v) and (−u, −v), bend at the same knot."""
    for index, hinge in enumerate(hinges):
        if _same_knots(hinge.u, hinge.factor, new.u, new.factor):
            hinges[index] = _Hinge(hinge.u, hinge.factor, hinge.weight + new.weight)
            return
    hinges.append(new)


def _pop_opposite(hinges: list[_Hinge], hinge: _Hinge) -> _Hinge | None:
    for index, other in enumerate(hinges):
        if other.weight == -hinge.weight:
            return hinges.pop(index)
    return None


@kernel
def _write_hinge(term: Floats, offset: Floats, slope: float, u: Floats, factor: float, weight: float) -> None:
    """|x − s| = 2 max(x, s) − x − s."""
    for node in range(len(u)):
        knot, beyond = _knot(u[node], factor)
        term[SLOPE, node], term[WEIGHT, node] = slope - weight, 2 * weight
        term[LOW, node], term[HIGH, node] = knot, _FAR
        offset[node] += weight * (beyond - knot)


@kernel
def _write_difference(
    term: Floats,
    offset: Floats,
    slope: float,
    u: Floats,
    factor: float,
    weight: float,
    other_u: Floats,
    other_factor: float,
) -> None:
    """|x − s| − |x − t| = 2 clamp(x, s, t) − s − t for s ≤ t. Unlike the left side, it does not cancel."""
    for node in range(len(u)):
        (s, s_beyond), (t, t_beyond) = _knot(u[node], factor), _knot(other_u[node], other_factor)
        signed = math.copysign(1.0, t - s) * weight
        term[SLOPE, node], term[WEIGHT, node] = slope, 2 * signed
        term[LOW, node], term[HIGH, node] = min(s, t), max(s, t)
        offset[node] += weight * (s_beyond - t_beyond) - signed * (s + t)


@inlined
def _knot(u: float, factor: float) -> tuple[float, float]:
    """The knot, brought within ±_FAR, and the distance by which it was moved."""
    knot = u * (-1 / factor)
    near = min(max(knot, -_FAR), _FAR)
    return near, abs(knot - near)


@kernel
def _add_multiple(total: Floats, column: Floats, factor: float) -> None:
    for node in range(len(total)):
        total[node] += factor * column[node]


@kernel
def _is_constant(column: Floats) -> bool:
    node = 1
    while node < len(column) and column[node] == column[0]:
        node += 1
    return node >= len(column)


@kernel
def _same_knots(u: Floats, factor: float, other_u: Floats, other_factor: float) -> bool:
    node = 0
    while node < len(u) and u[node] * other_factor == other_u[node] * factor:
        node += 1
    return node == len(u)


@kernel
def _factor(column: Floats, base: Floats) -> float:
    """The c with column = c · base, up to rounding; 0 if there is none."""
    pivot = 0
    while pivot < len(base) and not base[pivot]:
        pivot += 1
    if pivot == len(base):
        return 0.0
    factor: float = column[pivot] / base[pivot]
    for node in range(len(column)):
        if not abs(column[node] - factor * base[node]) <= 1e-14 * abs(column[node]):
            return 0.0
    return factor
