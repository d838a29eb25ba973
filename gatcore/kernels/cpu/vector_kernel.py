"""Attention in any world: each source's values lie in half of the lanes, and are fetched by its number.

It takes any number of classes, any graph, scores on edges, and heads without loops. The kernels for two
classes are quicker, because they put sixteen edges or targets in the lanes and never look up a node.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.graphs import CsrGraph
from gatcore.kernels import totals as at
from gatcore.kernels.cpu.gather import aligned_zeros
from gatcore.kernels.cpu.jit import inlined, kernel
from gatcore.kernels.cpu.listing import Listing, Near, empty_near, list_row, listing_of
from gatcore.kernels.cpu.row_kernel import NO_SCORE, add_triple, histogram_bin
from gatcore.kernels.cpu.runs import RUN
from gatcore.kernels.cpu.vector_scores import Heads, is_flat, load_four, pack_heads, score_row
from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.totals import ClassTable
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH
from gatcore.simd.lanes import (
    HALF,
    LANES,
    count,
    exp,
    first,
    gather,
    largest,
    load_padded,
    lower_halves,
    maximum,
    multiply_add,
    splat,
    store_padded,
    total,
    where,
)

_SHORT_RUN = 4


class Room(NamedTuple):
    """One thread's notes on the current row and head."""

    near: Near
    scores: Floats
    weights: Floats
    """γ up to a factor, and then zeros."""
    lanes: Floats


def block_runner(
    problem: AttentionInput, rows: Integers, binned: Integers | None, outputs: Floats, table: ClassTable
) -> Callable[[tuple[int, int]], Floats]:
    """As `blocks.block_runner`."""
    graph, heads = listing_of(problem.graph, problem.labels), pack_heads(problem.heads)
    values = np.concatenate([problem.values.ravel(), np.zeros(LANES)], dtype=np.float32)
    longest = int(np.diff(graph.indptr).max()) if isinstance(problem.graph, CsrGraph) else problem.graph.nodes
    by_column = outputs.reshape(*outputs.shape[:2], problem.values[0].size)
    is_binned = np.zeros(problem.graph.nodes, bool)
    if binned is not None:
        is_binned[binned] = True

    def run_block(span: tuple[int, int]) -> Floats:
        totals = np.zeros((len(outputs), 0 if binned is None else table.length))
        room = Room(empty_near(graph, longest), *aligned_zeros(3, (longest // LANES + 3) * LANES))
        attend_vectors(graph, heads, values, rows, span, table, is_binned, room, by_column, totals)
        return totals

    return run_block


@kernel
def attend_vectors(
    graph: Listing,
    heads: Heads,
    values: Floats,
    rows: Integers,
    span: tuple[int, int],
    table: ClassTable,
    binned: Mask,
    room: Room,
    outputs: Floats,
    totals: Floats,
) -> None:
    """Writes `outputs[head, k]` for each k in the span. Adds to `totals[head]`, unless that is empty."""
    near, scores, weights, _ = room
    for k in range(*span):
        target = rows[k]
        degree, runs = list_row(graph, target, near)
        for head in range(len(heads.forms)):
            size = degree + heads.self_loops[head]
            outputs[head, k] = 0
            if not size:
                continue
            flat = is_flat(heads, head)
            if flat:
                mass, entropy = _weigh_equally(size, weights)
            else:
                score_row(graph, heads, head, target, near, (degree, runs), scores)
                mass, entropy = _weigh(heads.softmax[head], size, scores, weights)
            _add_messages(values, size, 1 / mass, room, outputs[head, k])
            if not totals.size:
                continue
            sums, label = totals[head], graph.labels[target]
            if size > degree:
                add_triple(sums, at.LOOPS, 1, weights[degree] / mass, (weights[degree] / mass) ** 2)
            if size > 1:
                sums[at.ENTROPY] += entropy / math.log(size)
                sums[at.CONNECTED] += 1
            sums[at.EDGES] += degree
            sums[at.UNIFORM] += degree if flat else _count_uniform(degree, mass / size, weights)
            if label >= 0:
                scaling, sign = (1 / mass, size, flat), heads.edge_signs[head]
                _add_runs(label, runs, scaling, sign, table, binned[target], room, sums)


@inlined
def _weigh_equally(size: int, weights: Floats) -> tuple[float, float]:
    for place in range(0, size, LANES):
        store_padded(weights, (place,), splat(1))
    store_padded(weights, (size,), splat(0))
    return float(size), math.log(size)


@inlined
def _weigh(softmax: bool, size: int, scores: Floats, weights: Floats) -> tuple[float, float]:
    """Returns what the weights must be divided by, and the entropy of γ."""
    store_padded(scores, (size,), splat(NO_SCORE if softmax else 0))
    if not softmax:
        for place in range(0, size, LANES):
            store_padded(weights, (place,), load_padded(scores, (place,)))
        return 1.0, 0.0
    peaks = splat(NO_SCORE)
    for place in range(0, size, LANES):
        peaks = maximum(peaks, load_padded(scores, (place,)))
    peak, mass, weighted_score = largest(peaks), 0.0, 0.0
    for run in range(0, size, RUN):
        masses = weighted_scores = splat(0)
        for place in range(run, min(run + RUN, size), LANES):
            score = load_padded(scores, (place,)) - peak
            weight = exp(score)
            store_padded(weights, (place,), weight)
            masses, weighted_scores = masses + weight, multiply_add(weight, score, weighted_scores)
        mass, weighted_score = mass + total(masses), weighted_score + total(weighted_scores)
    return mass, math.log(mass) - weighted_score / mass


@inlined
def _add_messages(values: Floats, size: int, scale: float, room: Room, output: Floats) -> None:
    columns = len(output)
    if columns == 1:
        output[0] = scale * _single_message(values, size, room.near.nodes, room.weights)
        return
    for column in range(0, columns, HALF):
        for run in range(0, size, RUN // 4):
            first_sums = second_sums = splat(0)
            for place in range(run, min(run + RUN // 4, size), 4):
                a, b, c, d = load_four(values[column:], columns, room.near.nodes, place)
                gamma = room.weights[np.uint64(place) :]
                first_sums = multiply_add(lower_halves(a, b), lower_halves(gamma[0], gamma[1]), first_sums)
                second_sums = multiply_add(lower_halves(c, d), lower_halves(gamma[2], gamma[3]), second_sums)
            store_padded(room.lanes, (0,), first_sums + second_sums)
            for lane in range(min(HALF, columns - column)):
                output[column + lane] += scale * (room.lanes[lane] + room.lanes[HALF + lane])


@inlined
def _single_message(values: Floats, size: int, nodes: Integers, weights: Floats) -> float:
    """With two classes, half a vector for each source would be seven eighths waste."""
    message = 0.0
    for run in range(0, size, RUN):
        partial = splat(0)
        for place in range(run, min(run + RUN, size), LANES):
            partial = multiply_add(gather(values, nodes, place), load_padded(weights, (place,)), partial)
        message += total(partial)
    return message


@inlined
def _count_uniform(degree: int, uniform_weight: float, weights: Floats) -> int:
    low, high, within = at.UNIFORM_LOW * uniform_weight, at.UNIFORM_HIGH * uniform_weight, 0
    for place in range(0, degree, LANES):
        weight = load_padded(weights, (place,))
        chosen = (weight > low) & (weight < high)
        within += count(chosen) if place + LANES <= degree else count(chosen & first(degree - place))
    return within


@inlined
def _add_runs(
    label: int,
    runs: int,
    scaling: tuple[float, int, bool],
    sign: float,
    table: ClassTable,
    is_binned: bool,
    room: Room,
    sums: Floats,
) -> None:
    """`scaling` is the factor that turns a weight into γ, |N_i|, and whether all weights are 1."""
    (scale, size, flat), side, own = scaling, len(table.listed), table.places[label]
    stop: Any = 0
    for run in range(runs):
        start, stop, other = stop, np.int64(room.near.run_stops[run]), room.near.run_classes[run]
        if other < 0:
            continue
        is_inter, place = other != label, table.places[np.uint64(other)]
        mass, squares, called = _run_sums(start, stop, sign, flat, room)
        cell = np.uint64(
            at.TOTALS + at.CELL * (side * own + place if min(own, place) >= 0 else side**2 + is_inter)
        )
        by_pair = sums[cell:]
        add_triple(by_pair, 0, stop - start, mass * scale, squares * scale * scale)
        by_pair[3] += mass * scale * size
        sums[np.uint64(at.CALLED + is_inter)] += called
        for edge in range(np.uint64(start), np.uint64(stop if is_binned else start)):
            position = room.weights[edge] * (scale * size / HISTOGRAM_WIDTH)
            sums[np.uint64(at.HISTOGRAM + HISTOGRAM_BINS * is_inter + histogram_bin(position))] += 1


@inlined
def _run_sums(start: int, stop: int, sign: float, flat: bool, room: Room) -> tuple[float, float, int]:
    """Of the weights, of their squares, and of the edges that are called intra-class."""
    if flat:
        return np.float64(stop - start), np.float64(stop - start), 0
    mass, squares, called, scores, weights = 0.0, 0.0, 0, room.scores, room.weights
    if stop - start <= _SHORT_RUN:
        for edge in range(np.uint64(start), np.uint64(stop)):
            weight = np.float64(weights[edge])
            mass, squares, called = (
                mass + weight,
                squares + weight * weight,
                called + (scores[edge] * sign > 0),
            )
        return mass, squares, called
    # Only the last vector needs a mask.
    last = stop - 1 - (stop - 1 - start) % LANES
    inside = first(stop - last)
    masses = where(inside, load_padded(weights, (last,)), 0)
    for place in range(start, last, LANES):
        masses += load_padded(weights, (place,))
    if sign:
        called = count(inside & (load_padded(scores, (last,)) * sign > 0))
        for place in range(start, last, LANES):
            called += count(load_padded(scores, (place,)) * sign > 0)
    mass = np.float64(total(masses))
    # Raw float32 squares would lose a small variance.
    mean = mass / (stop - start)
    deviation = where(inside, load_padded(weights, (last,)) - mean, 0)
    scatter = deviation * deviation
    for place in range(start, last, LANES):
        deviation = load_padded(weights, (place,)) - mean
        scatter = multiply_add(deviation, deviation, scatter)
    return mass, mass * mean + total(scatter), called
