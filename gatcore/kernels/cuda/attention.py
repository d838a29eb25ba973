"""The fixed-weight kernel. One program takes one head and ROWS targets, and writes only its own results.

A first pass finds each row's softmax and output. Two more draw the neighbours again for what needs γ itself:
the summaries and, where a block has part in it, the histogram. Sums run in float32 for a short stretch of
columns and in float64 from there on. Softmax scores come multiplied by log₂ e.
"""

import math
from typing import NamedTuple

import numpy as np
import triton.language as tl

from gatcore.kernels import totals as at
from gatcore.kernels.cuda.jit import inlined, kernel
from gatcore.kernels.cuda.neighbours import (
    COLUMNS,
    ROWS,
    STORED,
    TargetBlock,
    Tile,
    open_rows,
    open_sweep,
    open_tile,
    pointer,
)
from gatcore.kernels.cuda.strips import Strips, add_by_class, open_strips
from gatcore.kernels.cuda.tile_scores import Scorer, open_score, score_loops, score_tile
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH

NOTES = tl.constexpr(3)
"""What the first pass leaves the second, for each hashed row and class: edges, summed weights, their peak."""

_STRETCH = tl.constexpr(64 * COLUMNS.value)

_LOOPS = tl.constexpr(at.LOOPS)
_ENTROPY = tl.constexpr(at.ENTROPY)
_CONNECTED = tl.constexpr(at.CONNECTED)
_EDGES = tl.constexpr(at.EDGES)
_UNIFORM = tl.constexpr(at.UNIFORM)
_CALLED = tl.constexpr(at.CALLED)
_HISTOGRAM = tl.constexpr(at.HISTOGRAM)
_UNIFORM_LOW = tl.constexpr(at.UNIFORM_LOW)
_UNIFORM_HIGH = tl.constexpr(at.UNIFORM_HIGH)
_BINS = tl.constexpr(HISTOGRAM_BINS)
_BINS_PER_UNIT = tl.constexpr(1 / HISTOGRAM_WIDTH)
_NO_SCORE = tl.constexpr(-math.inf)
_NO_PEAK = tl.constexpr(float(np.finfo(np.float32).min))
"""Finite, so that a row without a score so far never subtracts one infinity from another."""


class HeadTask(NamedTuple):
    """One head on some targets of one graph, as the kernel reads it. Inputs are given by their address."""

    outputs: int
    strips: int
    """Both are offsets into the launch's results."""
    target_count: int
    targets: int
    labels: int
    channel_count: int
    """The columns of the values. In the kernel, a column is a place in a row of the graph."""
    values: int
    listed_classes: int
    """0 if no summary is wanted."""
    slots: int
    sampled: int
    """Whether each target is in the histogram's sample."""
    notes: int
    edge_sign: int
    self_loops: int
    score_u: int
    score_v: int
    score_r: int
    score_width: int
    score_node_step: int
    score_entry_step: int
    graph_sweeps: int
    graph_starts: int
    graph_entries: int
    graph_bounds: int
    graph_theta: int


_FIELDS = tl.constexpr(len(HeadTask._fields))
_FIELD = tl.constexpr(HeadTask(*range(len(HeadTask._fields))))
"""Each field's offset."""


class _Head(NamedTuple):
    scorer: Scorer
    has_loop: tl.tensor
    own_score: tl.tensor
    notes: tl.tensor
    """Points to each row's NOTES on the first class."""
    summarised: tl.tensor


class _Values(NamedTuple):
    channels: tl.tensor
    """Points to the first node's value in each of the program's channels."""
    wanted: tl.tensor
    """False for the padding after the last channel."""
    step: tl.tensor


class _Weights(NamedTuple):
    """What the first pass finds. γ is a weight over `total`, and a softmax's weights are 2^(Ψ − peak)."""

    peak: tl.tensor
    total: tl.tensor
    sizes: tl.tensor
    """|N_i|."""
    to_relative: tl.tensor
    """Turns a weight into γ·|N_i|."""


@kernel()
def attend_blocks(
    tasks: tl.tensor,
    programs: tl.tensor,
    results: tl.tensor,
    GRAPH: tl.constexpr,
    SCORE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """`programs` holds each program's task, block of targets and first channel. `results` starts as zeros."""
    program = programs + 3 * tl.program_id(0)
    task = tasks + _FIELDS * tl.load(program)
    block, first_channel = tl.load(program + 1), tl.load(program + 2)
    places = block * ROWS + tl.arange(0, ROWS)[:, None]
    live = places < tl.load(task + _FIELD.value.target_count)
    nodes = tl.load(pointer(task + _FIELD.value.targets, tl.int32) + places, live, 0)
    labels = pointer(task + _FIELD.value.labels, tl.int32)
    rows = open_rows(task + _FIELD.value.graph_sweeps, nodes, live, labels, GRAPH)
    scorer = open_score(task + _FIELD.value.score_u, rows, WIDTH)
    has_loop = live & (tl.load(task + _FIELD.value.self_loops) != 0)
    notes = pointer(task + _FIELD.value.notes, tl.float64) + places * rows.sweeps * NOTES
    side = tl.load(task + _FIELD.value.listed_classes).to(tl.int32)
    summarised = (side > 0) & (first_channel == 0)
    head = _Head(scorer, has_loop, score_loops(scorer, rows, SCORE, WIDTH), notes, summarised)
    channels = first_channel + tl.arange(0, CHANNELS)[None, :]
    step = 1 if CHANNELS == 1 else tl.load(task + _FIELD.value.channel_count)
    values = _Values(pointer(task + _FIELD.value.values, tl.float32) + channels, channels < step, step)

    output, weights = _weigh(rows, head, values, GRAPH, SCORE, WIDTH, SOFTMAX, CHANNELS)
    outputs = results + tl.load(task + _FIELD.value.outputs)
    tl.store(outputs + places * step + channels, output, live & values.wanted)

    if summarised:
        # Other threads may have written the notes.
        tl.debug_barrier()
        slots = pointer(task + _FIELD.value.slots, tl.int32)
        strips = open_strips(results + tl.load(task + _FIELD.value.strips), block, side, slots)
        sampled = tl.load(pointer(task + _FIELD.value.sampled, tl.int8) + places, live, 0) != 0
        binned = sampled & (rows.classes >= 0)
        if tl.max(binned.to(tl.int32)) > 0:
            _bin_edges(rows, head, weights, binned, strips, GRAPH, SCORE, WIDTH, SOFTMAX)
        edge_sign = tl.load(task + _FIELD.value.edge_sign).to(tl.float32)
        _summarise(rows, head, weights, edge_sign, strips, GRAPH, SCORE, WIDTH, SOFTMAX)


@inlined
def _row_sums(terms: tl.tensor) -> tl.tensor:
    return tl.sum(terms, 1, keep_dims=True).to(tl.float64)


@inlined
def _weigh(
    rows: TargetBlock,
    head: _Head,
    values: _Values,
    GRAPH: tl.constexpr,
    SCORE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple[tl.tensor, _Weights]:
    """With one channel, each place in the tile runs an online softmax of its own, so that threads meet only
    once a stretch. With several, a row shares its peak, so that its messages can be added at every tile.
    """
    peak = tl.where(head.has_loop, head.own_score, _NO_PEAK)
    total = tl.where(head.has_loop, 1.0 if SOFTMAX else head.own_score, 0.0).to(tl.float64)
    output = total * tl.load(values.channels + rows.nodes.to(tl.int64) * values.step, values.wanted, 0)
    zeros, none = tl.full((ROWS, COLUMNS), 0, tl.float32), tl.full((ROWS, 1), 0, tl.float64)
    sizes = head.has_loop.to(tl.float64)

    for number in range(rows.sweeps):
        sweep, count, mass = open_sweep(rows, number, GRAPH), none, none
        for stretch in range(sweep.begin, sweep.end, _STRETCH):
            edges, weights, peaks = zeros, zeros, zeros + peak if CHANNELS == 1 else peak
            messages = zeros if CHANNELS == 1 else tl.full((ROWS, CHANNELS), 0, tl.float32)
            for start in range(stretch, tl.minimum(stretch + _STRETCH, sweep.end), COLUMNS):
                tile = open_tile(rows, sweep, start, GRAPH)
                psi = score_tile(head.scorer, rows, tile, SCORE, WIDTH)
                edges = tl.where(tile.joined, edges + 1, edges)
                if SOFTMAX:
                    psi = tl.where(tile.joined, psi, _NO_SCORE)
                    higher = tl.maximum(peaks, psi if CHANNELS == 1 else tl.max(psi, 1, keep_dims=True))
                    fade, weight = tl.exp2(peaks - higher), tl.exp2(psi - higher)
                    peaks, weights = higher, tl.fma(weights, fade, weight)
                else:
                    fade, weight = 1.0, tl.where(tile.joined, psi, 0.0)
                    weights += weight
                messages = tl.fma(messages, fade, _send(weight, tile, values, GRAPH, CHANNELS))
            if SOFTMAX:
                top = tl.max(peaks, 1, keep_dims=True)
                earlier, lately = tl.exp2(peak - top), tl.exp2(peaks - top)
                peak, total, mass, output = top, total * earlier, mass * earlier, output * earlier
                weights, messages = weights * lately, messages * lately
            output += _row_sums(messages) if CHANNELS == 1 else messages.to(tl.float64)
            count, mass = count + _row_sums(edges), mass + _row_sums(weights)
        sizes, total = sizes + count, total + mass
        if GRAPH != STORED and head.summarised:
            notes = head.notes + NOTES * number
            tl.store(notes, count, rows.live)
            tl.store(notes + 1, mass, rows.live)
            tl.store(notes + 2, peak.to(tl.float64), rows.live)

    total = tl.where(sizes > 0, total, 1.0) if SOFTMAX else none + 1
    return output / total, _Weights(peak, total, sizes, (sizes / total).to(tl.float32))


@inlined
def _send(
    weight: tl.tensor, tile: Tile, values: _Values, GRAPH: tl.constexpr, CHANNELS: tl.constexpr
) -> tl.tensor:
    """The weighted values: of each place if there is one channel, and otherwise of each row by channel."""
    if CHANNELS == 1:
        sent = weight * tl.load(values.channels + tile.sources, tile.present, 0)
    else:
        offsets, present = tl.trans(tile.sources).to(tl.int64) * values.step, tl.trans(tile.present)
        if GRAPH == STORED:
            # With the columns first, each thread holds all the terms of its sums.
            rows = tl.load(values.channels + offsets[:, :, None], present[:, :, None] & values.wanted, 0)
            sent = tl.sum(tl.trans(weight)[:, :, None] * rows, 0)
        else:
            shared = tl.load(values.channels + offsets, present & values.wanted, 0)
            sent = tl.dot(weight, shared, input_precision="ieee")
    return sent


@inlined
def _summarise(
    rows: TargetBlock,
    head: _Head,
    weights: _Weights,
    edge_sign: tl.tensor,
    strips: Strips,
    GRAPH: tl.constexpr,
    SCORE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> None:
    """With lag = Ψ − peak, a row's entropy in bits is log₂ total − Σ γ · lag.

    Float32 squares would lose a tiny spread of γ. A hashed row takes them about each class's mean. A stored
    row mixes its classes, so each of its tiles is added to the strips in float64.
    """
    sizes, to_gamma = weights.sizes, 1 / weights.total
    own_lag = head.own_score - weights.peak
    own_weight = tl.where(head.has_loop, tl.exp2(own_lag) if SOFTMAX else head.own_score, 0.0)
    lag = tl.where(head.has_loop, own_weight * own_lag, 0.0).to(tl.float64)
    zeros, none = tl.full((ROWS, COLUMNS), 0, tl.float32), tl.full((ROWS, 1), 0, tl.float64)
    uniform, called, called_inter = none, none, none

    for number in range(rows.sweeps):
        sweep, scatter = open_sweep(rows, number, GRAPH), none
        if GRAPH != STORED:
            count, mean = _read_notes(rows, head, number, weights.peak, SOFTMAX)
            centre = mean.to(tl.float32)
        for stretch in range(sweep.begin, sweep.end, _STRETCH):
            gaps, lags, calls, inter_calls, near = zeros, zeros, zeros, zeros, zeros
            for start in range(stretch, tl.minimum(stretch + _STRETCH, sweep.end), COLUMNS):
                tile = open_tile(rows, sweep, start, GRAPH)
                psi = score_tile(head.scorer, rows, tile, SCORE, WIDTH)
                weight = tl.exp2(psi - weights.peak) if SOFTMAX else psi
                relative, is_called = weight * weights.to_relative, tile.joined & (psi * edge_sign > 0)
                if SOFTMAX:
                    lags = tl.where(tile.joined, tl.fma(weight, psi - weights.peak, lags), lags)
                in_range = (relative >= _UNIFORM_LOW) & (relative <= _UNIFORM_HIGH)
                near = tl.where(tile.joined & in_range, near + 1, near)
                if GRAPH == STORED:
                    is_called &= tile.classes >= 0
                    inter_calls += (is_called & (rows.classes != tile.classes)).to(tl.float32)
                    add_by_class(strips, rows, tile.classes, tile.joined, weight * to_gamma, 0.0, sizes)
                else:
                    gaps = tl.where(tile.joined, tl.fma(weight - centre, weight - centre, gaps), gaps)
                calls = tl.where(is_called, calls + 1, calls)
            lag, uniform, row_calls = lag + _row_sums(lags), uniform + _row_sums(near), _row_sums(calls)
            called += row_calls
            if GRAPH == STORED:
                called_inter += _row_sums(inter_calls)
            else:
                called_inter += tl.where(rows.classes == number, 0.0, row_calls)
                scatter += _row_sums(gaps)
        if GRAPH != STORED:
            add_by_class(strips, rows, number, count, mean * to_gamma, scatter * to_gamma * to_gamma, sizes)

    own_gamma = own_weight * to_gamma
    tl.store(strips.own + _LOOPS, tl.sum(head.has_loop.to(tl.float64)))
    tl.store(strips.own + _LOOPS + 1, tl.sum(own_gamma))
    tl.store(strips.own + _LOOPS + 2, tl.sum(own_gamma * own_gamma))
    if SOFTMAX:
        entropy = (tl.log2(weights.total) - lag * to_gamma) / tl.log2(tl.maximum(sizes, 2.0))
        tl.store(strips.own + _ENTROPY, tl.sum(entropy))
    tl.store(strips.own + _CONNECTED, tl.sum((sizes > 1).to(tl.float64)))
    tl.store(strips.own + _EDGES, tl.sum(sizes - head.has_loop.to(tl.float64)))
    tl.store(strips.own + _UNIFORM, tl.sum(uniform))
    tl.store(strips.own + _CALLED, tl.sum(tl.where(rows.classes >= 0, called - called_inter, 0.0)))
    tl.store(strips.own + _CALLED + 1, tl.sum(tl.where(rows.classes >= 0, called_inter, 0.0)))


@inlined
def _read_notes(
    rows: TargetBlock, head: _Head, number: tl.tensor, peak: tl.tensor, SOFTMAX: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Each row's number of edges from one class, and their mean weight under the final peak."""
    notes = head.notes + NOTES * number
    count, mass = tl.load(notes, rows.live, 0), tl.load(notes + 1, rows.live, 0)
    if SOFTMAX:
        mass *= tl.exp2(tl.load(notes + 2, rows.live, _NO_PEAK).to(tl.float32) - peak)
    return count, mass / tl.maximum(count, 1.0)


@inlined
def _bin_edges(
    rows: TargetBlock,
    head: _Head,
    weights: _Weights,
    binned: tl.tensor,
    strips: Strips,
    GRAPH: tl.constexpr,
    SCORE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> None:
    """Inside the second pass, even a skipped histogram would make threads meet at every tile."""
    histogram = tl.full((2 * _BINS,), 0, tl.int64)
    for number in range(rows.sweeps):
        sweep = open_sweep(rows, number, GRAPH)
        for start in range(sweep.begin, sweep.end, COLUMNS):
            tile = open_tile(rows, sweep, start, GRAPH)
            psi = score_tile(head.scorer, rows, tile, SCORE, WIDTH)
            relative = (tl.exp2(psi - weights.peak) if SOFTMAX else psi) * weights.to_relative
            place = tl.minimum(tl.maximum(relative * _BINS_PER_UNIT + 0.5, 0.0), _BINS - 1.0)
            bins = tl.where(rows.classes == tile.classes, 0, _BINS) + place.to(tl.int32)
            counted = tile.joined & binned & (tile.classes >= 0) if GRAPH == STORED else tile.joined & binned
            histogram += tl.histogram(
                bins.reshape(ROWS * COLUMNS), 2 * _BINS, counted.reshape(ROWS * COLUMNS)
            )
    tl.store(strips.own + _HISTOGRAM + tl.arange(0, 2 * _BINS), histogram.to(tl.float64))
