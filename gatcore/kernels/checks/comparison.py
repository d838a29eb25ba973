"""Tells a fault from float32's rounding."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 1e-4


class Comparison(NamedTuple):
    name: str
    found: ArrayLike
    expected: ArrayLike
    allowed: ArrayLike | None = None
    """The largest error. By default, `TOLERANCE` times the largest expected number."""


def first_mismatch(comparisons: Iterable[Comparison]) -> str | None:
    for name, *pair, allowed in comparisons:
        found, expected = (np.asarray(numbers, float) for numbers in pair)
        if found.shape != expected.shape:
            return f"{name}: shape {found.shape} in place of {expected.shape}"
        limit = TOLERANCE * np.abs(expected).max() if allowed is None else np.asarray(allowed)
        # Written so that NaN is wrong too.
        wrong = ~(np.abs(found - expected) <= limit)
        if wrong.any():
            return f"{name}: {found[wrong][0]:.6g} in place of {expected[wrong][0]:.6g}"
    return None
