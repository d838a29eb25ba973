"""What the two kernels that take 16 targets at a time share: each target has its own lane of every vector."""

from typing import Any, NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.kernels import totals as at
from gatcore.kernels.cpu.gather import SELF, UNLABELLED
from gatcore.kernels.cpu.jit import inlined
from gatcore.kernels.cpu.row_kernel import add_triple
from gatcore.kernels.cpu.terms import HIGH, LOW, SLOPE, WEIGHT, HeadTable
from gatcore.simd.lanes import (
    LANES,
    clamp,
    count,
    first,
    load_padded,
    log,
    multiply_add,
    splat,
    store_padded,
    total,
    where,
)

Lanes = Any
Term = tuple[Lanes, Lanes, Lanes, Lanes]
Sums = tuple[Lanes, Lanes, Lanes, Lanes]
"""Of the excesses, their squares, the weighted values and the weighted scores."""

# Excesses are weights less the group's least, so that a small variance is not lost.
_LEAST, _EXCESS, _SQUARES, _MESSAGE, _WEIGHTED_SCORE = range(5)


class Targets(NamedTuple):
    """One thread's notes on 16 targets. Where fewer are present, the last one fills the other lanes."""

    nodes: Integers
    labels: Integers
    degrees: Floats
    """The neighbours in each group of sources: class 0, class 1, the unlabelled and the target itself."""
    sums: Floats
    """For the current head, by group, from `_LEAST` to `_WEIGHTED_SCORE`."""
    spare: Floats


def empty_targets() -> Targets:
    floats = np.zeros((SELF + 1, _WEIGHTED_SCORE + 1, LANES), np.float32)
    degrees, spare = np.zeros((2, SELF + 1, LANES), np.float32)
    degrees[SELF] = 1
    return Targets(np.empty(LANES, np.int64), np.empty(LANES, np.int64), degrees, floats, spare)


@inlined
def choose(targets: Targets, rows: Integers, order: Integers, labels: Integers) -> int:
    """Takes the first of `rows[order]`, and says how many are present."""
    present = min(LANES, len(order))
    for lane in range(LANES):
        node = targets.nodes[lane] = rows[order[min(lane, present - 1)]]
        targets.labels[lane] = labels[node]
    return present


@inlined
def fetch(targets: Targets, by_node: Floats, row: int = 0) -> Lanes:
    for lane in range(LANES):
        targets.spare[row, lane] = by_node[np.uint64(targets.nodes[lane])]
    return load_padded(targets.spare, (row, 0))


@inlined
def fetch_term(targets: Targets, heads: HeadTable, term: int) -> Term:
    parts = heads.coefficients[term]
    slope, weight = fetch(targets, parts[SLOPE], 0), fetch(targets, parts[WEIGHT], 1)
    return slope, weight, fetch(targets, parts[LOW], 2), fetch(targets, parts[HIGH], 3)


@inlined
def score_of(term: Term, x: Lanes) -> Lanes:
    slope, weight, low, high = term
    return multiply_add(weight, clamp(x, low, high), slope * x)


@inlined
def degree_of(targets: Targets, group: int) -> Lanes:
    return load_padded(targets.degrees, (group, 0))


@inlined
def note_sums(targets: Targets, group: int, least: Lanes, sums: Sums) -> None:
    store_padded(targets.sums, (group, _LEAST, 0), least)
    store_padded(targets.sums, (group, _EXCESS, 0), sums[0])
    store_padded(targets.sums, (group, _SQUARES, 0), sums[1])
    store_padded(targets.sums, (group, _MESSAGE, 0), sums[2])
    store_padded(targets.sums, (group, _WEIGHTED_SCORE, 0), sums[3])


@inlined
def finish(targets: Targets, order: Integers, outputs: Floats, totals: Floats) -> Lanes:
    """Once every group's sums are noted: writes `outputs[order]`, and adds the moments and the entropy.

    Returns the weight at which γ·|N_i| is 1.
    """
    sums, present = targets.sums, min(LANES, len(order))
    size = mass = message = weighted_score = splat(0)
    for group in range(SELF + 1):
        degree = degree_of(targets, group)
        size += degree
        mass += multiply_add(
            load_padded(sums, (group, _LEAST, 0)), degree, load_padded(sums, (group, _EXCESS, 0))
        )
        message += load_padded(sums, (group, _MESSAGE, 0))
        weighted_score += load_padded(sums, (group, _WEIGHTED_SCORE, 0))
    store_padded(targets.spare, (0, 0), message / mass)
    store_padded(targets.spare, (1, 0), mass)
    store_padded(targets.spare, (2, 0), size)
    for lane in range(present):
        outputs[order[lane]] = targets.spare[0, lane]
    if totals.size:
        connected = first(present) & (size > 1)
        totals[at.ENTROPY] += total(where(connected, (log(mass) - weighted_score / mass) / log(size), 0))
        totals[at.CONNECTED] += count(connected)
        for lane in range(present):
            _add_moments(targets, np.uint64(lane), totals)
    return mass / size


@inlined
def _add_moments(targets: Targets, lane: np.uint64, totals: Floats) -> None:
    sums, label = targets.sums, targets.labels[lane]
    scale, size = 1.0 / targets.spare[1, lane], targets.spare[2, lane]
    own = sums[SELF, _LEAST, lane] * scale
    add_triple(totals, at.LOOPS, 1, own, own * own)
    totals[at.EDGES] += size - 1
    for group in range(UNLABELLED if label >= 0 else 0):
        edges, least = targets.degrees[group, lane], np.float64(sums[group, _LEAST, lane])
        excess = sums[group, _EXCESS, lane]
        weights = least * edges + excess
        squares = least * (weights + excess) + sums[group, _SQUARES, lane]
        add_triple(
            totals, at.PAIRS + 3 * (2 * label + group), edges, weights * scale, squares * scale * scale
        )
        totals[at.RELATIVE + 2 * label + group] += weights * scale * size
