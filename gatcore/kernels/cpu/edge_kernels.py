"""The attention operator's numba kernels, for scores that read the edges' features or weights.

A row's features are first copied into a thread's notes, by column and edge. W e_ij then exists only in
registers, four edges at a time. A map without rows says that the one column holds weights.
"""

from typing import Any, NamedTuple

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
    Row,
    Rows,
    Scoring,
    Scratch,
    blocks_of,
    channel_sums,
    clear,
    cut_into_pieces,
    fetch_four,
    four_rows,
    leaky,
    load_four,
    new_scratch,
    normalise,
    open_row,
    source_slopes,
    store_piece,
    target_slopes,
    weighed,
    weighted_sums,
)
from gatcore.kernels.cpu.threaded import HASH, Hash, allocating, inlined, inner, rows_of, steps, threaded
from gatcore.simd.lanes import (
    LANES,
    add_totals,
    first,
    load_padded,
    load_where,
    multiply_add,
    store_padded,
    where,
)

Edges = tuple[Floats, Integers, Floats]
"""The features, their places if the rows are the sources', and the map by column, piece and lane."""
Gradients = tuple[Floats, Floats, Floats, Floats]
"""Of the values, of the row's own side and of the features, if that has rows; and each block's `sums`."""


class Notes(NamedTuple):
    """One thread's notes on the edges of its current row."""

    features: Floats
    """By column and edge."""
    slopes: Floats
    """Their gradients."""
    priors: Floats
    """The weights, or ones."""


@allocating
def _new_notes(edges: Edges, room: int) -> Notes:
    shape = edges[0].shape[1], room
    features = np.zeros(shape, np.float32)
    priors = features[0] if len(features) > len(edges[2]) else np.ones(room, np.float32)
    return Notes(features, np.zeros(shape, np.float32), priors)


@inlined
def _note_features(row: Row, start: np.uint64, edges: Edges, out: Floats) -> None:
    features, places, _ = edges
    clear(out, row.size)
    for e in steps(row.size):
        entry = np.uint64(start) + e
        place = np.uint64(places[entry]) if places.size else entry
        for column in steps(len(out)):
            out[column, e] = features[place, column]


@inlined
def _hidden(mine: Any, four: Any, edge_map: Floats, piece: int, features: Floats, e: int) -> Any:
    """u + v + W e for four edges. Both ends add in this order, so they agree on its sign."""
    a, b, c, d = mine + four[0], mine + four[1], mine + four[2], mine + four[3]
    for column in steps(len(edge_map)):
        w, x = load_padded(edge_map, (column, piece, 0)), features[column, e:]
        a, b = multiply_add(w, x[0], a), multiply_add(w, x[1], b)
        c, d = multiply_add(w, x[2], c), multiply_add(w, x[3], d)
    return a, b, c, d


@inlined
def _scores(row: Row, pieces: Integers, scores: Scoring, edge_map: Floats, notes: Notes, out: Floats) -> None:
    own, others, r, _, leak = scores
    clear(out, row.size)
    for e in steps(row.size, 4):
        four, coming = four_rows(row.near, e, others), four_rows(row.coming[EDGES_AHEAD:], e, others)
        for piece in steps(len(pieces)):
            at, inside = pieces[piece, 1], first(pieces[piece, 2])
            fetch_four(coming, at)
            mine, gain = load_where(own, (row.node, 0, at), inside), load_where(r, (0, at), inside)
            a, b, c, d = _hidden(mine, load_four(four, at, inside), edge_map, piece, notes.features, e)
            terms = gain * leaky(a, leak), gain * leaky(b, leak), gain * leaky(c, leak), gain * leaky(d, leak)
            add_totals(out, (pieces[piece, 0], e), terms)


@inlined
def _slope(hidden: Any, of_score: Any, leak: float) -> Any:
    return where(hidden > 0, of_score, of_score * leak)


@inlined
def _products(vectors: Any, factors: Any, onto: Any) -> Any:
    front = multiply_add(vectors[0], factors[0], multiply_add(vectors[1], factors[1], onto))
    return multiply_add(vectors[2], factors[2], multiply_add(vectors[3], factors[3], front))


@inlined
def _score_gradients(
    row: Row,
    pieces: Integers,
    scores: Scoring,
    edge_map: Floats,
    scratch: Scratch,
    notes: Notes,
    gradients: Gradients,
    block_sums: Floats,
) -> None:
    """With s = ∂L/∂Ψ · LeakyReLU′(h), the gradient of h = u + v + W e is r s, and r's is the sum of h s.

    Only targets have `block_sums`: r's gradient, and then for each column the sum of e s.
    """
    (own, others, r, _, leak), sums = scores, scratch.sums
    clear(sums[: len(pieces)], 1)
    for e in steps(row.size, 4):
        four = four_rows(row.near, e, others)
        for piece in steps(len(pieces)):
            at, inside, slope = (
                pieces[piece, 1],
                first(pieces[piece, 2]),
                scratch.slopes[pieces[piece, 0], e:],
            )
            mine = load_where(own, (row.node, 0, at), inside)
            h = _hidden(mine, load_four(four, at, inside), edge_map, piece, notes.features, e)
            a, b = _slope(h[0], slope[0], leak), _slope(h[1], slope[1], leak)
            c, d = _slope(h[2], slope[2], leak), _slope(h[3], slope[3], leak)
            store_padded(sums, (piece, 0), load_padded(sums, (piece, 0)) + ((a + b) + (c + d)))
            if not len(block_sums):
                continue
            place = 0, piece, 0
            store_padded(block_sums, place, _products((a, b, c, d), h, load_padded(block_sums, place)))
            for column in steps(len(edge_map)):
                cell, x = (column + np.uint64(1), piece, 0), notes.features[column, e:]
                store_padded(block_sums, cell, _products((a, b, c, d), x, load_padded(block_sums, cell)))
                if gradients[2].size:
                    w = load_padded(edge_map, (column, piece, 0)) * load_where(r, (0, at), inside)
                    add_totals(notes.slopes, (column, e), (w * a, w * b, w * c, w * d))
    for piece in steps(len(pieces)):
        at, inside = pieces[piece, 1], first(pieces[piece, 2])
        gradient = load_padded(sums, (piece, 0)) * load_where(r, (0, at), inside)
        store_piece((gradients[1], False), row.node, at, gradient)


@inlined
def _apply_priors(row: Row, scratch: Scratch, notes: Notes) -> None:
    """Notes the weights' gradient, and gives γ and ∂L/∂Ψ the factor that they lack."""
    for e in steps(row.size, LANES):
        for head in steps(len(scratch.slopes)):
            slopes, gamma = load_padded(scratch.slopes, (head, e)), load_padded(scratch.weights, (head, e))
            store_padded(notes.slopes, (0, e), load_padded(notes.slopes, (0, e)) + slopes)
            store_padded(scratch.slopes, (head, e), weighed(slopes, notes.priors, e))
            store_padded(scratch.weights, (head, e), weighed(gamma, notes.priors, e))


@inner
def _forward_blocks(
    blocks: range,
    scratch: Scratch,
    notes: Notes,
    pieces: tuple[Integers, Integers],
    rows: Rows,
    scores: Scoring,
    edges: Edges,
    values: Floats,
    dropout: Hash,
    output: Floats,
    softmax: Floats,
) -> None:
    for block in blocks:
        for node in rows_of(block, len(softmax)):
            row = open_row(rows, node, scratch.near)
            _note_features(row, rows[0][node], edges, notes.features)
            _scores(row, pieces[0], scores, edges[2], notes, scratch.weights)
            normalise(row, dropout, scratch.weights, notes.priors, softmax)
            weighted_sums(row, pieces[1], scratch.weights, values, True, scratch.sums, (output, False))


@inner
def _backward_blocks(
    blocks: range,
    scratch: Scratch,
    notes: Notes,
    pieces: tuple[Integers, Integers],
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    edges: Edges,
    messages: tuple[Floats, Floats],
    softmax: Floats,
    dropout: Hash,
    gradients: Gradients,
) -> None:
    """`scores` and `messages` begin with the row's own side: u and g for targets, v and x for sources."""
    (own, _, r, loops, leak), (of_values, _, of_features, block_sums) = scores, gradients
    _, weights, slopes, _, sums = scratch
    for block in blocks:
        for node in rows_of(block, len(own)):
            row, start = open_row(rows, node, scratch.near), np.uint64(rows[0][node])
            _note_features(row, start, edges, notes.features)
            _scores(row, pieces[0], scores, edges[2], notes, weights)
            channel_sums(row, pieces[1], (messages[0], messages[1], r, loops, leak), False, slopes)
            if of_targets:
                target_slopes(row, dropout, scratch, notes.priors, softmax)
            else:
                source_slopes(row, dropout, scratch, softmax)
            clear(notes.slopes, row.size)
            if len(notes.features) > len(edges[2]):
                _apply_priors(row, scratch, notes)
            if not of_targets:
                weighted_sums(row, pieces[1], weights, messages[1], False, sums, (of_values, False))
            _score_gradients(row, pieces[0], scores, edges[2], scratch, notes, gradients, block_sums[block])
            for e in steps(row.size if of_features.size else 0):
                for column in steps(len(notes.slopes)):
                    of_features[start + e, column] = notes.slopes[column, e]


_EDGES = types.Tuple((TABLE, types.int64[::1], SOFTMAX))
_GRADIENTS = types.Tuple((VECTORS, VECTORS, TABLE, types.float32[:, :, :, ::1]))


@threaded(types.intp, ROWS, SCORING, _EDGES, VECTORS, HASH, VECTORS, SOFTMAX)
def forward(
    threads: int,
    rows: Rows,
    scores: Scoring,
    edges: Edges,
    values: Floats,
    dropout: Hash,
    output: Floats,
    softmax: Floats,
) -> None:
    for thread in prange(threads):
        pieces = cut_into_pieces(scores[0]), cut_into_pieces(values)
        scratch = new_scratch(rows[0], values.shape[1], len(pieces[1]))
        blocks, notes = blocks_of(thread, threads, rows), _new_notes(edges, len(scratch.near))
        _forward_blocks(blocks, scratch, notes, pieces, rows, scores, edges, values, dropout, output, softmax)


@threaded(
    types.intp, ROWS, types.boolean, SCORING, _EDGES, types.UniTuple(VECTORS, 2), SOFTMAX, HASH, _GRADIENTS
)
def backward(
    threads: int,
    rows: Rows,
    of_targets: bool,
    scores: Scoring,
    edges: Edges,
    messages: tuple[Floats, Floats],
    softmax: Floats,
    dropout: Hash,
    found: Gradients,
) -> None:
    for thread in prange(threads):
        pieces = cut_into_pieces(scores[0]), cut_into_pieces(messages[0])
        scratch = new_scratch(rows[0], softmax.shape[2], max(len(pieces[0]), len(pieces[1])))
        blocks, notes = blocks_of(thread, threads, rows), _new_notes(edges, len(scratch.near))
        _backward_blocks(
            blocks, scratch, notes, pieces, rows, of_targets, scores, edges, messages, softmax, dropout, found
        )
