"""Rewrites additive and dot scores in the one form that the kernel evaluates:

    Ψ(i, j) = offset_i + Σ over terms of [slope_i · x_j + weight_i · clamp(x_j, low_i, high_i)].

Each term reads one column x of per-source numbers. Fetching a column costs about as much as scoring it,
so a column of v that is a multiple of the values z, or of an earlier column, reuses that one. The
paper's models all come down to a single term on z.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.backends.cpu.jit import kernel
from gatcore.scores import LEAKY_SLOPE, AdditiveScore, DotScore, Head

SLOPE, WEIGHT, LOW, HIGH = range(4)

# LeakyReLU(y) = _LINEAR_PART · y + _ABSOLUTE_PART · |y|.
_LINEAR_PART = (1 + LEAKY_SLOPE) / 2
_ABSOLUTE_PART = (1 - LEAKY_SLOPE) / 2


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


@dataclass
class _Term:
    column: int
    slope: Floats | float = 0.0
    weight: Floats | float = 0.0
    low: Floats | float = 0.0
    high: Floats | float = 0.0


@dataclass
class _Hinge:
    """weight · |x_j − knot_i|."""

    column: int
    knot: Floats
    weight: float


class _Columns:
    """The columns that one head can read. It never borrows another head's, which would change its rounding."""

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
    columns = [np.ascontiguousarray(values, np.float64)]
    offsets = np.empty((len(heads), nodes), np.float32)
    terms: list[_Term] = []
    starts = [0]
    for index, head in enumerate(heads):
        if isinstance(head.score, AdditiveScore):
            offsets[index], own = _additive_terms(head.score, _Columns(columns))
        else:
            assert isinstance(head.score, DotScore)
            offsets[index], own = _dot_terms(head.score, _Columns(columns))
        # The kernel has a short cut for a softmax without terms, but not for other heads.
        terms += own if own or head.softmax else [_Term(0)]
        starts.append(len(terms))

    coefficients = np.empty((len(terms), 4, nodes), np.float32)
    for rows, term in zip(coefficients, terms, strict=True):
        rows[SLOPE], rows[WEIGHT], rows[LOW], rows[HIGH] = term.slope, term.weight, term.low, term.high
    table = HeadTable(
        np.array(starts),
        np.array([term.column for term in terms], np.int64),
        coefficients,
        offsets,
        np.array([head.softmax for head in heads], bool),
        np.array([head.edge_sign for head in heads], np.float32),
    )
    return table, columns


def _dot_terms(score: DotScore, columns: _Columns) -> tuple[Floats | float, list[_Term]]:
    offset: Floats | float = 0.0
    terms = []
    for u, v in zip(_split(score.u), _split(score.v), strict=True):
        if _is_constant(v, v):
            offset = offset + u * v[0]
        else:
            column, factor = columns.express(v)
            terms.append(_Term(column, slope=u * factor))
    return offset, terms


def _additive_terms(score: AdditiveScore, columns: _Columns) -> tuple[Floats, list[_Term]]:
    offset = np.zeros(len(score.u))
    slopes: dict[int, float] = {}
    hinges: list[_Hinge] = []
    for u, v, r in zip(_split(score.u), _split(score.v), score.r.tolist(), strict=True):
        if _is_constant(v, u):
            offset += r * np.maximum(u + v[0], LEAKY_SLOPE * (u + v[0]))
            continue
        column, factor = columns.express(v)
        offset += _LINEAR_PART * r * u
        slopes[column] = slopes.get(column, 0.0) + _LINEAR_PART * r * factor
        _merge(hinges, _Hinge(column, u / -factor, _ABSOLUTE_PART * r * abs(factor)))

    terms = []
    while hinges:
        hinge = hinges.pop()
        term, constant = _as_clamp(hinge, _pop_opposite(hinges, hinge))
        term.slope += slopes.pop(hinge.column, 0.0)
        offset += constant
        terms.append(term)
    return offset, terms


def _merge(hinges: list[_Hinge], new: _Hinge) -> None:
    """Mirrored columns, such as (u, v) and (−u, −v), bend at the same knot."""
    for hinge in hinges:
        if hinge.column == new.column and np.array_equal(hinge.knot, new.knot):
            hinge.weight += new.weight
            return
    hinges.append(new)


def _pop_opposite(hinges: list[_Hinge], hinge: _Hinge) -> _Hinge | None:
    for index, other in enumerate(hinges):
        if other.column == hinge.column and other.weight == -hinge.weight:
            return hinges.pop(index)
    return None


def _as_clamp(hinge: _Hinge, opposite: _Hinge | None) -> tuple[_Term, Floats]:
    """A term and an offset that add up to the hinge, or to the two hinges."""
    weight, knot = hinge.weight, hinge.knot
    if opposite is None:
        # |x − t| = 2 max(x, t) − x − t.
        return _Term(hinge.column, -weight, 2 * weight, knot, np.inf), -weight * knot
    # |x − s| − |x − t| = 2 clamp(x, s, t) − s − t for s ≤ t. Unlike the left side, it does not cancel.
    signed = weight * np.sign(opposite.knot - knot)
    low, high = np.minimum(knot, opposite.knot), np.maximum(knot, opposite.knot)
    return _Term(hinge.column, 0.0, 2 * signed, low, high), -signed * (low + high)


def _split(vectors: Floats) -> Floats:
    return np.ascontiguousarray(vectors.T, np.float64)


@kernel
def _is_constant(column: Floats, beside: Floats) -> bool:
    """Whether the column's changes would vanish in a sum with `beside`."""
    change = size = 0.0
    for node in range(len(column)):
        change = max(change, abs(column[node] - column[0]))
        size = max(size, abs(beside[node]))
    return change <= 1e-20 * size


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
