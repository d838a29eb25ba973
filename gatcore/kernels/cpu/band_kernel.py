"""Attention over bands, for 16 targets at a time: the quick path for the paper's heads on hashed graphs.

Where a score is a straight line across a band, each weight is exp(score at the centre) · exp(y · u), and
a short series in y turns the band's moments into its sums of weights. A band where the score bends or
is steep for any of the 16 goes source by source. Targets come in order of z, so they bend alike.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.kernels import totals as at
from gatcore.kernels.cost import WIDEST_BANDED_SCORES
from gatcore.kernels.cpu.bands import Bands, TargetLanes, bands_of, places_of, survey
from gatcore.kernels.cpu.gather import HashedSources
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.row_kernel import add_triple
from gatcore.kernels.cpu.terms import HIGH, LOW, SLOPE, WEIGHT, HeadTable
from gatcore.simd.lanes import (
    LANES,
    clamp,
    exp,
    from_bits,
    load_padded,
    maximum,
    minimum,
    multiply_add,
    splat,
    store_padded,
    to_bits,
    where,
)

STEEPEST = 0.08
"""The largest |y| for the series. Even with every neighbour at a band's end, it is off by under 2e-6."""
_LARGEST_SCORE = 1e5
"""Past this, rounding alone could widen the scores."""
_LARGEST_VALUE = 1e15
_LONGEST_EXACT_COUNT = 1 << 24

_LOG_LOW, _LOG_HIGH = math.log(at.UNIFORM_LOW), math.log(at.UNIFORM_HIGH)

# The rows of `HeadSums.sums`. Excesses are weights less the class's least, so a small variance is not lost.
_LEAST, _EXCESS, _SQUARES, _MESSAGE, _WEIGHTED_SCORE = range(5)
# The rows of `HeadSums.targets`, after the term's four.
_VALUE, _CALL_BOUND, _EVEN_SCORE = range(4, 7)

Lanes = Any
Term = tuple[Lanes, Lanes, Lanes, Lanes]
Sums = tuple[Lanes, Lanes, Lanes, Lanes]


class HeadSums(NamedTuple):
    """One thread's running sums for the current 16 targets and one head."""

    targets: Floats
    sums: Floats
    """By the sources' class."""
    counts: Floats
    log_sizes: Floats


def empty_head_sums() -> HeadSums:
    return HeadSums(
        np.empty((_EVEN_SCORE + 1, LANES), np.float32),
        np.empty((2, _WEIGHTED_SCORE + 1, LANES), np.float32),
        np.empty(LANES, np.float32),
        np.empty(LANES),
    )


@kernel
def mark_suitable(heads: HeadTable, least: float, most: float, suitable: Mask) -> None:
    """A head suits if it is a softmax of at most one term, which is monotone in z and not too wide."""
    nodes = heads.offsets.shape[1]
    for head in range(len(suitable)):
        first, stop = heads.term_starts[head], heads.term_starts[head + 1]
        suits = heads.softmax[head] and stop <= first + 1
        suits &= abs(least) + abs(most) <= _LARGEST_VALUE and nodes <= _LONGEST_EXACT_COUNT
        if suits and stop > first:
            suits = heads.term_columns[first] == 0
            terms = heads.coefficients[first]
            for node in range(nodes):
                slope, weight = terms[SLOPE, node], terms[WEIGHT, node]
                low, high = terms[LOW, node], terms[HIGH, node]
                bottom, top = min(max(least, low), high), min(max(most, low), high)
                suits &= slope * (slope + weight) >= 0
                suits &= abs(slope * (most - least) + weight * (top - bottom)) <= WIDEST_BANDED_SCORES
                suits &= abs(slope * most) + abs(weight * top) <= _LARGEST_SCORE
        suitable[head] = suits


@kernel
def attend_bands(
    sources: HashedSources,
    bands: Bands,
    heads: HeadTable,
    chosen: Integers,
    rows: Integers,
    order: Integers,
    lanes: TargetLanes,
    head_sums: HeadSums,
    outputs: Floats,
    totals: Floats,
) -> None:
    """Write `outputs[head, k]` for the chosen heads and the targets `rows[k]` with k in `order`.

    Add their summaries but for the histogram to `totals[head]`, unless that is empty.
    """
    z = sources.columns[0]
    for first in range(0, len(order), LANES):
        present = min(LANES, len(order) - first)
        for lane in range(LANES):
            node = lanes.nodes[lane] = rows[order[first + min(lane, present - 1)]]
            head_sums.targets[_VALUE, lane] = z[sources.places[node]]
        survey(sources, bands, lanes)
        for lane in range(present):
            head_sums.log_sizes[lane] = math.log(1.0 + lanes.degrees[0, lane] + lanes.degrees[1, lane])

        for head in chosen:
            term = _fetch_term(heads, head, lanes, head_sums.targets)
            shift = _score(term, load_padded(head_sums.targets, (_VALUE, 0)))
            for label in range(2):
                if heads.term_starts[head] == heads.term_starts[head + 1]:
                    _weigh_equally(bands, lanes, label, head_sums.sums[label])
                else:
                    _weigh_class(z, bands, lanes, label, term, shift, head_sums.sums[label])
            for lane in range(present):
                label = sources.labels[lanes.nodes[lane]]
                outputs[head, order[first + lane]] = _finish(totals[head], label, lane, lanes, head_sums)
            if totals.size:
                _add_uniform(totals[head], z, bands, lanes, present, term, shift, head_sums)
                if heads.edge_signs[head]:
                    _add_calls(totals[head], sources, bands, lanes, present, term, heads, head, head_sums)


@inlined
def _fetch_term(heads: HeadTable, head: int, lanes: TargetLanes, targets: Floats) -> Term:
    term = heads.term_starts[head]
    if term == heads.term_starts[head + 1]:
        return splat(0), splat(0), splat(0), splat(0)
    for lane in range(LANES):
        for part in range(4):
            targets[part, lane] = heads.coefficients[term, part, lanes.nodes[lane]]
    return (
        load_padded(targets, (SLOPE, 0)),
        load_padded(targets, (WEIGHT, 0)),
        load_padded(targets, (LOW, 0)),
        load_padded(targets, (HIGH, 0)),
    )


@inlined
def _score(term: Term, z: Lanes) -> Lanes:
    slope, weight, low, high = term
    return multiply_add(weight, clamp(z, low, high), slope * z)


@inlined
def _extremes(term: Term, bands: Bands, first: int, last: int) -> tuple[Lanes, Lanes]:
    """The least and greatest score from the first band to the last."""
    left, right = _score(term, bands.lefts[first]), _score(term, bands.rights[last])
    return minimum(left, right), maximum(left, right)


@inlined
def _weigh_class(
    z: Floats, bands: Bands, lanes: TargetLanes, label: int, term: Term, shift: Lanes, sums: Floats
) -> None:
    slope, weight, low, high = term
    first, stop = bands.firsts[label], bands.firsts[label + 1]
    least = exp(_extremes(term, bands, first, stop - 1)[0] - shift) if first < stop else splat(0)
    excess = squares = message = weighted_score = splat(0)
    for band in bands_of(bands, label):
        left, right = bands.lefts[band], bands.rights[band]
        sloped = (low < right) & (high > left)
        y = where(sloped, slope + weight, slope) * bands.radii[band]
        if to_bits((sloped & ((low > left) | (high < right))) | (y * y > STEEPEST**2)):
            parts = _weigh_each(z, bands, lanes, band, term, shift, least)
        else:
            score = _score(term, bands.centres[band]) - shift
            parts = _weigh_by_series(bands, lanes, band, score, y, least)
        excess += parts[0]
        squares += parts[1]
        message += parts[2]
        weighted_score += parts[3]
    _note_sums(sums, least, (excess, squares, message, weighted_score))


@inlined
def _weigh_equally(bands: Bands, lanes: TargetLanes, label: int, sums: Floats) -> None:
    message = zero = splat(0)
    for band in bands_of(bands, label):
        edges, lean = load_padded(lanes.moments, (band, 0, 0)), load_padded(lanes.moments, (band, 1, 0))
        message += multiply_add(edges, bands.centres[band], lean * bands.radii[band])
    _note_sums(sums, splat(1), (zero, zero, message, zero))


@inlined
def _note_sums(sums: Floats, least: Lanes, parts: Sums) -> None:
    excess, squares, message, weighted_score = parts
    store_padded(sums, (_LEAST, 0), least)
    store_padded(sums, (_EXCESS, 0), excess)
    store_padded(sums, (_SQUARES, 0), squares)
    store_padded(sums, (_MESSAGE, 0), message)
    store_padded(sums, (_WEIGHTED_SCORE, 0), weighted_score)


@inlined
def _weigh_each(
    z: Floats, bands: Bands, lanes: TargetLanes, band: int, term: Term, shift: Lanes, least: Lanes
) -> Sums:
    excesses = squares = messages = weighted_scores = splat(0)
    for place in places_of(bands, band):
        joined, score = from_bits(lanes.joined[place]), _score(term, z[place]) - shift
        weight = where(joined, exp(score), 0)
        excess = where(joined, weight - least, 0)
        excesses += excess
        squares = multiply_add(excess, excess, squares)
        messages = multiply_add(weight, z[place], messages)
        weighted_scores = multiply_add(weight, score, weighted_scores)
    return excesses, squares, messages, weighted_scores


@inlined
def _weigh_by_series(
    bands: Bands, lanes: TargetLanes, band: int, score: Lanes, y: Lanes, least: Lanes
) -> Sums:
    m0, m1 = load_padded(lanes.moments, (band, 0, 0)), load_padded(lanes.moments, (band, 1, 0))
    m2, m3 = load_padded(lanes.moments, (band, 2, 0)), load_padded(lanes.moments, (band, 3, 0))
    m4 = load_padded(lanes.moments, (band, 4, 0))
    central = exp(score)
    step, gap = central * y, central - least
    # With w = central · exp(y · u), the sums of w − central, of its square, and of w · u.
    rise = step * _cubic(y, m1, m2 * (1 / 2), m3 * (1 / 6), m4 * (1 / 24))
    rise_squared = step * step * multiply_add(y, multiply_add(y, m4 * (7 / 12), m3), m2)
    lean = central * _cubic(y, m1, m2, m3 * (1 / 2), m4 * (1 / 6))
    mass, excess = multiply_add(central, m0, rise), multiply_add(gap, m0, rise)
    return (
        excess,
        multiply_add(gap, excess + rise, rise_squared),
        multiply_add(mass, bands.centres[band], lean * bands.radii[band]),
        multiply_add(mass, score, lean * y),
    )


@inlined
def _cubic(y: Lanes, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    return multiply_add(y, multiply_add(y, multiply_add(y, d, c), b), a)


@inlined
def _finish(totals: Floats, label: int, lane: int, lanes: TargetLanes, head_sums: HeadSums) -> float:
    """One target's output. Adds its moments and entropy, and records the score at which γ·|N_i| is 1."""
    sums = head_sums.sums
    mass, message, weighted_score = 1.0, float(head_sums.targets[_VALUE, lane]), 0.0
    for group in range(2):
        mass += (
            np.float64(sums[group, _LEAST, lane]) * lanes.degrees[group, lane] + sums[group, _EXCESS, lane]
        )
        message += sums[group, _MESSAGE, lane]
        weighted_score += sums[group, _WEIGHTED_SCORE, lane]
    scale = 1 / mass
    if totals.size:
        log_mass, log_size = math.log(mass), head_sums.log_sizes[lane]
        head_sums.targets[_EVEN_SCORE, lane] = log_mass - log_size
        if log_size:
            totals[at.ENTROPY] += (log_mass - weighted_score * scale) / log_size
            totals[at.CONNECTED] += 1
        add_triple(totals, at.LOOPS, 1, scale, scale * scale)
        size = 1.0 + lanes.degrees[0, lane] + lanes.degrees[1, lane]
        for group in range(2):
            edges, least = lanes.degrees[group, lane], np.float64(sums[group, _LEAST, lane])
            excess = sums[group, _EXCESS, lane]
            weights = least * edges + excess
            squares = least * (weights + excess) + sums[group, _SQUARES, lane]
            add_triple(totals, at.PAIRS + 3 * (2 * label + group), edges, weights * scale, squares * scale**2)
            totals[at.RELATIVE + 2 * label + group] += weights * scale * size
            totals[at.EDGES] += edges
    return message * scale


@inlined
def _add_uniform(
    totals: Floats,
    z: Floats,
    bands: Bands,
    lanes: TargetLanes,
    present: int,
    term: Term,
    shift: Lanes,
    head_sums: HeadSums,
) -> None:
    even, uniform = load_padded(head_sums.targets, (_EVEN_SCORE, 0)) + shift, splat(0)
    for label in range(2):
        uniform += _count_above(z, bands, lanes, label, term, even + _LOG_LOW)
        uniform = uniform - _count_above(z, bands, lanes, label, term, even + _LOG_HIGH)
    store_padded(head_sums.counts, (0,), uniform)
    for lane in range(present):
        totals[at.UNIFORM] += head_sums.counts[lane]


@inlined
def _add_calls(
    totals: Floats,
    sources: HashedSources,
    bands: Bands,
    lanes: TargetLanes,
    present: int,
    term: Term,
    heads: HeadTable,
    head: int,
    head_sums: HeadSums,
) -> None:
    sign = heads.edge_signs[head]
    for lane in range(LANES):
        head_sums.targets[_CALL_BOUND, lane] = -sign * heads.offsets[head, lanes.nodes[lane]]
    bound = load_padded(head_sums.targets, (_CALL_BOUND, 0))
    signed = term[SLOPE] * sign, term[WEIGHT] * sign, term[LOW], term[HIGH]
    for group in range(2):
        store_padded(
            head_sums.counts, (0,), _count_above(sources.columns[0], bands, lanes, group, signed, bound)
        )
        for lane in range(present):
            totals[at.CALLED + (group != sources.labels[lanes.nodes[lane]])] += head_sums.counts[lane]


@inlined
def _count_above(z: Floats, bands: Bands, lanes: TargetLanes, label: int, term: Term, bound: Lanes) -> Lanes:
    """The neighbours in a class whose score passes `bound`. The extremes settle most classes and bands."""
    first, stop = bands.firsts[label], bands.firsts[label + 1]
    above = splat(0)
    if first == stop:
        return above
    least, most = _extremes(term, bands, first, stop - 1)
    if to_bits(least > bound) == to_bits(most > bound):
        return where(least > bound, load_padded(lanes.degrees, (label, 0)), 0)
    for band in bands_of(bands, label):
        least, most = _extremes(term, bands, band, band)
        if to_bits(least > bound) == to_bits(most > bound):
            above += where(least > bound, load_padded(lanes.moments, (band, 0, 0)), 0)
            continue
        for place in places_of(bands, band):
            above = where(from_bits(lanes.joined[place]) & (_score(term, z[place]) > bound), above + 1, above)
    return above
