"""The attention operator's numba kernels.

Each works on one node's row of neighbours at a time. Both score forms are symmetric in u and v, so the
same loops serve a target, whose row lists sources, and a source, whose row lists targets. A row writes
only its own node, so no result depends on how rows are shared among threads.

Sums over channels put a head's channels in the lanes. The softmax puts the heads there, in buffers of
shape (edges of the row, heads rounded up to whole vectors). An `r` without elements selects the dot form,
and `loops` without elements are scored like any other edge.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit, prange

from gatcore.arrays import Floats, Integers
from gatcore.kernels.operands import HEAD_STEP, MIX_FIRST, MIX_SECOND, SOURCE_STEP
from gatcore.simd.caching import Function, compiled_from
from gatcore.simd.lanes import (
    LANES,
    exp,
    load,
    load_padded,
    maximum,
    prefetch,
    reciprocal,
    splat,
    splat_word,
    store,
    store_padded,
    total,
    where,
    where_positive,
)

BLOCK_ROWS = 64
_CACHED_FLOATS = 1 << 18
"""An array smaller than this stays in the core's own cache, where prefetching only costs time."""
_HEAD_KEYS = (np.arange(LANES) * HEAD_STEP).astype(np.uint32)

PEAK, SHARE, MEAN_SLOPE = range(3)
"""What is known of each target's softmax: its largest score, 1 / Σ exp(Ψ − peak), and ⟨g_i, out_i⟩."""

Rows = tuple[Integers, Integers]
Arrays = tuple[Floats, Floats, Floats]
Scoring = tuple[Floats, Floats, Floats, Floats, float]
"""The vectors of the row's own side and of the other, r, the loops' scores, and the slope below zero."""
Gradients = tuple[Floats, Floats, Floats, Floats]
Hash = tuple[int, int, float]
"""Dropout's seed, threshold and scale."""


def _inner(**options: bool) -> Callable[[Function], Function]:
    """For functions that only kernels call."""
    compile_ = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
    return cast(Callable[[Function], Function], compile_)


def _threaded(function: Function) -> Function:
    with_sources = compiled_from("kernels/operands.py")
    return cast(Function, njit(parallel=True, nogil=True, cache=True)(with_sources(function)))


_allocating = _inner()
# Without numba's runtime, no array argument has its references counted, which costs more than a short row.
_inlined = _inner(forceinline=True, _nrt=False)


@_inlined
def _leaky(x: Any, leak: float) -> Any:
    return maximum(x, x * leak)


@_inlined
def _dots(own: Floats, others: Floats, node: int, row: Integers, out: Floats) -> None:
    for c in range(0, others.shape[2], LANES):
        for head in range(others.shape[1]):
            mine = load(own, (node, head, c))
            for e in range(len(row)):
                part = total(mine * load(others, (row[e], head, c)))
                out[e, head] = out[e, head] + part if c else part


@_inlined
def _scores(scores: Scoring, across_heads: bool, node: int, row: Integers, out: Floats) -> None:
    own, others, r, loops, leak = scores
    if not r.size:
        _dots(own, others, node, row, out)
        return
    for c in range(0, others.shape[2], LANES):
        for head in range(others.shape[1]):
            mine, gain = load(own, (node, head, c)), load(r, (head, c))
            for e in range(len(row)):
                terms = gain * _leaky(mine + load(others, (row[e], head, c)), leak)
                if across_heads:
                    store_padded(out, (e, c), terms)
                else:
                    out[e, head] = out[e, head] + total(terms) if c else total(terms)
    for e in range(len(row) if loops.size else 0):
        if row[e] == node:
            for head in range(loops.shape[1]):
                out[e, head] = loops[node, head]


@_inlined
def _divert_loop_slopes(slopes: Floats, of_targets: bool, node: int, row: Integers, out: Floats) -> None:
    """A loop with a score of its own passes its gradient to that score, and none to u, v or r."""
    for e in range(len(row)):
        if row[e] == node:
            for head in range(out.shape[1]):
                if of_targets:
                    out[node, head] += slopes[e, head]
                slopes[e, head] = 0


@_inlined
def _weighted_sums(weights: Floats, others: Floats, node: int, row: Integers, out: Floats) -> None:
    for c in range(0, others.shape[2], LANES):
        for head in range(others.shape[1]):
            terms = splat(0)
            for e in range(len(row)):
                terms += load(others, (row[e], head, c)) * weights[e, head]
            store(out, (node, head, c), terms)


@_inlined
def _additive_gradients(
    slopes: Floats, scores: Scoring, across_heads: bool, node: int, row: Integers, out: Floats, r_sum: Floats
) -> None:
    own, others, r, _, leak = scores
    for c in range(0, others.shape[2], LANES):
        for head in range(others.shape[1]):
            mine, by_own, by_r = load(own, (node, head, c)), splat(0), splat(0)
            for e in range(len(row)):
                x = mine + load(others, (row[e], head, c))
                slope = load_padded(slopes, (e, c)) if across_heads else splat(slopes[e, head])
                slope = slope * where_positive(x, 1, leak)
                by_own += slope
                by_r += slope * x
            store(out, (node, head, c), by_own * load(r, (head, c)))
            store_padded(r_sum, (head, c), load_padded(r_sum, (head, c)) + by_r)


@_inlined
def _mix(x: Any) -> Any:
    x = (x ^ x >> 16) * MIX_FIRST
    x = (x ^ x >> 13) * MIX_SECOND
    return x ^ x >> 16


@_inlined
def _dropout_factors(dropout: Hash, target: int, source: int, first_head: int) -> Any:
    seed, threshold, scale = dropout
    if not threshold:
        return splat(scale)
    heads = load_padded(_HEAD_KEYS, (0,)) + first_head * HEAD_STEP
    bits = _mix(_mix(splat_word(target ^ seed)) + source * SOURCE_STEP + heads)
    return where(bits >> 8 < threshold, 0, scale)


@_inlined
def _fetch_next_row(rows: Rows, node: int, others: Floats) -> None:
    """Neighbours lie all over a large array, so the processor cannot guess which to load next."""
    indptr, indices = rows
    if others.size > _CACHED_FLOATS and node + 2 < len(indptr):
        for neighbour in indices[indptr[node + 1] : indptr[node + 2]]:
            for offset in range(0, others.shape[1] * others.shape[2], LANES):
                prefetch(others, (neighbour, 0, offset))


@_inlined
def _block_nodes(indptr: Integers, block: int) -> range:
    return range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, len(indptr) - 1))


@_allocating
def _edge_buffer(indptr: Integers, block: int, heads: int) -> Floats:
    longest = 1
    for node in _block_nodes(indptr, block):
        longest = max(longest, indptr[node + 1] - indptr[node])
    return np.zeros((longest, heads + -heads % LANES), np.float32)


@_allocating
def _forward_block(
    block: int, rows: Rows, scores: Scoring, values: Floats, dropout: Hash, output: Floats, softmax: Floats
) -> None:
    (indptr, indices), heads = rows, values.shape[1]
    gamma = _edge_buffer(indptr, block, heads)
    for node in _block_nodes(indptr, block):
        row = indices[indptr[node] : indptr[node + 1]]
        _fetch_next_row(rows, node, scores[1])
        _scores(scores, scores[0].shape[1] < heads, node, row, gamma)
        _fetch_next_row(rows, node, values)
        for h in range(0, heads, LANES):
            peak, mass = load_padded(gamma, (0, h)), splat(0)
            for e in range(len(row)):
                peak = maximum(peak, load_padded(gamma, (e, h)))
            for e in range(len(row)):
                weights = exp(load_padded(gamma, (e, h)) - peak)
                mass += weights
                store_padded(gamma, (e, h), weights * _dropout_factors(dropout, node, row[e], h))
            share = reciprocal(mass)
            for e in range(len(row)):
                store_padded(gamma, (e, h), load_padded(gamma, (e, h)) * share)
            store(softmax, (node, PEAK, h), peak)
            store(softmax, (node, SHARE, h), share)
        _weighted_sums(gamma, values, node, row, output)


@_inlined
def _mean_slopes(gradient: Floats, output: Floats, node: int, softmax: Floats) -> None:
    """Adds in the order of `_dots`, so that a row with all its weight on one source has slope exactly 0."""
    for head in range(output.shape[1]):
        product = np.float32(0)
        for c in range(0, output.shape[2], LANES):
            product += total(load(gradient, (node, head, c)) * load(output, (node, head, c)))
        softmax[node, MEAN_SLOPE, head] = product


@_allocating
def _backward_block(
    block: int,
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    messages: Arrays,
    softmax: Floats,
    dropout: Hash,
    gradients: Gradients,
) -> None:
    """∂L/∂Ψ_ij = γ_ij (m_ij ⟨g_i, x_j⟩ − ⟨g_i, out_i⟩), for the output's gradient g and dropout's factor m.

    `scores` and `messages` begin with the row's own side: u and g for targets, v and x for sources.
    The targets' pass must come first, because it finds each ⟨g_i, out_i⟩.
    """
    (indptr, indices), (own_messages, other_messages, output) = rows, messages
    own, others, r, loops, _ = scores
    own_gradient, r_sums, value_gradient, loop_gradient = gradients
    heads, r_sum = output.shape[1], r_sums[block]
    across_heads = own.shape[1] < heads
    gamma, slopes = _edge_buffer(indptr, block, heads), _edge_buffer(indptr, block, heads)
    for node in _block_nodes(indptr, block):
        row = indices[indptr[node] : indptr[node + 1]]
        if of_targets:
            _mean_slopes(own_messages, output, node, softmax)
        else:
            _fetch_next_row(rows, node, softmax)
        _fetch_next_row(rows, node, others)
        _scores(scores, across_heads, node, row, gamma)
        _fetch_next_row(rows, node, other_messages)
        _dots(own_messages, other_messages, node, row, slopes)
        for h in range(0, heads, LANES):
            for e in range(len(row)):
                target, source = (node, row[e]) if of_targets else (row[e], node)
                factors = _dropout_factors(dropout, target, source, h)
                weights = exp(load_padded(gamma, (e, h)) - load(softmax, (target, PEAK, h)))
                weights = weights * load(softmax, (target, SHARE, h))
                centred = factors * load_padded(slopes, (e, h)) - load(softmax, (target, MEAN_SLOPE, h))
                store_padded(slopes, (e, h), weights * centred)
                store_padded(gamma, (e, h), weights * factors)
        if not of_targets:
            _weighted_sums(gamma, other_messages, node, row, value_gradient)
        if loops.size:
            _divert_loop_slopes(slopes, of_targets, node, row, loop_gradient)
        if r.size:
            _additive_gradients(slopes, scores, across_heads, node, row, own_gradient, r_sum)
        else:
            _weighted_sums(slopes, others, node, row, own_gradient)


@_threaded
def forward(
    blocks: int, rows: Rows, scores: Scoring, values: Floats, dropout: Hash, output: Floats, softmax: Floats
) -> None:
    for block in prange(blocks):
        _forward_block(block, rows, scores, values, dropout, output, softmax)


@_threaded
def backward(
    blocks: int,
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    messages: Arrays,
    softmax: Floats,
    dropout: Hash,
    gradients: Gradients,
) -> None:
    for block in prange(blocks):
        _backward_block(block, rows, of_targets, scores, messages, softmax, dropout, gradients)
