"""The vector kernel's scores. One on nodes has its width in half of the lanes, and one on edges its edges."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gatcore.activation import LEAKY_SLOPE
from gatcore.arrays import Floats, Integers, Mask
from gatcore.graphs import edge_features
from gatcore.graphs.edge_features import UNIFORM_BITS, HashedFeatures
from gatcore.kernels.cpu.jit import inlined
from gatcore.kernels.cpu.listing import Listing, Near
from gatcore.kernels.scores import AdditiveScore, EdgeScore, Head, Score
from gatcore.simd.lanes import (
    HALF,
    LANES,
    add_totals,
    first,
    load_padded,
    log,
    lower_halves,
    maximum,
    multiply_add,
    splat,
    splat_word,
    sqrt,
    store_padded,
    to_floats,
    where,
)

_DOT, _ADDITIVE, _HASHED, _LISTED = range(4)
_U, _V, _R = range(3)
_SINE = tuple((-1) ** term / math.factorial(2 * term + 1) for term in reversed(range(6)))
"""Taylor's series of sin(x) / x in x², which is exact in float32 within a quarter turn."""

_mix = inlined(edge_features.mix)


class Heads(NamedTuple):
    forms: Integers
    widths: Integers
    starts: Integers
    """Where each head's u, v and r begin in `numbers`. Rows are not padded, so a load takes in later ones."""
    numbers: Floats
    words: Integers
    """The same memory."""
    softmax: Mask
    self_loops: Mask
    edge_signs: Floats


def pack_heads(heads: Sequence[Head]) -> Heads:
    forms, parts = zip(*(_parts(head.score) for head in heads), strict=True)
    # Spare zeros follow each part, since the bits of a hash word need not be a finite number.
    flat = [it for three in parts for part in three for it in (np.ravel(part), np.zeros(LANES, np.float32))]
    numbers = np.concatenate(flat, dtype=np.float32)
    return Heads(
        np.array(forms),
        np.array([np.shape(u)[-1] for u, _, _ in parts]),
        np.cumsum([0, *map(len, flat)])[:-1:2].reshape(-1, 3).copy(),
        numbers,
        numbers.view(np.uint32),
        np.array([head.softmax for head in heads], bool),
        np.array([head.self_loops for head in heads], bool),
        np.array([head.edge_sign for head in heads], np.float32),
    )


def _parts(score: Score) -> tuple[int, tuple[Any, Any, Any]]:
    if isinstance(score, AdditiveScore):
        return _ADDITIVE, (score.u, score.v, score.r)
    if not isinstance(score, EdgeScore):
        return _DOT, (score.u, score.v, [])
    features, gain = score.features, score.gain
    if isinstance(features, HashedFeatures):
        return _HASHED, (features.words.view(np.float32).T, [], [gain * features.mean, gain * features.sigma])
    return _LISTED, ([], gain * features.values, [gain * features.loop])


@inlined
def is_flat(heads: Heads, head: int) -> bool:
    """Whether it is plain averaging: a softmax of scores that are all 0."""
    return bool(heads.softmax[head] and heads.forms[head] == _DOT and heads.widths[head] == 0)


@inlined
def score_row(
    graph: Listing, heads: Heads, head: int, target: int, near: Near, shape: tuple[int, int], scores: Floats
) -> None:
    """Writes Ψ for the neighbours and then for the target itself. `shape` is what `list_row` returned."""
    form, width, numbers, degree = heads.forms[head], heads.widths[head], heads.numbers, shape[0]
    own, v, r = (
        heads.starts[head, _U] + target * width,
        numbers[heads.starts[head, _V] :],
        heads.starts[head, _R],
    )
    if form == _LISTED:
        for edge in range(degree):
            scores[edge] = v[np.uint64(graph.indptr[target] + edge)]
        scores[degree] = numbers[r]
    elif form == _HASHED:
        _write_noise(heads.words[own], heads.words[own + 1], numbers[r + 1], near.nodes, degree + 1, scores)
        _add_means(numbers[r], graph.labels[target], near, shape[1], scores)
        scores[degree] += numbers[r]
    else:
        for at in range(0, degree + 1, LANES):
            store_padded(scores, (at,), splat(0))
        for at in range(0, width, HALF):
            mine = where(first(width - at), load_padded(numbers, (own + at,)), 0)
            if form == _DOT:
                _add_terms(False, mine, mine, v[at:], width, near.nodes[: degree + 1], scores)
            else:
                weights = where(first(width - at), load_padded(numbers, (r + at,)), 0)
                _add_terms(True, mine, weights, v[at:], width, near.nodes[: degree + 1], scores)


@inlined
def load_four(rows: Floats, width: int, nodes: Integers, at: int) -> tuple[Any, Any, Any, Any]:
    """A vector from the start of each of four nodes' rows."""
    four = nodes[np.uint64(at) :]
    return (
        load_padded(rows, (four[0] * width,)),
        load_padded(rows, (four[1] * width,)),
        load_padded(rows, (four[2] * width,)),
        load_padded(rows, (four[3] * width,)),
    )


@inlined
def _leaky(x: Any) -> Any:
    return maximum(x, x * LEAKY_SLOPE)


@inlined
def _half(x: Any) -> Any:
    """Adding −0 changes no number, so the compiler drops the upper half altogether."""
    return lower_halves(x, splat(-0.0))


@inlined
def _add_terms(
    is_additive: bool, mine: Any, weights: Any, v: Floats, width: int, nodes: Integers, scores: Floats
) -> None:
    for at in range(0, len(nodes), 4):
        a, b, c, d = load_four(v, width, nodes, at)
        if is_additive:
            a, b, c, d = _leaky(mine + a), _leaky(mine + b), _leaky(mine + c), _leaky(mine + d)
        add_totals(
            scores, (at,), (_half(weights * a), _half(weights * b), _half(weights * c), _half(weights * d))
        )


@inlined
def _uniform(bits: Any, low: float, length: float) -> Any:
    step = length * 0.5**UNIFORM_BITS
    return multiply_add(to_floats(bits >> 32 - UNIFORM_BITS), step, low + step / 2)


@inlined
def _write_noise(low: int, high: int, sigma: float, nodes: Integers, count: int, scores: Floats) -> None:
    """As `HashedFeatures.at` draws it."""
    for at in range(0, count, LANES):
        bits = _mix(_mix(load_padded(nodes, (at,)) ^ splat_word(low)) + splat_word(high))
        angle, series = _uniform(_mix(bits ^ splat_word(low)), -math.pi / 2, math.pi), splat(_SINE[0])
        for coefficient in _SINE[1:]:
            series = multiply_add(series, angle * angle, coefficient)
        store_padded(scores, (at,), sqrt(log(_uniform(bits, 0.0, 1.0)) * -2) * (series * angle * sigma))


@inlined
def _add_means(mean: float, label: int, near: Near, runs: int, scores: Floats) -> None:
    start = 0
    for run in range(runs):
        signed, stop = mean if near.run_classes[run] == label else -mean, near.run_stops[run]
        for edge in range(np.uint64(start), np.uint64(stop)):
            scores[edge] += signed
        start = stop
