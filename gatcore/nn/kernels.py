"""The attention operator's numba kernels.

Each works on one node's row of neighbours and one head at a time. Both score forms are symmetric in u
and v, so the same loops serve a target, whose row lists sources, and a source, whose row lists targets.
A row writes only its own node, so no result depends on how rows are shared among threads.
An `r` without elements selects the dot form.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from gatcore.arrays import Floats, Integers
from gatcore.nn.interface import HEAD_STEP, MIX_FIRST, MIX_SECOND, SOURCE_STEP
from gatcore.scores import LEAKY_SLOPE
from gatcore.simd.lanes import LANES, exp, load, splat, store, total, where_positive

BLOCK_ROWS = 64

PEAK, SHARE, MEAN_SLOPE = range(3)
"""What is known of each target's softmax: its largest score, 1 / Σ exp(Ψ − peak), and ⟨g_i, out_i⟩."""

Rows = tuple[Integers, Integers]
Arrays = tuple[Floats, Floats, Floats]
Hash = tuple[int, int, float]
"""Dropout's seed, threshold and scale."""

_inlined = njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True)
_compiled = njit(error_model="numpy", no_cpython_wrapper=True)
_threaded = njit(parallel=True, nogil=True, cache=True)


@_inlined
def _dot(own: Floats, others: Floats, node: int, other: int, head: int) -> Any:
    terms = splat(0)
    for c in range(0, own.shape[2], LANES):
        terms += load(own, (node, head, c)) * load(others, (other, head, c))
    return total(terms)


@_inlined
def _dots(own: Floats, others: Floats, node: int, head: int, row: Integers, out: Floats) -> None:
    for e in range(len(row)):
        out[e] = _dot(own, others, node, row[e], head)


@_inlined
def _scores(own: Floats, others: Floats, r: Floats, node: int, head: int, row: Integers, out: Floats) -> None:
    if not r.size:
        _dots(own, others, node, head, row, out)
        return
    for e in range(len(row)):
        terms = splat(0)
        for c in range(0, own.shape[2], LANES):
            x = load(own, (node, head, c)) + load(others, (row[e], head, c))
            terms += load(r, (head, c)) * where_positive(x, x, x * splat(LEAKY_SLOPE))
        out[e] = total(terms)


@_inlined
def _weighted_sum(weights: Floats, others: Floats, node: int, head: int, row: Integers, out: Floats) -> None:
    for c in range(0, others.shape[2], LANES):
        terms = splat(0)
        for e in range(len(row)):
            terms += splat(weights[e]) * load(others, (row[e], head, c))
        store(out, (node, head, c), terms)


@_inlined
def _exponentiate(values: Floats) -> None:
    for e in range(0, len(values), LANES):
        store(values, (e,), exp(load(values, (e,))))


@_inlined
def _mix(word: int) -> np.uint32:
    x = np.uint32(word)
    x = np.uint32((x ^ x >> 16) * MIX_FIRST)
    x = np.uint32((x ^ x >> 13) * MIX_SECOND)
    return np.uint32(x ^ x >> 16)


@_inlined
def _dropout_factor(dropout: Hash, target: int, source: int, head: int) -> np.float32:
    seed, threshold, scale = dropout
    if not threshold:
        return np.float32(1)
    bits = _mix(_mix(target ^ seed) + source * SOURCE_STEP + head * HEAD_STEP)
    return np.float32(scale) * np.float32(bits >> 8 >= threshold)


@_inlined
def _block_nodes(indptr: Integers, block: int) -> range:
    return range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, len(indptr) - 1))


@_inlined
def _row_buffer(indptr: Integers, block: int) -> Floats:
    longest = 0
    for node in _block_nodes(indptr, block):
        longest = max(longest, indptr[node + 1] - indptr[node])
    return np.empty(longest, np.float32)


@_compiled
def _forward_block(
    block: int, rows: Rows, scores: Arrays, values: Floats, dropout: Hash, output: Floats, softmax: Floats
) -> None:
    (indptr, indices), (u, v, r) = rows, scores
    buffer = _row_buffer(indptr, block)
    for node in _block_nodes(indptr, block):
        row = indices[indptr[node] : indptr[node + 1]]
        gamma = buffer[: len(row)]
        for head in range(u.shape[1]):
            _scores(u, v, r, node, head, row, gamma)
            peak = np.float32(-np.inf)
            for e in range(len(row)):
                peak = max(peak, gamma[e])
            for e in range(len(row)):
                gamma[e] -= peak
            _exponentiate(gamma)
            mass = 0.0
            for e in range(len(row)):
                mass += gamma[e]
            share = np.float32(1 / mass)
            for e in range(len(row)):
                gamma[e] *= share * _dropout_factor(dropout, node, row[e], head)
            _weighted_sum(gamma, values, node, head, row, output)
            softmax[node, head, PEAK], softmax[node, head, SHARE] = peak, share


@_compiled
def _backward_block(
    block: int,
    rows: Rows,
    of_targets: bool,
    scores: Arrays,
    messages: Arrays,
    softmax: Floats,
    dropout: Hash,
    gradients: Arrays,
) -> None:
    """With g the output's gradient and m dropout's factor, ∂L/∂Ψ_ij = γ_ij (m_ij ⟨g_i, x_j⟩ − ⟨g_i, out_i⟩)."""
    (indptr, indices), (own, others, r), (own_gradient, r_gradients, value_gradient) = rows, scores, gradients
    gamma_buffer, slope_buffer = _row_buffer(indptr, block), _row_buffer(indptr, block)
    for node in _block_nodes(indptr, block):
        row = indices[indptr[node] : indptr[node + 1]]
        gamma, slopes = gamma_buffer[: len(row)], slope_buffer[: len(row)]
        for head in range(own.shape[1]):
            _scores(own, others, r, node, head, row, gamma)
            _dots(messages[0], messages[1], node, head, row, slopes)
            for e in range(len(row)):
                gamma[e] -= softmax[node if of_targets else row[e], head, PEAK]
            _exponentiate(gamma)
            if of_targets:
                softmax[node, head, MEAN_SLOPE] = _dot(messages[0], messages[2], node, node, head)
            for e in range(len(row)):
                target, source = (node, row[e]) if of_targets else (row[e], node)
                factor = _dropout_factor(dropout, target, source, head)
                weight = gamma[e] * softmax[target, head, SHARE]
                slopes[e] = weight * (factor * slopes[e] - softmax[target, head, MEAN_SLOPE])
                gamma[e] = weight * factor
            if not of_targets:
                _weighted_sum(gamma, messages[1], node, head, row, value_gradient)
            if not r.size:
                _weighted_sum(slopes, others, node, head, row, own_gradient)
                continue
            for c in range(0, own.shape[2], LANES):
                mine, by_own, by_r = load(own, (node, head, c)), splat(0), splat(0)
                for e in range(len(row)):
                    x = mine + load(others, (row[e], head, c))
                    slope = splat(slopes[e]) * where_positive(x, splat(1), splat(LEAKY_SLOPE))
                    by_own += slope
                    by_r += slope * x
                store(own_gradient, (node, head, c), by_own * load(r, (head, c)))
                if of_targets:
                    store(r_gradients, (block, head, c), load(r_gradients, (block, head, c)) + by_r)


@_threaded
def forward(
    blocks: int, rows: Rows, scores: Arrays, values: Floats, dropout: Hash, output: Floats, softmax: Floats
) -> None:
    for block in prange(blocks):
        _forward_block(np.int64(block), rows, scores, values, dropout, output, softmax)


@_threaded
def backward(
    blocks: int,
    rows: Rows,
    of_targets: bool,
    scores: Arrays,
    messages: Arrays,
    softmax: Floats,
    dropout: Hash,
    gradients: Arrays,
) -> None:
    for block in prange(blocks):
        _backward_block(np.int64(block), rows, of_targets, scores, messages, softmax, dropout, gradients)
