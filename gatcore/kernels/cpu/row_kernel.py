"""The fused kernels: gather a row, then score, normalise and summarise it while it is in the cache.

A row's vectors are float32. Anything that is summed across rows is float64.
"""

import math
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.kernels import totals as at
from gatcore.kernels.cpu.gather import GROUPS, SELF, UNLABELLED, Neighbourhood, Sources, gather
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.runs import RUN, count_above, pad, plain_sum, scatter
from gatcore.kernels.cpu.terms import HIGH, LOW, SLOPE, WEIGHT, HeadTable
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH
from gatcore.simd.lanes import (
    LANES,
    clamp,
    exp,
    largest,
    load_padded,
    maximum,
    minimum,
    multiply_add,
    smallest,
    splat,
    store_padded,
    total,
)

# Below every score, yet finite, so that its weight of 0 times it is not NaN.
NO_SCORE = -1e38

Extremes = tuple[float, float]


class Scratch(NamedTuple):
    """One thread's notes on the current row and head."""

    weights: Floats
    """The scores, then γ up to a factor. Laid out as a column of the `Neighbourhood`."""
    masses: Floats
    """Each group's sum of weights."""


@kernel
def attend_rows(
    sources: Sources,
    heads: HeadTable,
    chosen: Integers,
    rows: Integers,
    order: Integers,
    binned: Mask,
    near: Neighbourhood,
    scratch: Scratch,
    outputs: Floats,
    totals: Floats,
) -> None:
    """Write `outputs[head, k]` for the chosen heads and the targets `rows[k]` with k in `order`.

    Add their summaries to `totals[head]`, unless that is empty. `binned` marks the histogram's targets.
    """
    for k in order:
        target = rows[k]
        label = sources.labels[target]
        gather(sources, target, near)
        size = 0
        for group in range(GROUPS):
            size += near.stops[group] - near.starts[group]
        log_size = math.log(size)

        for head in chosen:
            sign, offset = heads.edge_signs[head], heads.offsets[head, target]
            constant = heads.term_starts[head] == heads.term_starts[head + 1]
            scores = (0.0, 0.0) if constant else _score(heads, head, target, near, scratch.weights)
            if totals.size and sign and label >= 0:
                _add_calls(totals[head], label, sign, offset, scores, near, scratch.weights)

            if constant:
                message = _weigh_equally(near, scratch.masses)
                scale, entropy, weights = 1 / size, log_size, (1.0, 1.0)
            elif heads.softmax[head]:
                message, mass, weighted_score = _weigh(True, scores[1], near, scratch)
                scale, entropy = 1 / mass, math.log(mass) - weighted_score / mass
                weights = math.exp(scores[0] - scores[1]), 1.0
            else:
                message = _weigh(False, -offset, near, scratch)[0]
                scale, entropy, weights = 1.0, 0.0, (scores[0] + offset, scores[1] + offset)
            outputs[head, k] = message * scale

            if totals.size:
                if size > 1:
                    totals[head, at.ENTROPY] += entropy / log_size
                    totals[head, at.CONNECTED] += 1
                _add_uniform(totals[head], scale * size, weights, near, scratch.weights)
                if binned[target] and label >= 0:
                    _add_histogram(totals[head], label, scale * size, weights, near, scratch.weights)
                _add_moments(totals[head], label, scale, size, weights, near, scratch)


@inlined
def _score(heads: HeadTable, head: int, target: int, near: Neighbourhood, scores: Floats) -> Extremes:
    """Write the scores without the target's offset, which a softmax ignores."""
    least = most = splat(0)
    for term in range(heads.term_starts[head], heads.term_starts[head + 1]):
        column, own = heads.term_columns[term], heads.coefficients[term, :, target]
        slope, weight = splat(own[SLOPE]), splat(own[WEIGHT])
        low, high = splat(own[LOW]), splat(own[HIGH])
        adding = term > heads.term_starts[head]
        least, most = splat(np.inf), splat(-np.inf)
        for group in range(GROUPS):
            for place in range(near.starts[group], near.stops[group], LANES):
                x = load_padded(near.columns, (column, place))
                score = multiply_add(weight, clamp(x, low, high), slope * x)
                if adding:
                    score += load_padded(scores, (place,))
                store_padded(scores, (place,), score)
                least, most = minimum(least, score), maximum(most, score)
    return float(smallest(least)), float(largest(most))


@inlined
def _weigh_equally(near: Neighbourhood, masses: Floats) -> float:
    """A constant score gives every source the weight 1. Returns Σ z."""
    message = 0.0
    for group in range(GROUPS):
        masses[group] = near.stops[group] - near.starts[group]
        message += plain_sum(near.columns[0], near.starts[group], near.stops[group])
    return message


@inlined
def _weigh(softmax: bool, shift: float, near: Neighbourhood, scratch: Scratch) -> tuple[float, float, float]:
    """Turn shifted scores into weights, padded with 0. Returns their sums with z, 1 and those scores."""
    own_score = scratch.weights[near.starts[SELF]] - np.float32(shift)
    mass = scratch.masses[SELF] = float(math.exp(own_score) if softmax else own_score)
    message, weighted_score = mass * near.columns[0, near.starts[SELF]], mass * own_score
    for group in range(SELF):
        stop = near.stops[group]
        pad(scratch.weights, stop, NO_SCORE if softmax else shift)
        group_mass = 0.0
        for run in range(near.starts[group], stop, RUN):
            masses = messages = weighted_scores = splat(0)
            for place in range(run, min(run + RUN, stop), LANES):
                score = load_padded(scratch.weights, (place,)) - shift
                weight = exp(score) if softmax else score
                store_padded(scratch.weights, (place,), weight)
                masses += weight
                messages = multiply_add(weight, load_padded(near.columns, (0, place)), messages)
                weighted_scores = multiply_add(weight, score, weighted_scores)
            group_mass += total(masses)
            message += total(messages)
            weighted_score += total(weighted_scores)
        scratch.masses[group] = group_mass
        mass += group_mass
    return message, mass, weighted_score


@inlined
def _add_calls(
    totals: Floats,
    label: int,
    sign: float,
    offset: float,
    extremes: Extremes,
    near: Neighbourhood,
    scores: Floats,
) -> None:
    # A score of exactly 0 is not called intra-class under either sign.
    bound = -offset if sign > 0 else np.nextafter(-offset, np.float32(-np.inf))
    for group in range(UNLABELLED):
        start, stop = near.starts[group], near.stops[group]
        pad(scores, stop, NO_SCORE)
        above = count_above(scores, start, stop, extremes, bound)
        totals[at.CALLED + (group != label)] += above if sign > 0 else stop - start - above


@inlined
def _add_uniform(
    totals: Floats, to_relative: float, extremes: Extremes, near: Neighbourhood, weights: Floats
) -> None:
    low, high = at.UNIFORM_LOW / to_relative, at.UNIFORM_HIGH / to_relative
    edges = uniform = 0
    for group in range(SELF):
        start, stop = near.starts[group], near.stops[group]
        edges += stop - start
        uniform += count_above(weights, start, stop, extremes, low)
        uniform -= count_above(weights, start, stop, extremes, high)
    totals[at.EDGES] += edges
    totals[at.UNIFORM] += uniform


@inlined
def _add_histogram(
    totals: Floats, label: int, to_relative: float, extremes: Extremes, near: Neighbourhood, weights: Floats
) -> None:
    """In all but a short group, a vector count for each bin in use beats an increment for each edge."""
    to_bins = to_relative / HISTOGRAM_WIDTH
    for group in range(UNLABELLED):
        start, stop = near.starts[group], near.stops[group]
        bins = totals[at.HISTOGRAM + HISTOGRAM_BINS * (group != label) :]
        if stop - start <= 2 * LANES and extremes[0] < extremes[1]:
            for place in range(start, stop):
                bins[histogram_bin(weights[place] * to_bins)] += 1
            continue
        left, current = stop - start, histogram_bin(extremes[0] * to_bins)
        while left and current < HISTOGRAM_BINS - 1:
            above = count_above(weights, start, stop, extremes, (current + 0.5) / to_bins)
            bins[current] += left - above
            left, current = above, current + 1
        bins[current] += left


@inlined
def histogram_bin(position: float) -> int:
    # Written so that NaN, too, gives an index within the histogram.
    return int(min(position + 0.5, HISTOGRAM_BINS - 1)) if position > 0 else 0


@inlined
def _add_moments(
    totals: Floats,
    label: int,
    scale: float,
    size: int,
    extremes: Extremes,
    near: Neighbourhood,
    scratch: Scratch,
) -> None:
    own = scratch.masses[SELF] * scale
    add_triple(totals, at.LOOPS, 1, own, own * own)
    for group in range(UNLABELLED):
        start, stop = near.starts[group], near.stops[group]
        if label >= 0 and start < stop:
            mass = scratch.masses[group]
            mean = mass / (stop - start)
            squares = mass * mean
            if extremes[0] < extremes[1]:
                squares += scatter(scratch.weights, start, stop, mean)
            cell = at.PAIRS + 3 * (2 * label + group)
            add_triple(totals, cell, stop - start, mass * scale, squares * scale * scale)
            totals[at.RELATIVE + 2 * label + group] += mass * scale * size


@inlined
def add_triple(totals: Floats, cell: int, edges: int, gammas: float, squares: float) -> None:
    totals[cell] += edges
    totals[cell + 1] += gammas
    totals[cell + 2] += squares
