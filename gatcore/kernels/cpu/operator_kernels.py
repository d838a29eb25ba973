"""The attention operator's numba kernels.

Each works on one node's row of neighbours at a time. Both score forms are symmetric in u and v, so the
same loops serve a target, whose row lists sources, and a source, whose row lists targets. A row writes
only its own node, so no result depends on how rows are shared among threads.

Work on channels puts a head's channels in the lanes, and reads four neighbours from end to end at a time.
The softmax puts a head's edges in the lanes. An `r` without elements selects the dot form, and `loops`
without elements are scored like any other edge.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange, types

from gatcore.arrays import Floats, Integers
from gatcore.kernels.cpu.threaded import (
    BLOCK_ROWS,
    HASH,
    Hash,
    allocating,
    dropout_factors,
    inlined,
    inner,
    rows_of,
    steps,
    threaded,
)
from gatcore.simd.lanes import (
    LANES,
    add_totals,
    exp,
    first,
    largest,
    load_padded,
    load_where,
    maximum,
    multiply_add,
    prefetch,
    splat,
    splat_word,
    store_first,
    store_padded,
    total,
    where,
)

_EDGES_AHEAD = 16
_NODES_AHEAD = np.uint64(2)

PEAK, SHARE, MEAN_SLOPE = range(3)
"""What is known of each target's softmax: its largest score, 1 / Σ exp(Ψ − peak), and ⟨g_i, out_i⟩."""

Rows = tuple[Integers, Integers]
Scoring = tuple[Floats, Floats, Floats, Floats, float]
"""The vectors of the row's own side and of the other, r, the loops' scores, and the slope below zero."""
Gradients = tuple[Floats, Floats, bool, bool, Floats, Floats]
"""Of the values and of the row's own side, whether each is added to what is there, and of r and the loops."""


Result = tuple[Floats, bool]
"""An array, and whether to add to what it holds."""


class Scratch(NamedTuple):
    """One thread's notes on its current row."""

    near: Integers
    """The neighbours, and then copies of the last one, which get no weight."""
    weights: Floats
    """Ψ and then γ, by head and edge."""
    slopes: Floats
    """∂L/∂γ and then ∂L/∂Ψ, by head and edge."""
    known: Floats
    """Each neighbour's PEAK, SHARE and MEAN_SLOPE, by head, part and edge."""
    sums: Floats
    """A vector for each piece."""


class Row(NamedTuple):
    node: int
    size: int
    near: Integers
    coming: Integers
    """The neighbours, and then those of the next rows."""


@allocating
def _pieces(vectors: Floats) -> Integers:
    """Cuts each head into whole vectors. A piece is its head, its place in a node's row, and its lanes."""
    _, heads, width = vectors.shape
    per_head = -(-width // LANES)
    pieces = np.empty((heads * per_head, 3), np.uint32)
    for piece in range(len(pieces)):
        head, at = piece // per_head, piece % per_head * LANES
        pieces[piece, 0], pieces[piece, 1], pieces[piece, 2] = head, head * width + at, width - at
    return pieces


@inlined
def _four(nodes: Integers, e: int, vectors: Floats) -> Any:
    four = nodes[e:]
    return vectors[four[0]], vectors[four[1]], vectors[four[2]], vectors[four[3]]


@inlined
def _load_four(four: Any, at: int, inside: Any) -> Any:
    a, b, c, d = four
    place = 0, at
    return (
        load_where(a, place, inside),
        load_where(b, place, inside),
        load_where(c, place, inside),
        load_where(d, place, inside),
    )


@inlined
def _fetch_four(four: Any, at: int) -> None:
    """Neighbours lie all over a large array, so the processor cannot guess which to load next."""
    a, b, c, d = four
    prefetch(a, (0, at))
    prefetch(b, (0, at))
    prefetch(c, (0, at))
    prefetch(d, (0, at))


@inlined
def _fetch_later_node(vectors: Floats, node: int) -> None:
    """Nor does it guess well across the gaps between the rows of a slice."""
    for at in steps(vectors.shape[1] * vectors.shape[2], LANES):
        prefetch(vectors, (node + _NODES_AHEAD, 0, at))


@inlined
def _leaky(x: Any, leak: float) -> Any:
    return maximum(x, x * leak)


@inlined
def _clear(notes: Floats, size: int) -> None:
    for e in steps(size, LANES):
        for head in steps(len(notes)):
            store_padded(notes, (head, e), splat(0))


@inlined
def _channel_sums(row: Row, pieces: Integers, scores: Scoring, is_additive: bool, out: Floats) -> None:
    own, others, r, _, leak = scores
    _clear(out, row.size)
    for e in steps(row.size, 4):
        four, coming = _four(row.near, e, others), _four(row.coming[_EDGES_AHEAD:], e, others)
        for piece in steps(len(pieces)):
            at, inside = pieces[piece, 1], first(pieces[piece, 2])
            _fetch_four(coming, at)
            mine, (a, b, c, d) = load_where(own, (row.node, 0, at), inside), _load_four(four, at, inside)
            if is_additive:
                a, b = _leaky(mine + a, leak), _leaky(mine + b, leak)
                c, d = _leaky(mine + c, leak), _leaky(mine + d, leak)
                mine = load_where(r, (0, at), inside)
            add_totals(out, (pieces[piece, 0], e), (mine * a, mine * b, mine * c, mine * d))


@inlined
def _scores(row: Row, pieces: Integers, scores: Scoring, out: Floats) -> None:
    own, others, r, loops, leak = scores
    if not r.size:
        _channel_sums(row, pieces, scores, False, out)
    elif r.shape[1] > 1:
        _channel_sums(row, pieces, scores, True, out)
    else:
        for head in steps(len(r)):
            mine, gain = own[row.node, head, 0], r[head, 0]
            for e in steps(row.size):
                prefetch(others, (row.coming[_EDGES_AHEAD:][e], head, 0))
                x = mine + others[row.near[e], head, 0]
                out[head, e] = gain * max(x, x * np.float32(leak))
    for e in steps(row.size if loops.size else 0):
        for head in steps(len(out) if row.near[e] == row.node else 0):
            out[head, e] = loops[row.node, head]


@inlined
def _weighted_sums(
    row: Row, pieces: Integers, weights: Floats, others: Floats, fetches: bool, sums: Floats, out: Result
) -> None:
    _clear(sums[: len(pieces)], 1)
    for e in steps(row.size, 4):
        four, coming = _four(row.near, e, others), _four(row.coming[_EDGES_AHEAD:], e, others)
        for piece in steps(len(pieces)):
            at, gamma = pieces[piece, 1], weights[pieces[piece, 0], e:]
            if fetches:
                _fetch_four(coming, at)
            a, b, c, d = _load_four(four, at, first(pieces[piece, 2]))
            front = multiply_add(a, gamma[0], multiply_add(b, gamma[1], load_padded(sums, (piece, 0))))
            store_padded(sums, (piece, 0), multiply_add(c, gamma[2], multiply_add(d, gamma[3], front)))
    for piece in steps(len(pieces)):
        _store_piece(out, row.node, pieces[piece, 1], load_padded(sums, (piece, 0)))


@inlined
def _store_piece(result: Result, node: int, at: int, vector: Any) -> None:
    """Lanes past the head's end are 0. They spill into the next heads, whose pieces are stored afterwards."""
    out, adds = result
    room = out.shape[1] * out.shape[2] - at
    store_first(out, (node, 0, at), vector + load_where(out, (node, 0, at), first(room * adds)), room)


@inlined
def _additive_gradients(
    row: Row, pieces: Integers, scores: Scoring, scratch: Scratch, out: Result, r_sums: Floats
) -> None:
    """With s = Σ_j ∂L/∂Ψ · LeakyReLU′(u + v), the row's gradient is r s, and its part of r's is u s."""
    (own, others, r, _, leak), slopes, sums = scores, scratch.slopes, scratch.sums
    if r.shape[1] == 1:
        for head in steps(len(r)):
            mine, total_slope = own[row.node, head, 0], np.float32(0)
            for e in steps(row.size):
                total_slope += slopes[head, e] * (
                    np.float32(1) if others[row.near[e], head, 0] > -mine else np.float32(leak)
                )
            held = out[0][row.node, head, 0] if out[1] else np.float32(0)
            out[0][row.node, head, 0] = held + total_slope * r[head, 0]
            r_sums[head, 0] += total_slope * mine
        return
    _clear(sums[: len(pieces)], 1)
    for e in steps(row.size, 4):
        four = _four(row.near, e, others)
        for piece in steps(len(pieces)):
            at, inside, slope = pieces[piece, 1], first(pieces[piece, 2]), slopes[pieces[piece, 0], e:]
            bend = load_where(own, (row.node, 0, at), inside) * -1
            a, b, c, d = _load_four(four, at, inside)
            front = where(a > bend, slope[0], 0) + where(b > bend, slope[1], 0)
            back = where(c > bend, slope[2], 0) + where(d > bend, slope[3], 0)
            store_padded(sums, (piece, 0), load_padded(sums, (piece, 0)) + (front + back))
    for piece in steps(len(pieces)):
        at, inside, all_slopes = pieces[piece, 1], first(pieces[piece, 2]), splat(0)
        for e in steps(row.size, LANES):
            all_slopes += load_padded(slopes, (pieces[piece, 0], e))
        s = multiply_add(load_padded(sums, (piece, 0)), 1 - leak, total(all_slopes) * leak)
        _store_piece(out, row.node, at, s * load_where(r, (0, at), inside))
        by_r = multiply_add(s, load_where(own, (row.node, 0, at), inside), load_padded(r_sums, (piece, 0)))
        store_padded(r_sums, (piece, 0), by_r)


@inlined
def _divert_loop_slopes(row: Row, of_targets: bool, slopes: Floats, out: Floats) -> None:
    """A loop with a score of its own passes its gradient to that score, and none to u, v or r."""
    for e in steps(row.size):
        for head in steps(len(slopes) if row.near[e] == row.node else 0):
            if of_targets:
                out[row.node, head] += slopes[head, e]
            slopes[head, e] = 0


@inlined
def _dropout(row: Row, dropout: Hash, of_targets: bool, head: int, e: int) -> Any:
    if not dropout[1]:
        return splat(dropout[2])
    own, others = splat_word(row.node), load_padded(row.near, (e,))
    targets, sources = (own, others) if of_targets else (others, own)
    return dropout_factors(dropout, targets, sources, head)


@inlined
def _softmax(row: Row, dropout: Hash, weights: Floats, softmax: Floats) -> None:
    """Turns Ψ into γ after dropout. Each step has its own loop, so that short rows' heads overlap in time."""
    node, size = row.node, row.size
    for head in steps(len(weights)):
        peaks = splat(-np.inf)
        for e in steps(size, LANES):
            peaks = maximum(where(first(size - e), load_padded(weights, (head, e)), -np.inf), peaks)
        softmax[node, PEAK, head] = largest(peaks)
    for head in steps(len(weights)):
        peak, masses = softmax[node, PEAK, head], splat(0)
        for e in steps(size, LANES):
            powers = where(first(size - e), exp(load_padded(weights, (head, e)) - peak), 0)
            masses += powers
            store_padded(weights, (head, e), powers)
        softmax[node, SHARE, head] = np.float32(1) / total(masses)
    for e in steps(size, LANES):
        for head in steps(len(weights)):
            gamma = load_padded(weights, (head, e)) * softmax[node, SHARE, head]
            store_padded(weights, (head, e), gamma * _dropout(row, dropout, True, head, e))


@inlined
def _target_slopes(row: Row, dropout: Hash, scratch: Scratch, softmax: Floats) -> None:
    """∂L/∂Ψ_ij = γ_ij (m_ij ⟨g_i, x_j⟩ − ⟨g_i, out_i⟩), where g = ∂L/∂out and m is dropout's factor."""
    node, size, weights, slopes = row.node, row.size, scratch.weights, scratch.slopes
    for head in steps(len(weights)):
        peak, share, means = softmax[node, PEAK, head], softmax[node, SHARE, head], splat(0)
        for e in steps(size, LANES):
            gamma = where(first(size - e), exp(load_padded(weights, (head, e)) - peak) * share, 0)
            slope = load_padded(slopes, (head, e)) * _dropout(row, dropout, True, head, e)
            means = multiply_add(gamma, slope, means)
            store_padded(weights, (head, e), gamma)
            store_padded(slopes, (head, e), slope)
        softmax[node, MEAN_SLOPE, head] = total(means)
    for e in steps(size, LANES):
        for head in steps(len(weights)):
            centred = load_padded(slopes, (head, e)) - softmax[node, MEAN_SLOPE, head]
            store_padded(slopes, (head, e), load_padded(weights, (head, e)) * centred)


@inlined
def _source_slopes(row: Row, dropout: Hash, scratch: Scratch, softmax: Floats) -> None:
    """The same for a source, from what the targets' pass has found. It leaves γ after dropout."""
    _, weights, slopes, known, _ = scratch
    for e in steps(row.size):
        prefetch(softmax, (row.coming[_EDGES_AHEAD:][e], 0, 0))
        for head in steps(len(weights)):
            for part in range(3):
                known[head, part, e] = softmax[row.near[e], part, head]
    for e in steps(row.size, LANES):
        inside = first(row.size - e)
        for head in steps(len(weights)):
            gamma = exp(load_padded(weights, (head, e)) - load_padded(known, (head, PEAK, e)))
            gamma = gamma * load_padded(known, (head, SHARE, e))
            factors = _dropout(row, dropout, False, head, e)
            centred = factors * load_padded(slopes, (head, e)) - load_padded(known, (head, MEAN_SLOPE, e))
            store_padded(slopes, (head, e), where(inside, gamma * centred, 0))
            store_padded(weights, (head, e), where(inside, gamma * factors, 0))


@inlined
def _row(rows: Rows, node: int, near: Integers) -> Row:
    indptr, indices = rows
    start, size = indptr[node], indptr[np.int64(node) + 1] - indptr[node]
    for e in steps(size):
        near[e] = indices[np.uint64(start) + e]
    if size:
        near[size] = near[size + 1] = near[size + 2] = near[size - 1]
    return Row(node, size, near, indices[start:] if start + size + _EDGES_AHEAD + 4 <= len(indices) else near)


@allocating
def _scratch(indptr: Integers, heads: int, pieces: int) -> Scratch:
    longest = 0
    for node in range(len(indptr) - 1):
        longest = max(longest, indptr[node + 1] - indptr[node])
    # An odd number of vectors, so that the heads do not compete for the same places in the cache.
    room = ((longest + _EDGES_AHEAD) // LANES + 2 | 1) * LANES
    weights, slopes = np.zeros((heads, room), np.float32), np.zeros((heads, room), np.float32)
    known, sums = np.empty((heads, 3, room), np.float32), np.zeros((pieces, LANES), np.float32)
    return Scratch(np.zeros(room, np.uint32), weights, slopes, known, sums)


@inner
def _forward_blocks(
    blocks: range,
    scratch: Scratch,
    pieces: tuple[Integers, Integers],
    rows: Rows,
    scores: Scoring,
    values: Floats,
    dropout: Hash,
    output: Result,
    softmax: Floats,
) -> None:
    for block in blocks:
        for node in rows_of(block, len(softmax)):
            row = _row(rows, node, scratch.near)
            _fetch_later_node(scores[0], node)
            _fetch_later_node(output[0], node)
            _scores(row, pieces[0], scores, scratch.weights)
            _softmax(row, dropout, scratch.weights, softmax)
            _weighted_sums(row, pieces[1], scratch.weights, values, True, scratch.sums, output)


@inner
def _backward_blocks(
    blocks: range,
    scratch: Scratch,
    pieces: tuple[Integers, Integers],
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    messages: tuple[Floats, Floats],
    softmax: Floats,
    dropout: Hash,
    gradients: Gradients,
) -> None:
    """`scores` and `messages` begin with the row's own side: u and g for targets, v and x for sources."""
    (own, others, r, loops, leak), (own_messages, other_messages) = scores, messages
    of_values, of_own, adds_to_values, adds_to_own, r_sums, loop_gradient = gradients
    value_gradient, own_gradient = (of_values, adds_to_values), (of_own, adds_to_own)
    _, weights, slopes, _, sums = scratch
    for block in blocks:
        for node in rows_of(block, len(own)):
            row = _row(rows, node, scratch.near)
            for vectors in (own, own_messages, of_own, of_values):
                _fetch_later_node(vectors, node)
            _scores(row, pieces[0], scores, weights)
            _channel_sums(row, pieces[1], (own_messages, other_messages, r, loops, leak), False, slopes)
            if of_targets:
                _target_slopes(row, dropout, scratch, softmax)
            else:
                _source_slopes(row, dropout, scratch, softmax)
                _weighted_sums(row, pieces[1], weights, other_messages, False, sums, value_gradient)
            if loops.size:
                _divert_loop_slopes(row, of_targets, slopes, loop_gradient)
            if r.size:
                _additive_gradients(row, pieces[0], scores, scratch, own_gradient, r_sums[block])
            else:
                _weighted_sums(row, pieces[0], slopes, others, False, sums, own_gradient)


@inlined
def _blocks(thread: int, threads: int, rows: Rows) -> range:
    """The threads take blocks in turn, because a real graph's hubs tend to lie together."""
    return range(np.int64(thread), -(-(len(rows[0]) - 1) // BLOCK_ROWS), threads)


_VECTORS, _TABLE, _SOFTMAX = types.float32[:, :, :], types.float32[:, ::1], types.float32[:, :, ::1]
_ROWS = types.Tuple((types.int64[::1], types.uint32[::1]))
_SCORING = types.Tuple((_VECTORS, _VECTORS, _TABLE, _TABLE, types.float64))
_GRADIENTS = types.Tuple((_VECTORS, _VECTORS, types.boolean, types.boolean, _SOFTMAX, _TABLE))


@threaded(types.intp, _ROWS, _SCORING, _VECTORS, HASH, _VECTORS, types.boolean, _SOFTMAX)
def forward(
    threads: int,
    rows: Rows,
    scores: Scoring,
    values: Floats,
    dropout: Hash,
    output: Floats,
    adds: bool,
    softmax: Floats,
) -> None:
    for thread in prange(threads):
        pieces = _pieces(scores[0]), _pieces(values)
        scratch = _scratch(rows[0], values.shape[1], len(pieces[1]))
        _forward_blocks(
            _blocks(thread, threads, rows),
            scratch,
            pieces,
            rows,
            scores,
            values,
            dropout,
            (output, adds),
            softmax,
        )


@threaded(types.intp, _ROWS, types.boolean, _SCORING, types.UniTuple(_VECTORS, 2), _SOFTMAX, HASH, _GRADIENTS)
def backward(
    threads: int,
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    messages: tuple[Floats, Floats],
    softmax: Floats,
    dropout: Hash,
    gradients: Gradients,
) -> None:
    for thread in prange(threads):
        pieces = _pieces(scores[0]), _pieces(messages[0])
        scratch = _scratch(rows[0], softmax.shape[2], max(len(pieces[0]), len(pieces[1])))
        blocks = _blocks(thread, threads, rows)
        _backward_blocks(
            blocks, scratch, pieces, rows, of_targets, scores, messages, softmax, dropout, gradients
        )
