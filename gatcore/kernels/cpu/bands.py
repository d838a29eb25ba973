"""Cuts each class of a hashed graph into narrow bands of z, and sums 16 targets' neighbours over them.

Within a band, z = centre + radius · u with |u| ≤ 1. The sums of u⁰ to u⁴ over a target's neighbours are
all that a smooth score needs to know of the band, so one pass over the pairs serves every head.
"""

import math
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.kernels.cpu.gather import HashedSources, aligned_zeros, pair_draw
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.simd.lanes import LANES, load_padded, multiply_add, splat, store_padded, to_bits, where

POWERS = 5

_WIDEST_SHARE = 16
"""No band spans more than one part in this many of its class's range, however thin the tails are."""

_LOW_WORD, _HIGH_WORD, _PLACE, _LIMITS = range(4)


class Bands(NamedTuple):
    """Class c owns the bands from `firsts[c]` to `firsts[c + 1]`. Band b holds the places in `spans[b]`."""

    firsts: Integers
    spans: Integers
    lefts: Floats
    rights: Floats
    """Each band's least and greatest z."""
    centres: Floats
    radii: Floats
    positions: Floats
    """Each place's u."""


class TargetLanes(NamedTuple):
    """One thread's notes on 16 targets, each in its own lane."""

    nodes: Integers
    words: Integers
    joined: Integers
    """For each source's place, one bit for each target."""
    moments: Floats
    """Shape (bands, POWERS, LANES)."""
    degrees: Floats
    """Shape (2, LANES): the neighbours in each class."""


def cut_bands(sources: HashedSources) -> Bands:
    """The sources must be in order of z. Only z and the labels decide the bands, never a head."""
    nodes = len(sources.labels)
    # A head pays for each band, and for each source of the few bands where its score bends.
    longest = math.isqrt(nodes)
    most = nodes // longest + 2 * (_WIDEST_SHARE + 3)
    lefts, rights, centres, radii = np.empty((4, most), np.float32)
    firsts, spans = np.zeros(3, np.int64), np.empty((most, 2), np.int64)
    bands = Bands(firsts, spans, lefts, rights, centres, radii, np.empty_like(sources.columns[0]))
    _cut(sources, longest, bands)
    return bands


def empty_lanes(bands: Bands) -> TargetLanes:
    count = int(bands.firsts[2])
    return TargetLanes(
        np.empty(LANES, np.int64),
        np.empty((_LIMITS + 2, LANES), np.uint32),
        np.empty(len(bands.positions), np.uint16),
        aligned_zeros(count * POWERS, LANES).reshape(count, POWERS, LANES),
        np.empty((2, LANES), np.float32),
    )


@kernel
def _cut(sources: HashedSources, longest: int, bands: Bands) -> None:
    z, band = sources.columns[0], 0
    for label in range(2):
        start, end = sources.class_starts[label], sources.class_stops[label]
        widest = (z[end - 1] - z[start]) / _WIDEST_SHARE
        while start < end:
            stop = start + 1
            while (
                stop < min(end, start + longest)
                and z[stop] - z[start] <= widest
                and (z[stop] > 0) == (z[start] > 0)
            ):
                stop += 1
            _place_band(z, start, stop, band, bands)
            start, band = stop, band + 1
        bands.firsts[label + 1] = band


@inlined
def _place_band(z: Floats, start: int, stop: int, band: int, bands: Bands) -> None:
    inner, outer = (z[start], z[stop - 1]) if z[start] > 0 else (z[stop - 1], z[start])
    # With a centre at most twice any z of the band, centre + radius · u never cancels.
    centre = np.float32((inner + outer) / 2 if abs(outer) <= 3 * abs(inner) else 2 * inner)
    radius = max(abs(outer - centre), abs(inner - centre))
    bands.spans[band, 0], bands.spans[band, 1] = start, stop
    bands.lefts[band], bands.rights[band] = z[start], z[stop - 1]
    bands.centres[band], bands.radii[band] = centre, radius
    for place in range(start, stop):
        bands.positions[place] = (z[place] - centre) / radius if radius else 0


@inlined
def survey(sources: HashedSources, bands: Bands, lanes: TargetLanes) -> None:
    """Draw the edges of `lanes.nodes`, and fill in the rest of `lanes`."""
    words = sources.words
    for lane, node in enumerate(lanes.nodes):
        place, label = sources.places[node], sources.labels[node]
        lanes.words[_LOW_WORD, lane], lanes.words[_HIGH_WORD, lane] = words[0, place], words[1, place]
        lanes.words[_PLACE, lane] = place
        lanes.words[_LIMITS + label, lane] = sources.limits[0]
        lanes.words[_LIMITS + 1 - label, lane] = sources.limits[1]

    own = load_padded(lanes.words, (_PLACE, 0))
    for label in range(2):
        degree = splat(0)
        for band in bands_of(bands, label):
            # Two copies of the loop, so that only the few bands that hold a target pay to leave it out.
            if to_bits(own < bands.spans[band, 0]) == to_bits(own < bands.spans[band, 1]):
                _sum_band(False, words, bands, lanes, label, band)
            else:
                _sum_band(True, words, bands, lanes, label, band)
            degree += load_padded(lanes.moments, (band, 0, 0))
        store_padded(lanes.degrees, (label, 0), degree)


@inlined
def _sum_band(
    has_targets: bool, words: Integers, bands: Bands, lanes: TargetLanes, label: int, band: int
) -> None:
    low, high = load_padded(lanes.words, (_LOW_WORD, 0)), load_padded(lanes.words, (_HIGH_WORD, 0))
    own, limit = load_padded(lanes.words, (_PLACE, 0)), load_padded(lanes.words, (_LIMITS + label, 0))
    ones = firsts = seconds = thirds = fourths = splat(0)
    for at in places_of(bands, band):
        joined = pair_draw(low, high, words[0, at], words[1, at]) < limit
        if has_targets:
            joined = joined & (own != at)
        lanes.joined[at] = to_bits(joined)
        u = where(joined, bands.positions[at], 0)
        square = u * u
        ones = where(joined, ones + 1, ones)
        firsts += u
        seconds += square
        thirds = multiply_add(square, u, thirds)
        fourths = multiply_add(square, square, fourths)
    store_padded(lanes.moments, (band, 0, 0), ones)
    store_padded(lanes.moments, (band, 1, 0), firsts)
    store_padded(lanes.moments, (band, 2, 0), seconds)
    store_padded(lanes.moments, (band, 3, 0), thirds)
    store_padded(lanes.moments, (band, 4, 0), fourths)


@inlined
def bands_of(bands: Bands, label: int) -> range:
    # Unsigned, so that numba does not test each index for counting from the end.
    return range(np.uint64(bands.firsts[label]), np.uint64(bands.firsts[label + 1]))


@inlined
def places_of(bands: Bands, band: int) -> range:
    return range(np.uint64(bands.spans[band, 0]), np.uint64(bands.spans[band, 1]))
