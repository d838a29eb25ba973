"""Rules that turn readings into a pass or a fail.

A report holds over a hundred readings, and one 95% interval in twenty misses by chance. So sampling
error here means the interval doubled about its centre: about four standard errors.
"""

from collections.abc import Sequence

import numpy as np

from gatcore.studies.verify.claim import Criterion, Reading

_WIDENING = 2
# Trials that all agree have an interval of no width, and float32 kernels need some.
_ROUNDING = 1e-6


def _excess(reading: Reading) -> float:
    """How far the measurement lies above the prediction, beyond sampling error."""
    return reading.measured - _WIDENING * (reading.measured - reading.low) - reading.predicted - _ROUNDING


def _shortfall(reading: Reading) -> float:
    return reading.predicted - reading.measured - _WIDENING * (reading.high - reading.measured) - _ROUNDING


def _gap(reading: Reading) -> float:
    return max(_excess(reading), _shortfall(reading), 0.0)


EQUALS = Criterion(
    "equals the prediction at every point, within sampling error",
    lambda readings: all(_gap(reading) == 0 for reading in readings),
)
AT_MOST = Criterion(
    "never passes the prediction by more than sampling error",
    lambda readings: all(_excess(reading) <= 0 for reading in readings),
)
ABOVE = Criterion(
    "has its whole interval above the prediction at every point",
    lambda readings: all(reading.low > reading.predicted for reading in readings),
)
BELOW = Criterion(
    "has its whole interval below the prediction at every point",
    lambda readings: all(reading.high < reading.predicted for reading in readings),
)
EXACTLY = Criterion(
    "equals the prediction in every trial",
    lambda readings: all(reading.low == reading.high == reading.predicted for reading in readings),
)


def within(tolerance: float) -> Criterion:
    return Criterion(
        f"is within {tolerance} of the prediction at every point, beyond sampling error",
        lambda readings: all(_gap(reading) <= tolerance for reading in readings),
    )


def approaches(tolerance: float) -> Criterion:
    def passes(readings: Sequence[Reading]) -> bool:
        first, last = readings[0], readings[-1]
        ends_near = abs(last.measured - last.predicted) <= tolerance
        return ends_near and _gap(last) <= abs(first.measured - first.predicted)

    return Criterion(
        f"draws no further from the prediction as n grows, and ends within {tolerance} of it", passes
    )


def ends_at_most(tolerance: float) -> Criterion:
    def passes(readings: Sequence[Reading]) -> bool:
        first, last = readings[0], readings[-1]
        ends_near = last.measured - last.predicted <= tolerance
        return ends_near and _excess(last) <= max(first.measured - first.predicted, 0)

    return Criterion(
        f"gains nothing on the prediction as n grows, and ends at most {tolerance} above it", passes
    )


def levels_off(tolerance: float) -> Criterion:
    """For a ratio that should settle on a constant near 1, where the claim gives only an order."""

    def passes(readings: Sequence[Reading]) -> bool:
        last = readings[-1]
        return abs(_exponent(readings)) <= tolerance and abs(last.measured - last.predicted) <= tolerance

    return Criterion(
        f"has a log-log slope in n within ±{tolerance}, and ends within {tolerance} of 1", passes
    )


def keeps_order(exponent: float) -> Criterion:
    """For a ratio to a predicted scale, which may be any constant but must not die away."""
    return Criterion(
        f"does not fall faster than n^−{exponent}, by a log-log fit of the medians",
        lambda readings: _exponent(readings) >= -exponent,
    )


def _exponent(readings: Sequence[Reading]) -> float:
    sizes, ratios = np.log([(reading.x, reading.measured) for reading in readings]).T
    return float(np.polyfit(sizes, ratios, 1)[0])
