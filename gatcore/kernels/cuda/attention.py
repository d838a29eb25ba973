"""The fixed-weight kernel. One program takes one head and ROWS targets, and writes only its own results.

A first pass finds each row's softmax and output. A second draws the neighbours again for the summaries
that need γ itself, and a third for the histogram, where a block has part in it. Sums run in float32 for
a short stretch of columns and in float64 from there on. Softmax scores come multiplied by log₂ e, since
the GPU's exponential has base 2.
"""

import math
from typing import NamedTuple

import triton.language as tl

from gatcore.kernels import totals as at
from gatcore.kernels.cuda.jit import inlined, kernel, leaky_relu
from gatcore.kernels.cuda.neighbours import COLUMNS, ROWS, TargetBlock, open_rows, open_sweep, pointer, tile
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH

UNLABELLED = tl.constexpr(2)
"""The class of a node without a label."""

_STRETCH = tl.constexpr(64 * COLUMNS.value)

# A row keeps its sums in cells, ordered as in `totals`: the loop, the four pairs of classes, the rest.
_CELLS = tl.constexpr(8)
_OTHER_CELL = tl.constexpr(5)

_LOOPS = tl.constexpr(at.LOOPS)
_RELATIVE = tl.constexpr(at.RELATIVE)
_ENTROPY = tl.constexpr(at.ENTROPY)
_CONNECTED = tl.constexpr(at.CONNECTED)
_EDGES = tl.constexpr(at.EDGES)
_UNIFORM = tl.constexpr(at.UNIFORM)
_CALLED = tl.constexpr(at.CALLED)
_HISTOGRAM = tl.constexpr(at.HISTOGRAM)
_TOTALS = tl.constexpr(at.TOTALS)
_UNIFORM_LOW = tl.constexpr(at.UNIFORM_LOW)
_UNIFORM_HIGH = tl.constexpr(at.UNIFORM_HIGH)
_BINS = tl.constexpr(HISTOGRAM_BINS)
_BINS_PER_UNIT = tl.constexpr(1 / HISTOGRAM_WIDTH)
_NO_SCORE = tl.constexpr(-math.inf)


class HeadTask(NamedTuple):
    """One head on some targets of one graph, as the kernel reads it. Arrays are given by their address."""

    target_count: int
    targets: int
    sampled: int
    """Whether each target is in the histogram's sample."""
    labels: int
    classes: int
    z: int
    u: int
    v: int
    r: int
    edge_sign: int
    graph_starts: int
    graph_entries: int
    intra_cutoff: int
    inter_cutoff: int


_FIELDS = tl.constexpr(len(HeadTask._fields))
_FIELD = tl.constexpr(HeadTask(*range(len(HeadTask._fields))))
"""Each field's offset."""


class _Head(NamedTuple):
    u: tl.tensor
    """Points to each target's vector."""
    v: tl.tensor
    r: tl.tensor
    z: tl.tensor
    edge_sign: tl.tensor


class _Weights(NamedTuple):
    """What the first pass finds. γ is a weight over `total`, and a softmax's weights are 2^(Ψ − peak)."""

    own_score: tl.tensor
    peak: tl.tensor
    total: tl.tensor
    to_relative: tl.tensor
    """Turns a weight into γ·|N_i|."""
    counts: tl.tensor
    masses: tl.tensor
    """The summed weights. Like `counts`, it has a column for each cell."""


@kernel("summarise")
def attend_blocks(
    tasks: tl.tensor,
    blocks: tl.tensor,
    summarise: tl.tensor,
    outputs: tl.tensor,
    totals: tl.tensor,
    STORED: tl.constexpr,
    ADDITIVE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> None:
    """`blocks` holds each block's task and first target. A block fills one row of `outputs` and `totals`."""
    block = tl.program_id(0)
    task = tasks + _FIELDS * tl.load(blocks + 2 * block)
    lanes = tl.arange(0, ROWS)[:, None]
    places = tl.load(blocks + 2 * block + 1) + lanes
    live = places < tl.load(task + _FIELD.value.target_count)
    nodes = tl.load(pointer(task + _FIELD.value.targets, tl.int32) + places, live, 0)
    labels = pointer(task + _FIELD.value.labels, tl.int32)
    rows = open_rows(task + _FIELD.value.graph_starts, nodes, live, labels)
    classes = tl.load(task + _FIELD.value.classes).to(tl.int32)
    head = _Head(
        pointer(task + _FIELD.value.u, tl.float32) + nodes.to(tl.int64) * WIDTH,
        pointer(task + _FIELD.value.v, tl.float32),
        pointer(task + _FIELD.value.r, tl.float32),
        pointer(task + _FIELD.value.z, tl.float32),
        tl.load(task + _FIELD.value.edge_sign).to(tl.float32),
    )

    output, weights = _weigh(rows, classes, head, STORED, ADDITIVE, WIDTH, SOFTMAX)
    tl.store(outputs + block * ROWS + lanes, output)
    if summarise:
        sums = totals + block * _TOTALS
        sampled = tl.load(pointer(task + _FIELD.value.sampled, tl.int8) + places, live, 0)
        binned = (sampled != 0) & (rows.classes < UNLABELLED)
        if tl.max(binned.to(tl.int32)) > 0:
            _bin_edges(rows, classes, head, weights, binned, sums, STORED, ADDITIVE, WIDTH, SOFTMAX)
        _summarise(rows, classes, head, weights, sums, STORED, ADDITIVE, WIDTH, SOFTMAX)


@inlined
def _scores(
    head: _Head, sources: tl.tensor, present: tl.tensor, ADDITIVE: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    psi = tl.full((ROWS, sources.shape[1]), 0, tl.float32)
    vectors = head.v + sources.to(tl.int64) * WIDTH
    # Short vectors are unrolled, and u then stays in registers; long ones would not fit.
    for k in tl.range(WIDTH, loop_unroll_factor=min(WIDTH, 4)):
        u, v = tl.load(head.u + k), tl.load(vectors + k, present, 0)
        psi = tl.fma(leaky_relu(u + v), tl.load(head.r + k), psi) if ADDITIVE else tl.fma(u, v, psi)
    return psi


@inlined
def _cell_of(rows: TargetBlock, source_class: tl.tensor) -> tl.tensor:
    """For each row, a mask of the cell that its edges from this class belong to."""
    labelled = (rows.classes < UNLABELLED) & (source_class < UNLABELLED)
    cells = tl.where(labelled, 1 + 2 * rows.classes + source_class, _OTHER_CELL)
    return cells == tl.arange(0, _CELLS)[None, :]


@inlined
def _row_sums(terms: tl.tensor) -> tl.tensor:
    return tl.sum(terms, 1, keep_dims=True).to(tl.float64)


@inlined
def _weigh(
    rows: TargetBlock,
    classes: tl.tensor,
    head: _Head,
    STORED: tl.constexpr,
    ADDITIVE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> tuple[tl.tensor, _Weights]:
    """Each place in the tile runs an online softmax of its own, so that threads meet only once a stretch."""
    own_score = _scores(head, rows.nodes, rows.live, ADDITIVE, WIDTH)
    own_weight = tl.full((ROWS, 1), 1, tl.float64) if SOFTMAX else own_score.to(tl.float64)
    loop_cell = tl.arange(0, _CELLS)[None, :] == 0
    counts, masses = (loop_cell & rows.live).to(tl.float64), tl.where(loop_cell, own_weight, 0.0)
    peak, output = own_score, own_weight * tl.load(head.z + rows.nodes)
    zeros = tl.full((ROWS, COLUMNS), 0, tl.float32)

    for source_class in range(classes):
        sweep = open_sweep(rows, source_class, STORED)
        for stretch in range(sweep.begin, sweep.end, _STRETCH):
            peaks, edges, weights, messages = zeros + peak, zeros, zeros, zeros
            for start in range(stretch, tl.minimum(stretch + _STRETCH, sweep.end), COLUMNS):
                sources, present, joined = tile(rows, sweep, start, STORED)
                psi = _scores(head, sources, present, ADDITIVE, WIDTH)
                values = tl.load(head.z + sources, present, 0)
                edges = tl.where(joined, edges + 1, edges)
                if SOFTMAX:
                    psi = tl.where(joined, psi, _NO_SCORE)
                    higher = tl.maximum(peaks, psi)
                    fade, weight = tl.exp2(peaks - higher), tl.exp2(psi - higher)
                    weights, messages = tl.fma(weights, fade, weight), tl.fma(messages, fade, weight * values)
                    peaks = higher
                else:
                    weight = tl.where(joined, psi, 0.0)
                    weights, messages = weights + weight, tl.fma(weight, values, messages)
            if SOFTMAX:
                top = tl.max(peaks, 1, keep_dims=True)
                earlier, lately = tl.exp2(peak - top), tl.exp2(peaks - top)
                masses, output, peak = masses * earlier, output * earlier, top
                weights, messages = weights * lately, messages * lately
            cell = _cell_of(rows, source_class)
            counts += tl.where(cell, _row_sums(edges), 0.0)
            masses += tl.where(cell, _row_sums(weights), 0.0)
            output += _row_sums(messages)

    total = _row_sums(masses) if SOFTMAX else tl.full((ROWS, 1), 1, tl.float64)
    to_relative = (_row_sums(counts) / total).to(tl.float32)
    return output / total, _Weights(own_score, peak, total, to_relative, counts, masses)


@inlined
def _summarise(
    rows: TargetBlock,
    classes: tl.tensor,
    head: _Head,
    weights: _Weights,
    sums: tl.tensor,
    STORED: tl.constexpr,
    ADDITIVE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> None:
    """Squares are taken about each cell's mean: float32 would lose a tiny spread of γ otherwise.

    With lag = Ψ − peak, a row's entropy in bits is log₂ total − Σ γ · lag.
    """
    sizes = _row_sums(weights.counts)
    means = weights.masses / tl.maximum(weights.counts, 1.0)
    own_lag = weights.own_score - weights.peak
    lag = (tl.exp2(own_lag) * own_lag).to(tl.float64)
    squares = tl.full((ROWS, _CELLS), 0, tl.float64)
    called, uniform = squares, tl.full((ROWS, 1), 0, tl.float64)
    zeros = tl.full((ROWS, COLUMNS), 0, tl.float32)

    for source_class in range(classes):
        sweep = open_sweep(rows, source_class, STORED)
        cell = _cell_of(rows, source_class)
        mean = _row_sums(tl.where(cell, means, 0.0)).to(tl.float32)
        for stretch in range(sweep.begin, sweep.end, _STRETCH):
            gaps, lags, calls, near = zeros, zeros, zeros, zeros
            for start in range(stretch, tl.minimum(stretch + _STRETCH, sweep.end), COLUMNS):
                sources, present, joined = tile(rows, sweep, start, STORED)
                psi = _scores(head, sources, present, ADDITIVE, WIDTH)
                weight = tl.exp2(psi - weights.peak) if SOFTMAX else psi
                relative = weight * weights.to_relative
                gaps = tl.where(joined, tl.fma(weight - mean, weight - mean, gaps), gaps)
                if SOFTMAX:
                    lags = tl.where(joined, tl.fma(weight, psi - weights.peak, lags), lags)
                calls = tl.where(joined & (psi * head.edge_sign > 0), calls + 1, calls)
                in_range = (relative >= _UNIFORM_LOW) & (relative <= _UNIFORM_HIGH)
                near = tl.where(joined & in_range, near + 1, near)
            squares += tl.where(cell, _row_sums(gaps), 0.0)
            called += tl.where(cell, _row_sums(calls), 0.0)
            lag += _row_sums(lags)
            uniform += _row_sums(near)

    cells = tl.arange(0, _CELLS)
    gamma_sums = weights.counts * means / weights.total
    gamma_squares = (gamma_sums * means + squares / weights.total) / weights.total
    tl.store(sums + _LOOPS + 3 * cells, tl.sum(weights.counts, 0), cells < _OTHER_CELL)
    tl.store(sums + _LOOPS + 3 * cells + 1, tl.sum(gamma_sums, 0), cells < _OTHER_CELL)
    tl.store(sums + _LOOPS + 3 * cells + 2, tl.sum(gamma_squares, 0), cells < _OTHER_CELL)
    tl.store(sums + _RELATIVE - 1 + cells, tl.sum(gamma_sums * sizes, 0), (cells > 0) & (cells < _OTHER_CELL))
    if SOFTMAX:
        entropy = (tl.log2(weights.total) - lag / weights.total) / tl.log2(tl.maximum(sizes, 2.0))
        tl.store(sums + _ENTROPY, tl.sum(entropy))
    tl.store(sums + _CONNECTED, tl.sum((sizes > 1).to(tl.float64)))
    tl.store(sums + _EDGES, tl.sum(tl.maximum(sizes - 1, 0.0)))
    tl.store(sums + _UNIFORM, tl.sum(uniform))
    called_by_cell = tl.sum(called, 0)
    tl.store(sums + _CALLED, tl.sum(tl.where((cells == 1) | (cells == 4), called_by_cell, 0.0)))
    tl.store(sums + _CALLED + 1, tl.sum(tl.where((cells == 2) | (cells == 3), called_by_cell, 0.0)))


@inlined
def _bin_edges(
    rows: TargetBlock,
    classes: tl.tensor,
    head: _Head,
    weights: _Weights,
    binned: tl.tensor,
    sums: tl.tensor,
    STORED: tl.constexpr,
    ADDITIVE: tl.constexpr,
    WIDTH: tl.constexpr,
    SOFTMAX: tl.constexpr,
) -> None:
    histogram = tl.full((2 * _BINS,), 0, tl.int64)
    for source_class in range(tl.minimum(classes, UNLABELLED)):
        sweep = open_sweep(rows, source_class, STORED)
        first_bin = tl.where(rows.classes == source_class, 0, _BINS)
        for start in range(sweep.begin, sweep.end, COLUMNS):
            sources, present, joined = tile(rows, sweep, start, STORED)
            psi = _scores(head, sources, present, ADDITIVE, WIDTH)
            relative = (tl.exp2(psi - weights.peak) if SOFTMAX else psi) * weights.to_relative
            place = tl.minimum(tl.maximum(relative * _BINS_PER_UNIT + 0.5, 0.0), _BINS - 1.0)
            bins = (first_bin + place.to(tl.int32)).reshape(ROWS * COLUMNS)
            histogram += tl.histogram(bins, 2 * _BINS, (joined & binned).reshape(ROWS * COLUMNS))
    tl.store(sums + _HISTOGRAM + tl.arange(0, 2 * _BINS), histogram.to(tl.float64))
