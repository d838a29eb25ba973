"""Attention on a stored graph for 16 targets at a time, which suits rows too short to fill vectors alone.

Step k of a group takes each target's k-th source in that group. A lane without one gets no weight.
"""

import math

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.kernels import totals as at
from gatcore.kernels.cpu.gather import SELF, UNLABELLED, StoredSources, aligned_zeros
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.row_kernel import histogram_bin
from gatcore.kernels.cpu.target_lanes import (
    Lanes,
    Targets,
    choose,
    degree_of,
    fetch,
    fetch_term,
    finish,
    note_sums,
    score_of,
)
from gatcore.kernels.cpu.terms import HeadTable
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH
from gatcore.simd.lanes import (
    LANES,
    exp,
    first,
    largest,
    load_padded,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    smallest,
    splat,
    store_padded,
    total,
    where,
)

LONGEST_ROW = 128
_PREFETCH_EDGES = 48
_INTER = 2 * LONGEST_ROW * LANES
"""An inter-class edge is worth so much and an intra-class one 1, so that one sum counts both exactly."""
_NO_SCORE = -1e38
_LEAST, _MOST, _WORTH = range(3)


def empty_steps(sources: StoredSources) -> tuple[Floats, Floats, Floats, Integers]:
    """Each column's numbers and then the weights, by group, step and lane; notes on each group; its steps."""
    shape = len(sources.columns) + 1, SELF + 1, LONGEST_ROW, LANES
    numbers = aligned_zeros(1, math.prod(shape)).reshape(shape)
    return numbers[:-1], numbers[-1], np.zeros((SELF + 1, 3, LANES), np.float32), np.ones(SELF + 1, np.uint64)


@kernel
def attend_short_rows(
    sources: StoredSources,
    heads: HeadTable,
    chosen: Integers,
    rows: Integers,
    order: Integers,
    targets: Targets,
    room: tuple[Floats, Floats, Floats, Integers],
    outputs: Floats,
    totals: Floats,
) -> None:
    """Write `outputs[head, k]` for the chosen softmax heads and the targets `rows[k]` with k in `order`.

    Add their summaries to `totals[head]`, unless that is empty.
    """
    columns, weights, notes, steps = room
    for start in range(0, len(order), LANES):
        present = choose(targets, rows, order[start:], sources.labels)
        _gather(sources, targets, present, columns, notes, steps)
        for head in chosen:
            peak = _score(heads, head, targets, columns, steps, weights, notes)
            if totals.size and heads.edge_signs[head]:
                _add_calls(totals[head], heads, head, targets, weights, notes, steps)
            is_constant = heads.term_starts[head] == heads.term_starts[head + 1]
            for group in range(SELF + 1):
                _weigh(
                    targets,
                    group,
                    is_constant,
                    peak,
                    columns[0, group, : steps[group]],
                    weights[group],
                    notes[group],
                )
            even = finish(targets, order[start:], outputs[head], totals[head])
            for group in range(SELF if totals.size else 0):
                _add_counts(
                    totals[head], targets, present, group, even, weights[group, : steps[group]], notes[group]
                )


@inlined
def _gather_row(sources: StoredSources, node: int, numbers: Floats, lane: int, gathered: Floats) -> int:
    """Returns each group's count in a byte of its own. One register holds them, and nothing branches."""
    indices, labels, counts = sources.indices, sources.labels, np.uint64(0)
    for edge in range(sources.indptr[node], sources.indptr[node + 1]):
        coming = indices[np.uint64(min(edge + _PREFETCH_EDGES, len(indices) - 1))]
        prefetch(numbers, (coming,))
        prefetch(labels, (coming,))
        source = np.uint32(indices[np.uint64(edge)])
        group = np.minimum(np.uint8(labels[source]), np.uint64(UNLABELLED))
        shift = group << np.uint64(3)
        gathered[group, counts >> shift & np.uint64(255), lane] = numbers[source]
        counts += np.uint64(1) << shift
    gathered[SELF, 0, lane] = numbers[node]
    return int(np.int64(counts))


@inlined
def _gather(
    sources: StoredSources, targets: Targets, present: int, columns: Floats, notes: Floats, steps: Integers
) -> None:
    for column in range(len(columns)):
        for lane in range(LANES):
            counts = _gather_row(sources, targets.nodes[lane], sources.columns[column], lane, columns[column])
            for group in range(SELF):
                targets.degrees[group, lane] = counts >> 8 * group & 255
    for group in range(SELF):
        steps[group] = largest(degree_of(targets, group))
        for lane in range(LANES):
            label = targets.labels[lane]
            is_counted = (lane < present) & (label >= 0) & (group < UNLABELLED)
            notes[group, _WORTH, lane] = is_counted * (1 + (_INTER - 1) * (label != group))


@inlined
def _score(
    heads: HeadTable,
    head: int,
    targets: Targets,
    columns: Floats,
    steps: Integers,
    scores: Floats,
    notes: Floats,
) -> Lanes:
    """Writes the scores without the target's offset, and each group's extremes. Returns the greatest."""
    first_term, stop = heads.term_starts[head], heads.term_starts[head + 1]
    for index in range(first_term, stop):
        term, x = fetch_term(targets, heads, index), columns[heads.term_columns[index]]
        for group in range(SELF + 1):
            for step in range(steps[group]):
                score = score_of(term, load_padded(x, (group, step, 0)))
                if index > first_term:
                    score += load_padded(scores, (group, step, 0))
                store_padded(scores, (group, step, 0), score)
    peak = splat(_NO_SCORE)
    for group in range(SELF + 1):
        least, most, left = splat(-_NO_SCORE), splat(_NO_SCORE), degree_of(targets, group)
        for step in range(steps[group]):
            score = load_padded(scores, (group, step, 0)) if stop > first_term else splat(0)
            # The first is 0 for a lane with a source, and for any other pushes the score past all that count.
            absent, left = where(left > 0, 0, _NO_SCORE), left - 1
            least, most = minimum(least, score - absent), maximum(most, score + absent)
            store_padded(scores, (group, step, 0), score + absent)
        store_padded(notes, (group, _LEAST, 0), minimum(least, most))
        store_padded(notes, (group, _MOST, 0), most)
        peak = maximum(most, peak)
    return peak


@inlined
def _weigh(
    targets: Targets,
    group: int,
    is_constant: bool,
    peak: Lanes,
    values: Floats,
    weights: Floats,
    notes: Floats,
) -> None:
    """Turns a group's scores into weights, and likewise its extremes."""
    least = excesses = squares = messages = weighted_scores = splat(0)
    if len(values):
        least = exp(load_padded(notes, (_LEAST, 0)) - peak)
        store_padded(notes, (_LEAST, 0), least)
        store_padded(notes, (_MOST, 0), exp(load_padded(notes, (_MOST, 0)) - peak))
    for step in range(len(values)):
        score = load_padded(weights, (step, 0)) - peak
        weight = where(score < 0, 0, 1) if is_constant else exp(score)
        store_padded(weights, (step, 0), weight)
        excess = maximum(weight - least, 0)
        excesses += excess
        squares = multiply_add(excess, excess, squares)
        messages = multiply_add(weight, load_padded(values, (step, 0)), messages)
        weighted_scores = multiply_add(weight, score, weighted_scores)
    note_sums(targets, group, least, (excesses, squares, messages, weighted_scores))


@inlined
def _count_above(numbers: Floats, bound: Lanes, worth: Lanes) -> int:
    above = splat(0)
    for step in range(len(numbers)):
        above += where(load_padded(numbers, (step, 0)) > bound, worth, 0)
    return int(total(above))


@inlined
def _add_calls(
    totals: Floats,
    heads: HeadTable,
    head: int,
    targets: Targets,
    scores: Floats,
    notes: Floats,
    steps: Integers,
) -> None:
    sign, offset = heads.edge_signs[head], fetch(targets, heads.offsets[head])
    for group in range(UNLABELLED):
        called, left, worth = splat(0), degree_of(targets, group), load_padded(notes, (group, _WORTH, 0))
        for step in range(steps[group]):
            signed = (load_padded(scores, (group, step, 0)) + offset) * sign
            called, left = called + where(minimum(signed, left) > 0, worth, 0), left - 1
        both = int(total(called))
        totals[at.CALLED] += both % _INTER
        totals[at.CALLED + 1] += both // _INTER


@inlined
def _add_counts(
    totals: Floats, targets: Targets, present: int, group: int, even: Lanes, weights: Floats, notes: Floats
) -> None:
    """The uniform share and the histogram. Only a bound between the extremes of γ·|N_i| needs a pass."""
    if not len(weights):
        return
    degree, worth, counted = (
        degree_of(targets, group),
        load_padded(notes, (_WORTH, 0)),
        where(first(present), 1, 0),
    )
    least = smallest(where(degree > 0, load_padded(notes, (_LEAST, 0)) / even, np.inf))
    most = largest(load_padded(notes, (_MOST, 0)) / even)
    if least > at.UNIFORM_LOW and most < at.UNIFORM_HIGH:
        totals[at.UNIFORM] += total(degree * counted)
    else:
        totals[at.UNIFORM] += _count_above(weights, even * at.UNIFORM_LOW, counted)
        totals[at.UNIFORM] -= _count_above(weights, even * at.UNIFORM_HIGH, counted)
    left, last = int(total(degree * worth)), histogram_bin(most / HISTOGRAM_WIDTH)
    for current in range(histogram_bin(least / HISTOGRAM_WIDTH), last + 1):
        above = (
            _count_above(weights, even * ((current + 0.5) * HISTOGRAM_WIDTH), worth) if current < last else 0
        )
        totals[at.HISTOGRAM + current] += (left - above) % _INTER
        totals[at.HISTOGRAM + HISTOGRAM_BINS + current] += (left - above) // _INTER
        left = above
