"""The steps that the attention operator's numba kernels take on one node's row of neighbours.

Every score form is symmetric in u and v, so the same loops serve a target, whose row lists sources, and a
source, whose row lists targets. A row writes only its own node, so no result depends on how rows are shared
among threads.

Work on channels puts a head's channels in the lanes, and reads four neighbours from end to end at a time.
The softmax puts a head's edges in the lanes. Importing this module compiles nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from gatcore.arrays import Floats, Integers
from gatcore.kernels import neighbourhoods
from gatcore.kernels.cpu.threaded import (
    BLOCK_ROWS,
    Hash,
    allocating,
    dropout_factors,
    inlined,
    steps,
)
from gatcore.kernels.operands import LEAST_MASS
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

EDGES_AHEAD = 16
_NODES_AHEAD = np.uint64(2)
_LEAST_MASS = np.float32(LEAST_MASS)

PEAK, SHARE, MEAN_SLOPE = range(3)
"""What is known of each target's softmax: its largest score, 1 / Σ exp(Ψ − peak), and ⟨g_i, out_i⟩."""

Rows = tuple[Integers, Integers]
Scoring = tuple[Floats, Floats, Floats, Floats, float]
"""The vectors of the row's own side and of the other, r, the loops' scores, and the slope below zero."""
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
def cut_into_pieces(vectors: Floats) -> Integers:
    """Cuts each head into whole vectors. A piece is its head, its place in a node's row, and its lanes."""
    _, heads, width = vectors.shape
    per_head = -(-width // LANES)
    pieces = np.empty((heads * per_head, 3), np.uint32)
    for piece in range(len(pieces)):
        head, at = piece // per_head, piece % per_head * LANES
        pieces[piece, 0], pieces[piece, 1], pieces[piece, 2] = head, head * width + at, width - at
    return pieces


@inlined
def four_rows(nodes: Integers, e: int, vectors: Floats) -> Any:
    four = nodes[e:]
    return vectors[four[0]], vectors[four[1]], vectors[four[2]], vectors[four[3]]


@inlined
def load_four(four: Any, at: int, inside: Any) -> Any:
    a, b, c, d = four
    place = 0, at
    return (
        load_where(a, place, inside),
        load_where(b, place, inside),
        load_where(c, place, inside),
        load_where(d, place, inside),
    )


@inlined
def fetch_four(four: Any, at: int) -> None:
    """Neighbours lie all over a large array, so the processor cannot guess which to load next."""
    a, b, c, d = four
    prefetch(a, (0, at))
    prefetch(b, (0, at))
    prefetch(c, (0, at))
    prefetch(d, (0, at))


@inlined
def fetch_later_node(vectors: Floats, node: int) -> None:
    """Nor does it guess well across the gaps between the rows of a slice."""
    for at in steps(vectors.shape[1] * vectors.shape[2], LANES):
        prefetch(vectors, (node + _NODES_AHEAD, 0, at))


@inlined
def leaky(x: Any, leak: float) -> Any:
    return maximum(x, x * leak)


@inlined
def clear(notes: Floats, size: int) -> None:
    for e in steps(size, LANES):
        for head in steps(len(notes)):
            store_padded(notes, (head, e), splat(0))


@inlined
def channel_sums(row: Row, pieces: Integers, scores: Scoring, is_additive: bool, out: Floats) -> None:
    own, others, r, _, leak = scores
    clear(out, row.size)
    for e in steps(row.size, 4):
        four, coming = four_rows(row.near, e, others), four_rows(row.coming[EDGES_AHEAD:], e, others)
        for piece in steps(len(pieces)):
            at, inside = pieces[piece, 1], first(pieces[piece, 2])
            fetch_four(coming, at)
            mine, (a, b, c, d) = load_where(own, (row.node, 0, at), inside), load_four(four, at, inside)
            if is_additive:
                a, b = leaky(mine + a, leak), leaky(mine + b, leak)
                c, d = leaky(mine + c, leak), leaky(mine + d, leak)
                mine = load_where(r, (0, at), inside)
            add_totals(out, (pieces[piece, 0], e), (mine * a, mine * b, mine * c, mine * d))


@inlined
def weighted_sums(
    row: Row, pieces: Integers, weights: Floats, others: Floats, fetches: bool, sums: Floats, out: Result
) -> None:
    clear(sums[: len(pieces)], 1)
    for e in steps(row.size, 4):
        four, coming = four_rows(row.near, e, others), four_rows(row.coming[EDGES_AHEAD:], e, others)
        for piece in steps(len(pieces)):
            at, gamma = pieces[piece, 1], weights[pieces[piece, 0], e:]
            if fetches:
                fetch_four(coming, at)
            a, b, c, d = load_four(four, at, first(pieces[piece, 2]))
            front = multiply_add(a, gamma[0], multiply_add(b, gamma[1], load_padded(sums, (piece, 0))))
            store_padded(sums, (piece, 0), multiply_add(c, gamma[2], multiply_add(d, gamma[3], front)))
    for piece in steps(len(pieces)):
        store_piece(out, row.node, pieces[piece, 1], load_padded(sums, (piece, 0)))


@inlined
def store_piece(result: Result, node: int, at: int, vector: Any) -> None:
    """Lanes past the head's end are 0. They spill into the next heads, whose pieces are stored afterwards."""
    out, adds = result
    room = out.shape[1] * out.shape[2] - at
    store_first(out, (node, 0, at), vector + load_where(out, (node, 0, at), first(room * adds)), room)


@inlined
def _dropout(row: Row, dropout: Hash, of_targets: bool, head: int, e: int) -> Any:
    if not dropout[1]:
        return splat(dropout[2])
    own, others = splat_word(row.node), load_padded(row.near, (e,))
    targets, sources = (own, others) if of_targets else (others, own)
    return dropout_factors(dropout, targets, sources, head)


@inlined
def weighed(vector: Any, priors: Floats | None, e: int) -> Any:
    """Times the edges' own weights. Given None, the compiler leaves this step out."""
    if priors is None:
        return vector
    return vector * load_padded(priors, (e,))


@inlined
def normalise(row: Row, dropout: Hash, weights: Floats, priors: Floats | None, softmax: Floats) -> None:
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
            powers = weighed(powers, priors, e)
            masses += powers
            store_padded(weights, (head, e), powers)
        mass = total(masses)
        softmax[node, SHARE, head] = np.float32(0) if abs(mass) < _LEAST_MASS else np.float32(1) / mass
    for e in steps(size, LANES):
        for head in steps(len(weights)):
            gamma = load_padded(weights, (head, e)) * softmax[node, SHARE, head]
            store_padded(weights, (head, e), gamma * _dropout(row, dropout, True, head, e))


@inlined
def target_slopes(row: Row, dropout: Hash, scratch: Scratch, priors: Floats | None, softmax: Floats) -> None:
    """∂L/∂Ψ_ij = γ_ij (m_ij ⟨g_i, x_j⟩ − ⟨g_i, out_i⟩), where g = ∂L/∂out and m is dropout's factor.

    With `priors`, it leaves ∂L/∂prior, which is that without the prior's factor in γ.
    """
    node, size, weights, slopes = row.node, row.size, scratch.weights, scratch.slopes
    for head in steps(len(weights)):
        peak, share, means = softmax[node, PEAK, head], softmax[node, SHARE, head], splat(0)
        for e in steps(size, LANES):
            gamma = where(first(size - e), exp(load_padded(weights, (head, e)) - peak) * share, 0)
            slope = load_padded(slopes, (head, e)) * _dropout(row, dropout, True, head, e)
            means = multiply_add(weighed(gamma, priors, e), slope, means)
            store_padded(weights, (head, e), gamma)
            store_padded(slopes, (head, e), slope)
        softmax[node, MEAN_SLOPE, head] = total(means)
    for e in steps(size, LANES):
        for head in steps(len(weights)):
            centred = load_padded(slopes, (head, e)) - softmax[node, MEAN_SLOPE, head]
            store_padded(slopes, (head, e), load_padded(weights, (head, e)) * centred)


@inlined
def source_slopes(row: Row, dropout: Hash, scratch: Scratch, softmax: Floats) -> None:
    """The same for a source, from what the targets' pass has found. It leaves γ after dropout.

    Both results lack the factor of any prior.
    """
    _, weights, slopes, known, _ = scratch
    for e in steps(row.size):
        prefetch(softmax, (row.coming[EDGES_AHEAD:][e], 0, 0))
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
def open_row(rows: Rows, node: int, near: Integers) -> Row:
    indptr, indices = rows
    start, size = indptr[node], indptr[np.int64(node) + 1] - indptr[node]
    for e in steps(size):
        near[e] = indices[np.uint64(start) + e]
    if size:
        near[size] = near[size + 1] = near[size + 2] = near[size - 1]
    return Row(node, size, near, indices[start:] if start + size + EDGES_AHEAD + 4 <= len(indices) else near)


@allocating
def new_scratch(indptr: Integers, heads: int, pieces: int) -> Scratch:
    longest = 0
    for node in range(len(indptr) - 1):
        longest = max(longest, indptr[node + 1] - indptr[node])
    # An odd number of vectors, so that the heads do not compete for the same places in the cache.
    room = ((longest + EDGES_AHEAD) // LANES + 2 | 1) * LANES
    weights, slopes = np.zeros((heads, room), np.float32), np.zeros((heads, room), np.float32)
    known, sums = np.empty((heads, 3, room), np.float32), np.zeros((pieces, LANES), np.float32)
    return Scratch(np.zeros(room, np.uint32), weights, slopes, known, sums)


@inlined
def blocks_of(thread: int, threads: int, rows: Rows) -> range:
    """The threads take blocks in turn, because a real graph's hubs tend to lie together."""
    return range(np.int64(thread), -(-(len(rows[0]) - 1) // BLOCK_ROWS), threads)


VECTORS, TABLE, SOFTMAX = types.float32[:, :, :], types.float32[:, ::1], types.float32[:, :, ::1]
ROWS = types.Tuple((types.int64[::1], types.uint32[::1]))
SCORING = types.Tuple((VECTORS, VECTORS, TABLE, TABLE, types.float64))


def as_arrays(rows: neighbourhoods.Rows) -> Rows:
    # Unsigned, so that numba does not test each index for being negative.
    return rows.indptr.numpy(), rows.indices.numpy().view(np.uint32)
