"""The training operator's kernels.

A lane is one head of one node. A program takes LANES of them and walks their rows of neighbours, EDGES
at a time, so its tensors have the axes (lane, edge, vector). A lane writes only its own results and
adds in a fixed order, so runs repeat. Each edge slot keeps its own sums until the row ends.
"""

import math
from typing import NamedTuple

import triton.language as tl

from gatcore.kernels import operands as interface
from gatcore.kernels.cuda.jit import constant, inlined, kernel, leaky_relu, leaky_relu_slope

_MIX_FIRST = tl.constexpr(interface.MIX_FIRST)
_MIX_SECOND = tl.constexpr(interface.MIX_SECOND)
_SOURCE_STEP = tl.constexpr(interface.SOURCE_STEP)
_HEAD_STEP = tl.constexpr(interface.HEAD_STEP)

_LEAST_MASS = tl.constexpr(interface.LEAST_MASS)
_NO_MASS = tl.constexpr(math.inf)
"""Stands for a smaller one, whose share is then 0."""
_NO_SCORE = tl.constexpr(-math.inf)
_LOWEST_PEAK = tl.constexpr(-3e38)
"""Finite, so that a slot without an edge never subtracts infinity from itself."""


class _Lanes(NamedTuple):
    """Each has shape (LANES, 1, 1)."""

    index: tl.tensor
    """node · heads + head, in 64 bits."""
    live: tl.tensor
    node: tl.tensor
    head: tl.tensor
    neighbours: tl.tensor
    """Points to the node's row."""
    degree: tl.tensor
    first: tl.tensor
    """The place of its row's first edge."""


@constant
def padded(size: int) -> int:
    """The length of the block that holds a vector: a power of two."""
    return 1 << (size - 1).bit_length()


@inlined
def _open_lanes(
    indptr: tl.tensor, indices: tl.tensor, nodes: tl.tensor, HEADS: tl.constexpr, LANES: tl.constexpr
) -> _Lanes:
    index = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)[:, None, None]
    node = index // HEADS
    live = node < nodes
    first = tl.load(indptr + node, live, 0)
    degree = (tl.load(indptr + node + 1, live, 0) - first).to(tl.int32)
    return _Lanes(index, live, node, index % HEADS, indices + first, degree, first)


@inlined
def _tile(lanes: _Lanes, start: tl.tensor, HEADS: tl.constexpr, EDGES: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The next neighbours, their lanes, and which of them exist."""
    slots = start + tl.arange(0, EDGES)[None, :, None]
    listed = slots < lanes.degree
    others = tl.load(lanes.neighbours + slots, listed, 0)
    return others, others.to(tl.int64) * HEADS + lanes.head, listed


@inlined
def _edge_rows(
    lanes: _Lanes, start: tl.tensor, order: tl.tensor, listed: tl.tensor, EDGES: tl.constexpr
) -> tl.tensor:
    """Where the next edges lie in the targets' rows. A source finds them through the `order`."""
    edges = lanes.first + start + tl.arange(0, EDGES)[None, :, None]
    if order is not None:
        edges = tl.load(order + edges, listed, 0)
    return edges


@inlined
def _places(lane: tl.tensor, mask: tl.tensor, SIZE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Offsets and mask of the lanes' vectors, padded to a power of two."""
    along = tl.arange(0, padded(SIZE))[None, None, :]
    return lane * SIZE + along, mask & (along < SIZE)


@inlined
def _load(vectors: tl.tensor, lane: tl.tensor, mask: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    offsets, inside = _places(lane, mask, SIZE)
    return tl.load(vectors + offsets, inside, 0)


@inlined
def _store_sum(vectors: tl.tensor, lanes: _Lanes, by_slot: tl.tensor, SIZE: tl.constexpr) -> None:
    offsets, inside = _places(lanes.index, lanes.live, SIZE)
    tl.store(vectors + offsets, tl.sum(by_slot, 1, keep_dims=True), inside)


@inlined
def _add_edge_term(
    hidden: tl.tensor,
    features: tl.tensor,
    listed: tl.tensor,
    edge_map: tl.tensor,
    head: tl.tensor,
    live: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """`features` points to each edge's row, and `edge_map` has the axes (column, head, vector)."""
    for column in range(COLUMNS):
        hidden += tl.load(features + column, listed, 0) * _load(edge_map, column * HEADS + head, live, WIDTH)
    return hidden


@inlined
def _mix(x: tl.tensor) -> tl.tensor:
    x = (x ^ (x >> 16)) * _MIX_FIRST
    x = (x ^ (x >> 13)) * _MIX_SECOND
    return x ^ (x >> 16)


@inlined
def _dropout_factor(dropout: tl.tuple, target: tl.tensor, source: tl.tensor, head: tl.tensor) -> tl.tensor:
    """The hash that `Dropout` describes."""
    seed, threshold, scale = dropout
    key = _mix((target ^ seed).to(tl.uint32)) + head.to(tl.uint32) * _HEAD_STEP
    draw = _mix(key + source.to(tl.uint32) * _SOURCE_STEP) >> 8
    return tl.where(draw.to(tl.int32) >= threshold, scale, 0.0)


@inlined
def _score(terms: tl.tensor, loops: tl.tensor, lane: tl.tensor, is_loop: tl.tensor) -> tl.tensor:
    psi = tl.sum(terms, 2, keep_dims=True)
    if loops is not None:
        psi = tl.where(is_loop, tl.load(loops + lane, is_loop, 0), psi)
    return psi


@kernel("nodes", "seed", "threshold")
def forward(
    indptr: tl.tensor,
    indices: tl.tensor,
    nodes: tl.tensor,
    u: tl.tensor,
    v: tl.tensor,
    r: tl.tensor,
    loops: tl.tensor,
    of_edges: tl.tensor,
    edge_map: tl.tensor,
    values: tl.tensor,
    seed: tl.tensor,
    threshold: tl.tensor,
    scale: tl.tensor,
    output: tl.tensor,
    normalisers: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    COLUMNS: tl.constexpr,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """`r` is None for the dot form, and `loops` unless the scores are gated.

    `of_edges` holds the edges' features if there is an `edge_map`, and otherwise their weights, or is None.

    A lane's normalisers are its peak score and 1 / Σ exp(Ψ − peak).
    """
    lanes = _open_lanes(indptr, indices, nodes, HEADS, LANES)
    queries = _load(u, lanes.index, lanes.live, WIDTH)
    if r is not None:
        gains = _load(r, lanes.head, lanes.live, WIDTH)
    peaks = tl.full((LANES, EDGES, 1), _LOWEST_PEAK, tl.float32)
    weights = tl.full((LANES, EDGES, 1), 0, tl.float32)
    messages = tl.full((LANES, EDGES, padded(CHANNELS)), 0, tl.float32)

    for start in range(0, tl.max(lanes.degree), EDGES):
        sources, source_lanes, listed = _tile(lanes, start, HEADS, EDGES)
        keys = _load(v, source_lanes, listed, WIDTH)
        sent = _load(values, source_lanes, listed, CHANNELS)
        hidden = queries + keys
        if of_edges is not None:
            own = of_edges + _edge_rows(lanes, start, None, listed, EDGES) * COLUMNS
        if edge_map is not None:
            hidden = _add_edge_term(
                hidden, own, listed, edge_map, lanes.head, lanes.live, HEADS, WIDTH, COLUMNS
            )
        terms = queries * keys if r is None else gains * leaky_relu(hidden, SLOPE)
        psi = tl.where(
            listed, _score(terms, loops, source_lanes, listed & (sources == lanes.node)), _NO_SCORE
        )
        higher = tl.maximum(peaks, psi)
        fade, weight = tl.exp(peaks - higher), tl.exp(psi - higher)
        if of_edges is not None and edge_map is None:
            weight *= tl.load(own, listed, 0)
        peaks, weights = higher, weights * fade + weight
        if DROPOUT:
            weight *= _dropout_factor((seed, threshold, scale), lanes.node, sources, lanes.head)
        messages = messages * fade + weight * sent

    peak = tl.max(peaks, 1, keep_dims=True)
    fades = tl.exp(peaks - peak)
    total = tl.sum(weights * fades, 1, keep_dims=True)
    share = 1 / tl.where(tl.abs(total) < _LEAST_MASS, _NO_MASS, total)
    _store_sum(output, lanes, messages * (fades * share), CHANNELS)
    tl.store(normalisers + 2 * lanes.index, peak, lanes.live)
    tl.store(normalisers + 2 * lanes.index + 1, share, lanes.live)


@kernel("nodes", "seed", "threshold")
def backward(
    indptr: tl.tensor,
    indices: tl.tensor,
    nodes: tl.tensor,
    own_vectors: tl.tensor,
    other_vectors: tl.tensor,
    r: tl.tensor,
    loops: tl.tensor,
    of_edges: tl.tensor,
    edge_map: tl.tensor,
    order: tl.tensor,
    own_messages: tl.tensor,
    other_messages: tl.tensor,
    seed: tl.tensor,
    threshold: tl.tensor,
    scale: tl.tensor,
    output: tl.tensor,
    normalisers: tl.tensor,
    baselines: tl.tensor,
    vector_gradient: tl.tensor,
    second_gradient: tl.tensor,
    loop_gradient: tl.tensor,
    edge_slopes: tl.tensor,
    OF_TARGETS: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    COLUMNS: tl.constexpr,
    SLOPE: tl.constexpr,
    DROPOUT: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """With g the output's gradient, Ψ_ij's is γ_ij (dropout_ij ⟨g_i, values_j⟩ − ⟨g_i, output_i⟩).

    That and both score forms are symmetric enough for one kernel to serve either end of the edges:

        lanes     vector   message   second gradient      baselines ⟨g_i, output_i⟩
        targets   u        g         their share of r's   are written
        sources   v        values    the values'          are read

    `edge_slopes`, by edge and head, gets the gradient of each weight if there are any, and otherwise of Ψ.
    """
    lanes = _open_lanes(indptr, indices, nodes, HEADS, LANES)
    vector = _load(own_vectors, lanes.index, lanes.live, WIDTH)
    message = _load(own_messages, lanes.index, lanes.live, CHANNELS)
    if r is not None:
        gains = _load(r, lanes.head, lanes.live, WIDTH)
    if OF_TARGETS:
        baseline = tl.sum(message * _load(output, lanes.index, lanes.live, CHANNELS), 2, keep_dims=True)
        tl.store(baselines + lanes.index, baseline, lanes.live)
        peak, share = _normalisers(normalisers, lanes.index, lanes.live)
    SECOND: tl.constexpr = WIDTH if OF_TARGETS else CHANNELS
    vector_sums = tl.full((LANES, EDGES, padded(WIDTH)), 0, tl.float32)
    second_sums = tl.full((LANES, EDGES, padded(SECOND)), 0, tl.float32)
    loop_sums = tl.full((LANES, EDGES, 1), 0, tl.float32)

    for start in range(0, tl.max(lanes.degree), EDGES):
        others, other_lanes, listed = _tile(lanes, start, HEADS, EDGES)
        other_vector = _load(other_vectors, other_lanes, listed, WIDTH)
        other_message = _load(other_messages, other_lanes, listed, CHANNELS)
        if not OF_TARGETS:
            baseline = tl.load(baselines + other_lanes, listed, 0)
            peak, share = _normalisers(normalisers, other_lanes, listed)
        hidden = vector + other_vector
        if of_edges is not None:
            edges = _edge_rows(lanes, start, order, listed, EDGES)
            own = of_edges + edges * COLUMNS
        if edge_map is not None:
            hidden = _add_edge_term(
                hidden, own, listed, edge_map, lanes.head, lanes.live, HEADS, WIDTH, COLUMNS
            )
        terms = vector * other_vector if r is None else gains * leaky_relu(hidden, SLOPE)
        is_loop = listed & (others == lanes.node)
        # Forward may have added the terms in another order, and a huge score's rounding must not overflow.
        lag = tl.minimum(_score(terms, loops, other_lanes, is_loop) - peak, 0.0)
        gamma = tl.where(listed, tl.exp(lag) * share, 0.0)
        kept = gamma
        if DROPOUT:
            target, source = (lanes.node, others) if OF_TARGETS else (others, lanes.node)
            kept *= _dropout_factor((seed, threshold, scale), target, source, lanes.head)
        psi_gradient = kept * tl.sum(message * other_message, 2, keep_dims=True) - gamma * baseline
        if edge_slopes is not None:
            tl.store(edge_slopes + edges * HEADS + lanes.head, psi_gradient, listed)
        if of_edges is not None and edge_map is None:
            prior = tl.load(own, listed, 0)
            psi_gradient, kept = psi_gradient * prior, kept * prior
        if loops is not None:
            loop_sums += tl.where(is_loop, psi_gradient, 0.0)
            psi_gradient = tl.where(is_loop, 0.0, psi_gradient)

        if r is None:
            vector_sums += psi_gradient * other_vector
        else:
            vector_sums += psi_gradient * gains * leaky_relu_slope(hidden, SLOPE)
        if not OF_TARGETS:
            second_sums += kept * other_message
        elif r is not None:
            second_sums += psi_gradient * leaky_relu(hidden, SLOPE)

    _store_sum(vector_gradient, lanes, vector_sums, WIDTH)
    if second_gradient is not None:
        _store_sum(second_gradient, lanes, second_sums, SECOND)
    if loop_gradient is not None:
        _store_sum(loop_gradient, lanes, loop_sums, 1)


@kernel("edges", "stretch")
def edge_gradients(
    sources: tl.tensor,
    targets: tl.tensor,
    edges: tl.tensor,
    stretch: tl.tensor,
    u: tl.tensor,
    v: tl.tensor,
    r: tl.tensor,
    features: tl.tensor,
    edge_map: tl.tensor,
    edge_slopes: tl.tensor,
    map_shares: tl.tensor,
    feature_gradient: tl.tensor,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    SLOPE: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """From Ψ's gradient, that of the features, and each `stretch` of edges' share of the map's.

    Here a lane is one column of the features, and a vector holds all the heads. A share for each node, as
    r has, would be as large as a vector for each edge once there are as many columns as neighbours.
    """
    SIZE: tl.constexpr = HEADS * WIDTH
    GROUPS: tl.constexpr = (COLUMNS + LANES - 1) // LANES
    part = tl.program_id(0).to(tl.int64) // GROUPS
    column = tl.program_id(0) % GROUPS * LANES + tl.arange(0, LANES)[:, None, None]
    along = tl.arange(0, padded(SIZE))[None, None, :]
    live, inside = column < COLUMNS, along < SIZE
    gains, own_map = tl.load(r + along, inside, 0), _load(edge_map, column, live, SIZE)
    sums = tl.full((LANES, EDGES, padded(SIZE)), 0, tl.float32)
    length = tl.minimum(edges - part * stretch, stretch).to(tl.int32)

    for start in range(0, length, EDGES):
        slots = start + tl.arange(0, EDGES)[None, :, None]
        edge = part * stretch + slots
        listed = slots < length
        target, source = tl.load(targets + edge, listed, 0), tl.load(sources + edge, listed, 0)
        hidden = _load(u, target, listed, SIZE) + _load(v, source.to(tl.int64), listed, SIZE)
        own = features + edge * COLUMNS
        hidden = _add_edge_term(hidden, own, listed, edge_map, 0, inside, 1, SIZE, COLUMNS)
        slopes = tl.load(edge_slopes + edge * HEADS + along // WIDTH, listed & inside, 0)
        slopes *= gains * leaky_relu_slope(hidden, SLOPE)
        sums += slopes * tl.load(own + column, listed & live, 0)
        if feature_gradient is not None:
            of_features = tl.sum(slopes * own_map, 2, keep_dims=True)
            tl.store(feature_gradient + edge * COLUMNS + column, of_features, listed & live)

    offsets, chosen = _places(part * COLUMNS + column, live, SIZE)
    tl.store(map_shares + offsets, tl.sum(sums, 1, keep_dims=True), chosen)


@inlined
def _normalisers(normalisers: tl.tensor, lane: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return tl.load(normalisers + 2 * lane, mask, 0), tl.load(normalisers + 2 * lane + 1, mask, 0)
