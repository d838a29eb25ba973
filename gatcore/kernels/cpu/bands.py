"""Cuts each class of a hashed graph into narrow bands of one column x, and sums neighbours over them.

Within a band, x = centre + radius · u with |u| ≤ 1. The sums of u⁰ to u⁴ over a target's neighbours are
all that a smooth score needs to know of the band, so one pass over the pairs serves every head that reads
x. Unless x is the values z themselves, the messages also need the sums of z·u⁰ to z·u³.
"""

import math
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, empty_floats
from gatcore.kernels.cpu.gather import HashedSources, joined_pairs
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.target_lanes import Lanes, Targets
from gatcore.simd.lanes import (
    LANES,
    load_padded,
    maximum,
    multiply_add,
    splat,
    store_padded,
    to_bits,
    where,
)

POWERS = 5

_WIDEST_SHARE = 16
"""No band spans more than one part in this many of its class's range, however thin the tails are."""

_LOW_WORD, _HIGH_WORD, _PLACE, _CUTOFFS = range(4)
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Bands(NamedTuple):
    """Class c owns the bands from `firsts[c]` to `firsts[c + 1]`. Band b holds the places in `spans[b]`."""

    firsts: Integers
    spans: Integers
    lefts: Floats
    rights: Floats
    """Each band's least and greatest x."""
    centres: Floats
    radii: Floats
    positions: Floats
    x: Floats
    z: Floats
    """Each place's u, its number in the column, and its value."""
    are_of_values: bool
    words: Integers


class Survey(NamedTuple):
    """One thread's notes on the neighbours of 16 targets."""

    words: Integers
    ones: Floats
    """For each source of the band that was drawn last: 1 where it is a neighbour, and 0 where not."""
    moments: Floats
    """By band: the sums of the POWERS of u, and then of z times the first four."""
    ends: Floats
    """By class: the least and the greatest x of a neighbour, if there is one."""


def cut_bands(sources: HashedSources, column: int = 0) -> Bands:
    """The sources must be in order of the column. Only it and the labels decide the bands, never a head."""
    nodes = len(sources.labels)
    # A head pays for each band, and for each source of the few bands where its score bends.
    longest = math.isqrt(nodes)
    most = nodes // longest + 2 * (_WIDEST_SHARE + 3)
    lefts, rights, centres, radii = np.empty((4, most), np.float32)
    firsts, spans = np.zeros(3, np.int64), np.empty((most, 2), np.int64)
    x, z = sources.columns[column], sources.columns[0]
    bands = Bands(
        firsts, spans, lefts, rights, centres, radii, np.empty_like(x), x, z, column == 0, sources.words
    )
    _cut(sources, longest, bands)
    return bands


def empty_survey(bands: Bands) -> Survey:
    count = int(bands.firsts[2])
    return Survey(
        np.empty((_CUTOFFS + 2, LANES), np.uint32),
        empty_floats(math.isqrt(len(bands.positions)), LANES),
        empty_floats(count, POWERS + 4 * (not bands.are_of_values), LANES),
        np.empty((2, 2, LANES), np.float32),
    )


@kernel
def _cut(sources: HashedSources, longest: int, bands: Bands) -> None:
    x, band = bands.x, 0
    for label in range(2):
        start, end = sources.class_starts[label], sources.class_stops[label]
        widest = (x[end - 1] - x[start]) / _WIDEST_SHARE
        while start < end:
            stop = start + 1
            while (
                stop < min(end, start + longest)
                and x[stop] - x[start] <= widest
                and (x[stop] > 0) == (x[start] > 0)
            ):
                stop += 1
            _place_band(x, start, stop, band, bands)
            start, band = stop, band + 1
        bands.firsts[label + 1] = band


@inlined
def _place_band(x: Floats, start: int, stop: int, band: int, bands: Bands) -> None:
    inner, outer = (x[start], x[stop - 1]) if x[start] > 0 else (x[stop - 1], x[start])
    # With a centre at most twice any x of the band, centre + radius · u never cancels.
    centre = np.float32((inner + outer) / 2 if abs(outer) <= 3 * abs(inner) else 2 * inner)
    radius = max(abs(outer - centre), abs(inner - centre))
    bands.spans[band, 0], bands.spans[band, 1] = start, stop
    bands.lefts[band], bands.rights[band] = x[start], x[stop - 1]
    bands.centres[band], bands.radii[band] = centre, radius
    for place in range(start, stop):
        bands.positions[place] = (x[place] - centre) / radius if radius else 0


@inlined
def survey(sources: HashedSources, bands: Bands, targets: Targets, found: Survey) -> tuple[Lanes, Lanes]:
    """Draws the targets' edges, and fills in `found` and their degrees. Returns their own x and z."""
    words = sources.words
    for lane, node in enumerate(targets.nodes):
        place, label = sources.places[node], targets.labels[lane]
        found.words[_LOW_WORD, lane], found.words[_HIGH_WORD, lane] = words[0, place], words[1, place]
        found.words[_PLACE, lane] = place
        found.words[_CUTOFFS + label, lane] = sources.cutoffs[0]
        found.words[_CUTOFFS + 1 - label, lane] = sources.cutoffs[1]
        targets.spare[0, lane], targets.spare[1, lane] = bands.x[place], bands.z[place]

    for label in range(2):
        degree = splat(0)
        for band in bands_of(bands, label):
            draw_band(bands, found, label, band)
            _sum_band(bands, found, band)
            if not bands.are_of_values:
                _sum_band_values(bands, found, band)
            degree += load_padded(found.moments, (band, 0, 0))
        store_padded(targets.degrees, (label, 0), degree)
        start, stop = bands.firsts[label], bands.firsts[label + 1]
        store_padded(found.ends, (label, 0, 0), _outermost(bands, found, label, start, -1, degree))
        store_padded(found.ends, (label, 1, 0), _outermost(bands, found, label, stop - 1, 1, degree))
    return load_padded(targets.spare, (0, 0)), load_padded(targets.spare, (1, 0))


@inlined
def draw_band(bands: Bands, found: Survey, label: int, band: int) -> None:
    """Fills `found.ones`. Drawing a few bands again costs less than keeping a bit for every pair."""
    low, high = load_padded(found.words, (_LOW_WORD, 0)), load_padded(found.words, (_HIGH_WORD, 0))
    cutoff, own = load_padded(found.words, (_CUTOFFS + label, 0)), load_padded(found.words, (_PLACE, 0))
    for step, at in enumerate(places_of(bands, band)):
        joined = joined_pairs(low, high, bands.words[0, at], bands.words[1, at], cutoff)
        store_padded(found.ones, (step, 0), where(joined, 1, 0))
    start, stop = bands.spans[band, 0], bands.spans[band, 1]
    if to_bits(own < start) != to_bits(own < stop):
        for lane, place in enumerate(found.words[_PLACE]):
            if start <= place < stop:
                found.ones[place - start, lane] = 0


@inlined
def _sum_band(bands: Bands, found: Survey, band: int) -> None:
    ones = firsts = seconds = thirds = fourths = splat(0)
    for step, at in enumerate(places_of(bands, band)):
        one = load_padded(found.ones, (step, 0))
        u = one * bands.positions[at]
        square = u * u
        ones += one
        firsts += u
        seconds += square
        thirds = multiply_add(square, u, thirds)
        fourths = multiply_add(square, square, fourths)
    store_padded(found.moments, (band, 0, 0), ones)
    store_padded(found.moments, (band, 1, 0), firsts)
    store_padded(found.moments, (band, 2, 0), seconds)
    store_padded(found.moments, (band, 3, 0), thirds)
    store_padded(found.moments, (band, 4, 0), fourths)


@inlined
def _sum_band_values(bands: Bands, found: Survey, band: int) -> None:
    zeroths = firsts = seconds = thirds = splat(0)
    for step, at in enumerate(places_of(bands, band)):
        one, z, u = load_padded(found.ones, (step, 0)), bands.z[at], bands.positions[at]
        zeroths = multiply_add(one, z, zeroths)
        # Where all of a band's sources have one x, as with a column of labels, u is 0.
        if bands.radii[band]:
            firsts = multiply_add(one, z * u, firsts)
            seconds = multiply_add(one, z * u * u, seconds)
            thirds = multiply_add(one, z * u * u * u, thirds)
    store_padded(found.moments, (band, POWERS, 0), zeroths)
    store_padded(found.moments, (band, POWERS + 1, 0), firsts)
    store_padded(found.moments, (band, POWERS + 2, 0), seconds)
    store_padded(found.moments, (band, POWERS + 3, 0), thirds)


@inlined
def _outermost(bands: Bands, found: Survey, label: int, band: int, side: int, degree: Lanes) -> Lanes:
    """The x of each target's neighbour that lies furthest to a side, from that side's last band inwards."""
    furthest = where(degree > 0, -np.inf, 0)
    while to_bits(furthest < -_FLOAT32_MAX):
        draw_band(bands, found, label, band)
        for step, at in enumerate(places_of(bands, band)):
            furthest = maximum(
                furthest, where(load_padded(found.ones, (step, 0)) > 0, bands.x[at] * side, -np.inf)
            )
        band -= side
    return furthest * side


@inlined
def bands_of(bands: Bands, label: int) -> range:
    # Unsigned, so that numba does not test each index for counting from the end.
    return range(np.uint64(bands.firsts[label]), np.uint64(bands.firsts[label + 1]))


@inlined
def places_of(bands: Bands, band: int) -> range:
    return range(np.uint64(bands.spans[band, 0]), np.uint64(bands.spans[band, 1]))
