"""The fused kernels: gather a row, then score, normalise and summarise it while it is in the cache.

A row's vectors are float32. Anything that is summed across rows is float64.
"""

import math
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.backends import totals as at
from gatcore.backends.cpu.jit import inlined, kernel
from gatcore.backends.cpu.neighbourhoods import GROUPS, SELF, UNLABELLED, Neighbourhood, Sources, gather
from gatcore.backends.cpu.terms import HIGH, LOW, SLOPE, WEIGHT, HeadTable
from gatcore.simd.lanes import (
    LANES,
    clamp,
    count,
    exp,
    first,
    largest,
    load_padded,
    maximum,
    multiply_add,
    splat,
    store_padded,
    total,
    where,
)
from gatcore.summaries import HISTOGRAM_BINS, HISTOGRAM_WIDTH

RUN = 128 * LANES
"""A float32 sum moves into float64 after this many terms, so its error does not grow with the degree."""

MASS, SCATTER, CALLED, UNIFORM = range(4)


class Scratch(NamedTuple):
    """One thread's notes on the current row and head."""

    weights: Floats
    """The scores, then γ up to a factor. Laid out as a column of the `Neighbourhood`."""
    sums: Floats
    """For each group: the weights' sum and their squared deviations, and the edges called intra-class and
    found uniform. Shape (GROUPS, 4), by MASS, SCATTER, CALLED and UNIFORM."""


@kernel
def attend_rows(
    sources: Sources,
    heads: HeadTable,
    rows: Integers,
    binned: Mask,
    near: Neighbourhood,
    scratch: Scratch,
    outputs: Floats,
    span: tuple[int, int],
    totals: Floats,
) -> None:
    """Write `outputs[head, k]` for the targets `rows[k]` with k in `span`.

    Add their summaries to `totals[head]`, unless that is empty. `binned` marks the histogram's targets.
    """
    for k in range(*span):
        target = rows[k]
        gather(sources, target, near)
        size = 0
        for group in range(GROUPS):
            size += near.stops[group] - near.starts[group]
        log_size = math.log(size)
        for head in range(len(outputs)):
            constant = heads.term_starts[head] == heads.term_starts[head + 1]
            if constant:
                message, scale, entropy = (
                    _weigh_equally(heads, head, target, near, scratch),
                    1 / size,
                    log_size,
                )
            else:
                peak = _score(heads, head, target, near, scratch.weights)
                message, scale, entropy = _weigh(heads, head, target, peak, near, scratch)
            outputs[head, k] = message * scale
            if not totals.size:
                continue
            if not constant:
                _measure_spread(scale * size, near, scratch)
            label = sources.labels[target]
            _add_row(totals[head], label, size, scale, entropy / log_size, near, scratch.sums)
            if binned[target] and label >= 0:
                _add_histogram(totals[head], label, constant, scale * size, near, scratch.weights)


@kernel
def sum_rows(sources: Sources, near: Neighbourhood, sums: Floats, span: tuple[int, int]) -> None:
    """Write each column's sum over the neighbours, for the targets in `span`."""
    for target in range(*span):
        gather(sources, target, near)
        for column in range(sums.shape[1]):
            sums[target, column] = _neighbour_sum(near, column)


@inlined
def _neighbour_sum(near: Neighbourhood, column: int) -> float:
    result = 0.0
    for group in range(SELF):
        stop = near.stops[group]
        for run in range(near.starts[group], stop, RUN):
            partial = splat(0)
            for place in range(run, min(run + RUN, stop), LANES):
                partial += where(first(stop - place), load_padded(near.columns, (column, place)), 0)
            result += total(partial)
    return result


@inlined
def _weigh_equally(heads: HeadTable, head: int, target: int, near: Neighbourhood, scratch: Scratch) -> float:
    """A constant score needs only counts. Returns Σ z."""
    called = heads.edge_signs[head] * heads.offsets[head, target] > 0
    for group in range(GROUPS):
        size = near.stops[group] - near.starts[group]
        scratch.sums[group, MASS] = scratch.sums[group, UNIFORM] = size
        scratch.sums[group, SCATTER] = 0
        scratch.sums[group, CALLED] = size * called
    return _neighbour_sum(near, 0) + float(near.columns[0, near.starts[SELF]])


@inlined
def _score(heads: HeadTable, head: int, target: int, near: Neighbourhood, scores: Floats) -> float:
    """Write the scores without the target's offset, which a softmax ignores. Returns the largest."""
    peak = splat(-np.inf)
    for term in range(heads.term_starts[head], heads.term_starts[head + 1]):
        column, own = heads.term_columns[term], heads.coefficients[term]
        slope, weight = splat(own[SLOPE, target]), splat(own[WEIGHT, target])
        low, high = splat(own[LOW, target]), splat(own[HIGH, target])
        adding = term > heads.term_starts[head]
        peak = splat(-np.inf)
        for group in range(GROUPS):
            stop = near.stops[group]
            for place in range(near.starts[group], stop, LANES):
                x = load_padded(near.columns, (column, place))
                score = multiply_add(weight, clamp(x, low, high), slope * x)
                if adding:
                    score += load_padded(scores, (place,))
                store_padded(scores, (place,), score)
                peak = where(first(stop - place), maximum(peak, score), peak)
    return largest(peak)


@inlined
def _weigh(
    heads: HeadTable, head: int, target: int, peak: float, near: Neighbourhood, scratch: Scratch
) -> tuple[float, float, float]:
    """Turn scores into weights. Returns Σ weight · z, the factor from weights to γ, and γ's entropy."""
    softmax, sign, offset = heads.softmax[head], heads.edge_signs[head], heads.offsets[head, target]
    shift = peak if softmax else -offset
    mass = message = weighted_score = 0.0
    for group in range(GROUPS):
        stop = near.stops[group]
        group_mass, called = 0.0, 0
        for run in range(near.starts[group], stop, RUN):
            masses = messages = weighted_scores = splat(0)
            for place in range(run, min(run + RUN, stop), LANES):
                live = first(stop - place)
                score = load_padded(scratch.weights, (place,))
                if sign:
                    called += count(live & (score * sign > -sign * offset))
                score = score - shift
                weight = where(live, exp(score) if softmax else score, 0)
                store_padded(scratch.weights, (place,), weight)
                masses += weight
                messages = multiply_add(weight, load_padded(near.columns, (0, place)), messages)
                weighted_scores = multiply_add(weight, score, weighted_scores)
            group_mass += total(masses)
            message += total(messages)
            weighted_score += total(weighted_scores)
        scratch.sums[group, MASS], scratch.sums[group, CALLED] = group_mass, called
        mass += group_mass
    if not softmax:
        return message, 1.0, 0.0
    return message, 1 / mass, math.log(mass) - weighted_score / mass


@inlined
def _measure_spread(to_relative: float, near: Neighbourhood, scratch: Scratch) -> None:
    """Squares are taken about each group's mean: raw float32 squares would lose a small variance."""
    low, high = splat(at.UNIFORM_LOW / to_relative), splat(at.UNIFORM_HIGH / to_relative)
    for group in range(SELF):
        start, stop = near.starts[group], near.stops[group]
        mean = splat(scratch.sums[group, MASS] / max(stop - start, 1))
        scatter, uniform = 0.0, 0
        for run in range(start, stop, RUN):
            squares = splat(0)
            for place in range(run, min(run + RUN, stop), LANES):
                weight = load_padded(scratch.weights, (place,))
                deviation = where(first(stop - place), weight - mean, 0)
                squares = multiply_add(deviation, deviation, squares)
                uniform += count((weight > low) & (weight < high))
            scatter += total(squares)
        scratch.sums[group, SCATTER], scratch.sums[group, UNIFORM] = scatter, uniform


@inlined
def _add_row(
    totals: Floats, label: int, size: int, scale: float, entropy: float, near: Neighbourhood, sums: Floats
) -> None:
    _add_moments(totals, at.LOOPS, 1, sums[SELF, MASS] * scale, 0.0)
    if size > 1:
        totals[at.ENTROPY] += entropy
        totals[at.CONNECTED] += 1
        totals[at.EDGES] += size - 1
    for group in range(SELF):
        edges = near.stops[group] - near.starts[group]
        totals[at.UNIFORM] += sums[group, UNIFORM]
        if edges and label >= 0 and group != UNLABELLED:
            cell = at.PAIRS + 3 * (2 * label + group)
            _add_moments(totals, cell, edges, sums[group, MASS] * scale, sums[group, SCATTER] * scale * scale)
            totals[at.CALLED + (group != label)] += sums[group, CALLED]


@inlined
def _add_moments(totals: Floats, cell: int, edges: int, gamma_sum: float, scatter: float) -> None:
    totals[cell] += edges
    totals[cell + 1] += gamma_sum
    totals[cell + 2] += gamma_sum * gamma_sum / edges + scatter


@inlined
def _add_histogram(
    totals: Floats, label: int, constant: bool, to_relative: float, near: Neighbourhood, weights: Floats
) -> None:
    for group in range(UNLABELLED):
        bins = at.HISTOGRAM + HISTOGRAM_BINS * (group != label)
        if constant:
            totals[bins + _bin(1.0)] += near.stops[group] - near.starts[group]
            continue
        for place in range(near.starts[group], near.stops[group]):
            totals[bins + _bin(weights[place] * to_relative)] += 1


@inlined
def _bin(relative: float) -> int:
    position = relative / HISTOGRAM_WIDTH + 0.5
    # Written so that NaN, too, gives an index within the histogram.
    return int(min(position, HISTOGRAM_BINS - 1)) if position > 0 else 0
