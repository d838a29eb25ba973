"""Loops over one group's stretch of a row buffer: whole vectors, from `start` until past `stop`.

Masking the last vector inside a loop would slow every step of it. Instead, `pad` fills the lanes past
`stop` with a number that the next loop can safely take in.
"""

from gatcore.arrays import Floats
from gatcore.kernels.cpu.jit import inlined
from gatcore.simd.lanes import LANES, count, first, load_padded, splat, store_padded, total, where

RUN = 128 * LANES
"""A float32 sum moves into float64 after this many terms, so its error does not grow with the degree."""


@inlined
def pad(numbers: Floats, stop: int, filler: float) -> None:
    last = stop - stop % LANES
    store_padded(numbers, (last,), where(first(stop - last), load_padded(numbers, (last,)), filler))


@inlined
def plain_sum(numbers: Floats, start: int, stop: int) -> float:
    """Needs no padding, and leaves it alone."""
    result = 0.0
    for run in range(start, stop, RUN):
        partial = splat(0)
        for place in range(run, min(run + RUN, stop), LANES):
            partial += where(first(stop - place), load_padded(numbers, (place,)), 0)
        result += total(partial)
    return result


@inlined
def scatter(numbers: Floats, start: int, stop: int, mean: float) -> float:
    """Σ (number − mean)². Raw float32 squares would lose a small variance. Overwrites the padding."""
    pad(numbers, stop, mean)
    result = 0.0
    for run in range(start, stop, RUN):
        squares = splat(0)
        for place in range(run, min(run + RUN, stop), LANES):
            deviation = load_padded(numbers, (place,)) - mean
            squares += deviation * deviation
        result += total(squares)
    return result


@inlined
def count_above(numbers: Floats, start: int, stop: int, extremes: tuple[float, float], bound: float) -> int:
    """The padding must not exceed `bound`. Often the row's least and greatest number settle the count."""
    least, most = extremes
    if least > bound:
        return stop - start
    above = 0
    if most > bound:
        for place in range(start, stop, LANES):
            above += count(load_padded(numbers, (place,)) > bound)
    return above
