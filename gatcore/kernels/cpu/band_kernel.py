"""Attention over bands, for 16 targets at a time: the quick path for the paper's heads on hashed graphs.

A head's score reads one column x. Where it is a straight line across a band, each weight is exp(score at
the centre) · exp(y · u), and a short series in y turns the band's moments into its sums of weights. A band
where the score bends or is steep for any of the 16 goes source by source. Targets come in order of x, so
they bend alike.
"""

import math

from gatcore.arrays import Floats, Integers, Mask
from gatcore.kernels import totals as at
from gatcore.kernels.cpu.bands import POWERS, Bands, Survey, bands_of, draw_band, places_of, survey
from gatcore.kernels.cpu.gather import SELF, HashedSources
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.target_lanes import (
    Lanes,
    Sums,
    Targets,
    Term,
    choose,
    degree_of,
    fetch,
    fetch_term,
    finish,
    note_sums,
    score_of,
)
from gatcore.kernels.cpu.terms import HIGH, LOW, SLOPE, WEIGHT, HeadTable
from gatcore.simd.lanes import (
    LANES,
    exp,
    load_padded,
    log,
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
_NEGLIGIBLE = 32.0
"""So far below a class's greatest score, even 2²⁴ sources add less than a rounding error to its sums."""
_LARGEST_CANCELLING_SCORE = 1e5
"""Past this, rounding alone could make a score with two sloping parts rise where it should fall."""
_LARGEST_VALUE = 1e15
_LONGEST_EXACT_COUNT = 1 << 24

_LOG_LOW, _LOG_HIGH = math.log(at.UNIFORM_LOW), math.log(at.UNIFORM_HIGH)


@kernel
def mark_suitable(heads: HeadTable, extremes: Floats, suitable: Mask) -> None:
    """A head suits if it is a softmax of at most one term, which is monotone in its column.

    `extremes` has each column's least and greatest number.
    """
    nodes = heads.offsets.shape[1]
    for head in range(len(suitable)):
        start, stop = heads.term_starts[head], heads.term_starts[head + 1]
        suits = heads.softmax[head] and stop <= start + 1
        suits &= abs(extremes[0, 0]) + abs(extremes[0, 1]) <= _LARGEST_VALUE and nodes <= _LONGEST_EXACT_COUNT
        if suits and stop > start:
            column, terms = heads.term_columns[start], heads.coefficients[start]
            reach = abs(extremes[column, 0]) + abs(extremes[column, 1])
            suits &= reach <= _LARGEST_VALUE
            for node in range(nodes):
                slope, weight = terms[SLOPE, node], terms[WEIGHT, node]
                knot = max(terms[LOW, node], -terms[HIGH, node], reach)
                largest = abs(slope) * reach + abs(weight) * knot
                suits &= slope * (slope + weight) >= 0
                suits &= largest <= (_LARGEST_CANCELLING_SCORE if slope * weight else _LARGEST_VALUE**2)
        suitable[head] = suits


@kernel
def attend_bands(
    sources: HashedSources,
    bands: Bands,
    heads: HeadTable,
    chosen: Integers,
    rows: Integers,
    order: Integers,
    targets: Targets,
    found: Survey,
    outputs: Floats,
    totals: Floats,
) -> None:
    """Write `outputs[head, k]` for the chosen heads and the targets `rows[k]` with k in `order`.

    Add their summaries but for the histogram to `totals[head]`, unless that is empty.
    """
    zero = splat(0)
    for start in range(0, len(order), LANES):
        present = choose(targets, rows, order[start:], sources.labels)
        own_x, own_z = survey(sources, bands, targets, found)
        for head in chosen:
            is_constant = heads.term_starts[head] == heads.term_starts[head + 1]
            term = (
                (zero, zero, zero, zero)
                if is_constant
                else fetch_term(targets, heads, heads.term_starts[head])
            )
            peak = own_score = score_of(term, own_x)
            for label in range(2):
                peak = where(
                    degree_of(targets, label) > 0, maximum(_class_extremes(term, found, label)[1], peak), peak
                )
            own = exp(own_score - peak)
            note_sums(targets, SELF, own, (zero, zero, own * own_z, own * (own_score - peak)))
            for label in range(2):
                if is_constant:
                    note_sums(targets, label, splat(1), (zero, zero, _sum_values(bands, found, label), zero))
                else:
                    _weigh_class(bands, found, targets, label, term, peak)
            even = log(finish(targets, order[start:], outputs[head], totals[head]))
            uniform = zero
            for label in range(2 if totals.size else 0):
                uniform += _count_above(bands, found, targets, label, term, peak, even + _LOG_LOW)
                uniform = uniform - _count_above(bands, found, targets, label, term, peak, even + _LOG_HIGH)
            store_padded(targets.spare, (0, 0), uniform)
            for lane in range(present if totals.size else 0):
                totals[head, at.UNIFORM] += targets.spare[0, lane]
            if totals.size and heads.edge_signs[head]:
                _add_calls(totals[head], bands, found, targets, present, term, heads, head)


@inlined
def _extremes(term: Term, left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """The least and greatest score between two values of x."""
    one, other = score_of(term, left), score_of(term, right)
    return minimum(one, other), maximum(one, other)


@inlined
def _class_extremes(term: Term, found: Survey, label: int) -> tuple[Lanes, Lanes]:
    return _extremes(term, load_padded(found.ends, (label, 0, 0)), load_padded(found.ends, (label, 1, 0)))


@inlined
def _weigh_class(bands: Bands, found: Survey, targets: Targets, label: int, term: Term, peak: Lanes) -> None:
    """A source that is no neighbour may score above the peak, so exponents are cut off just past it."""
    slope, weight, low, high = term
    lowest, highest = _class_extremes(term, found, label)
    least = exp(minimum(lowest - peak, 0))
    excess = squares = message = weighted_score = splat(0)
    for band in bands_of(bands, label):
        left, right = bands.lefts[band], bands.rights[band]
        # Signs stand in for comparisons, which are slow to combine without AVX-512.
        past_low, before_high = splat(right) - low, high - left
        y = where(minimum(past_low, before_high) > 0, slope + weight, slope) * bands.radii[band]
        bends = maximum(minimum(past_low, low - left), minimum(before_high, splat(right) - high))
        if not to_bits(maximum(bends, y * y - STEEPEST**2) > 0):
            score = minimum(score_of(term, bands.centres[band]) - peak, 1)
            parts = _weigh_by_series(bands, found, band, score, y, least)
        elif to_bits(highest - _extremes(term, splat(left), splat(right))[1] < _NEGLIGIBLE):
            draw_band(bands, found, label, band)
            parts = _weigh_each(bands, found, band, term, peak, least)
        else:
            continue
        excess += parts[0]
        squares += parts[1]
        message += parts[2]
        weighted_score += parts[3]
    note_sums(targets, label, least, (excess, squares, message, weighted_score))


@inlined
def _sum_values(bands: Bands, found: Survey, label: int) -> Lanes:
    """For bands of the values themselves."""
    message = splat(0)
    for band in bands_of(bands, label):
        edges, lean = load_padded(found.moments, (band, 0, 0)), load_padded(found.moments, (band, 1, 0))
        message += multiply_add(edges, bands.centres[band], lean * bands.radii[band])
    return message


@inlined
def _weigh_each(bands: Bands, found: Survey, band: int, term: Term, peak: Lanes, least: Lanes) -> Sums:
    excesses = squares = messages = weighted_scores = splat(0)
    for step, place in enumerate(places_of(bands, band)):
        joined, score = load_padded(found.ones, (step, 0)), minimum(score_of(term, bands.x[place]) - peak, 1)
        weight = exp(score) * joined
        excess = weight - least * joined
        excesses += excess
        squares = multiply_add(excess, excess, squares)
        messages = multiply_add(weight, bands.z[place], messages)
        weighted_scores = multiply_add(weight, score, weighted_scores)
    return excesses, squares, messages, weighted_scores


@inlined
def _weigh_by_series(bands: Bands, found: Survey, band: int, score: Lanes, y: Lanes, least: Lanes) -> Sums:
    m0 = load_padded(found.moments, (band, 0, 0))
    m1, m2, m3, m4 = _four_moments(found, band, 1)
    central = exp(score)
    step, gap = central * y, central - least
    # With w = central · exp(y · u), the sums of w − central, of its square, and of w · u.
    rise = step * _cubic(y, m1, m2 * (1 / 2), m3 * (1 / 6), m4 * (1 / 24))
    rise_squared = step * step * multiply_add(y, multiply_add(y, m4 * (7 / 12), m3), m2)
    lean = central * _cubic(y, m1, m2, m3 * (1 / 2), m4 * (1 / 6))
    mass, excess = multiply_add(central, m0, rise), multiply_add(gap, m0, rise)
    if bands.are_of_values:
        message = multiply_add(mass, bands.centres[band], lean * bands.radii[band])
    else:
        z0, z1, z2, z3 = _four_moments(found, band, POWERS)
        message = central * _cubic(y, z0, z1, z2 * (1 / 2), z3 * (1 / 6))
    return (
        excess,
        multiply_add(gap, excess + rise, rise_squared),
        message,
        multiply_add(mass, score, lean * y),
    )


@inlined
def _four_moments(found: Survey, band: int, start: int) -> Sums:
    rows = found.moments[band, start:]
    return (
        load_padded(rows, (0, 0)),
        load_padded(rows, (1, 0)),
        load_padded(rows, (2, 0)),
        load_padded(rows, (3, 0)),
    )


@inlined
def _cubic(y: Lanes, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    return multiply_add(y, multiply_add(y, multiply_add(y, d, c), b), a)


@inlined
def _add_calls(
    totals: Floats,
    bands: Bands,
    found: Survey,
    targets: Targets,
    present: int,
    term: Term,
    heads: HeadTable,
    head: int,
) -> None:
    sign = heads.edge_signs[head]
    bound = fetch(targets, heads.offsets[head]) * -sign
    signed = term[SLOPE] * sign, term[WEIGHT] * sign, term[LOW], term[HIGH]
    for label in range(2):
        store_padded(
            targets.spare, (0, 0), _count_above(bands, found, targets, label, signed, splat(0), bound)
        )
        for lane in range(present):
            totals[at.CALLED + (label != targets.labels[lane])] += targets.spare[0, lane]


@inlined
def _count_above(
    bands: Bands, found: Survey, targets: Targets, label: int, term: Term, shift: Lanes, bound: Lanes
) -> Lanes:
    """The neighbours in a class whose shifted score passes `bound`. The extremes settle most of them."""
    least, most = _class_extremes(term, found, label)
    if to_bits(least - shift > bound) == to_bits(most - shift > bound):
        return where(least - shift > bound, degree_of(targets, label), 0)
    above = splat(0)
    for band in bands_of(bands, label):
        least, most = _extremes(term, splat(bands.lefts[band]), splat(bands.rights[band]))
        if to_bits(least - shift > bound) == to_bits(most - shift > bound):
            above += where(least - shift > bound, load_padded(found.moments, (band, 0, 0)), 0)
            continue
        draw_band(bands, found, label, band)
        for step, place in enumerate(places_of(bands, band)):
            passes = score_of(term, bands.x[place]) - shift > bound
            above += where(passes, load_padded(found.ones, (step, 0)), 0)
    return above
