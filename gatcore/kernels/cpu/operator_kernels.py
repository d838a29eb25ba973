"""The attention operator's numba kernels, for scores that depend on the nodes alone.

An `r` without elements selects the dot form, and `loops` without elements are scored like any other edge.
"""

import numpy as np
from numba import prange, types

from gatcore.arrays import Floats, Integers
from gatcore.kernels.cpu.operator_rows import (
    EDGES_AHEAD,
    ROWS,
    SCORING,
    SOFTMAX,
    TABLE,
    VECTORS,
    Result,
    Row,
    Rows,
    Scoring,
    Scratch,
    blocks_of,
    channel_sums,
    clear,
    cut_into_pieces,
    fetch_later_node,
    four_rows,
    load_four,
    new_scratch,
    normalise,
    open_row,
    source_slopes,
    store_piece,
    target_slopes,
    weighted_sums,
)
from gatcore.kernels.cpu.threaded import (
    HASH,
    Hash,
    inlined,
    inner,
    rows_of,
    steps,
    threaded,
)
from gatcore.simd.lanes import (
    LANES,
    first,
    load_padded,
    load_where,
    multiply_add,
    prefetch,
    splat,
    store_padded,
    total,
    where,
)

Gradients = tuple[Floats, Floats, bool, bool, Floats, Floats]
"""Of the values and of the row's own side, whether each is added to what is there, and of r and the loops."""


@inlined
def _scores(row: Row, pieces: Integers, scores: Scoring, out: Floats) -> None:
    own, others, r, loops, leak = scores
    if not r.size:
        channel_sums(row, pieces, scores, False, out)
    elif r.shape[1] > 1:
        channel_sums(row, pieces, scores, True, out)
    else:
        for head in steps(len(r)):
            mine, gain = own[row.node, head, 0], r[head, 0]
            for e in steps(row.size):
                prefetch(others, (row.coming[EDGES_AHEAD:][e], head, 0))
                x = mine + others[row.near[e], head, 0]
                out[head, e] = gain * max(x, x * np.float32(leak))
    for e in steps(row.size if loops.size else 0):
        for head in steps(len(out) if row.near[e] == row.node else 0):
            out[head, e] = loops[row.node, head]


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
    clear(sums[: len(pieces)], 1)
    for e in steps(row.size, 4):
        four = four_rows(row.near, e, others)
        for piece in steps(len(pieces)):
            at, inside, slope = pieces[piece, 1], first(pieces[piece, 2]), slopes[pieces[piece, 0], e:]
            bend = load_where(own, (row.node, 0, at), inside) * -1
            a, b, c, d = load_four(four, at, inside)
            front = where(a > bend, slope[0], 0) + where(b > bend, slope[1], 0)
            back = where(c > bend, slope[2], 0) + where(d > bend, slope[3], 0)
            store_padded(sums, (piece, 0), load_padded(sums, (piece, 0)) + (front + back))
    for piece in steps(len(pieces)):
        at, inside, all_slopes = pieces[piece, 1], first(pieces[piece, 2]), splat(0)
        for e in steps(row.size, LANES):
            all_slopes += load_padded(slopes, (pieces[piece, 0], e))
        s = multiply_add(load_padded(sums, (piece, 0)), 1 - leak, total(all_slopes) * leak)
        store_piece(out, row.node, at, s * load_where(r, (0, at), inside))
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
            row = open_row(rows, node, scratch.near)
            fetch_later_node(scores[0], node)
            fetch_later_node(output[0], node)
            _scores(row, pieces[0], scores, scratch.weights)
            normalise(row, dropout, scratch.weights, None, softmax)
            weighted_sums(row, pieces[1], scratch.weights, values, True, scratch.sums, output)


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
            row = open_row(rows, node, scratch.near)
            for vectors in (own, own_messages, of_own, of_values):
                fetch_later_node(vectors, node)
            _scores(row, pieces[0], scores, weights)
            channel_sums(row, pieces[1], (own_messages, other_messages, r, loops, leak), False, slopes)
            if of_targets:
                target_slopes(row, dropout, scratch, None, softmax)
            else:
                source_slopes(row, dropout, scratch, softmax)
                weighted_sums(row, pieces[1], weights, other_messages, False, sums, value_gradient)
            if loops.size:
                _divert_loop_slopes(row, of_targets, slopes, loop_gradient)
            if r.size:
                _additive_gradients(row, pieces[0], scores, scratch, own_gradient, r_sums[block])
            else:
                weighted_sums(row, pieces[0], slopes, others, False, sums, own_gradient)


_GRADIENTS = types.Tuple((VECTORS, VECTORS, types.boolean, types.boolean, SOFTMAX, TABLE))


@threaded(types.intp, ROWS, SCORING, VECTORS, HASH, VECTORS, types.boolean, SOFTMAX)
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
        pieces = cut_into_pieces(scores[0]), cut_into_pieces(values)
        scratch = new_scratch(rows[0], values.shape[1], len(pieces[1]))
        _forward_blocks(
            blocks_of(thread, threads, rows),
            scratch,
            pieces,
            rows,
            scores,
            values,
            dropout,
            (output, adds),
            softmax,
        )


@threaded(types.intp, ROWS, types.boolean, SCORING, types.UniTuple(VECTORS, 2), SOFTMAX, HASH, _GRADIENTS)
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
        pieces = cut_into_pieces(scores[0]), cut_into_pieces(messages[0])
        scratch = new_scratch(rows[0], softmax.shape[2], max(len(pieces[0]), len(pieces[1])))
        blocks = blocks_of(thread, threads, rows)
        _backward_blocks(
            blocks, scratch, pieces, rows, of_targets, scores, messages, softmax, dropout, gradients
        )
