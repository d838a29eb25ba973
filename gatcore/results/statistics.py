"""Means, medians and their 95% intervals."""

import math
import statistics
from collections.abc import Sequence

import numpy as np
import scipy

from gatcore.results.rows import Statistic

Moments = list[float]
"""Count, sum, and sum of squared deviations from the mean."""

_UPPER_TAIL = 0.975
Z = 1.959963984540054
"""The normal quantile at that tail."""


def moments_of(value: float | None) -> Moments:
    return [0, 0.0, 0.0] if value is None else [1, value, 0.0]


def merge_moments(first: Moments, second: Moments) -> Moments:
    """Chan's update, which stays accurate where a plain sum of squares would cancel."""
    if not first[0] or not second[0]:
        return first if first[0] else second
    count = first[0] + second[0]
    gap = first[1] / first[0] - second[1] / second[0]
    return [count, first[1] + second[1], first[2] + second[2] + gap * gap * first[0] * second[0] / count]


def mean_of(moments: Moments) -> float | None:
    return moments[1] / moments[0] if moments[0] else None


def describe(moments: Moments, values: Sequence[float] | None) -> Statistic | None:
    """The mean with Student's interval, and the median where the values themselves are known."""
    count, total, deviations = moments
    if not count:
        return None
    mean = total / count
    median = float(statistics.median(values)) if values else None
    if count == 1:
        return {"mean": mean, "std": None, "median": median, "ci95": None}
    std = math.sqrt(deviations / (count - 1))
    margin = student_quantile(count - 1) * std / math.sqrt(count)
    return {"mean": mean, "std": std, "median": median, "ci95": [mean - margin, mean + margin]}


def student_quantile(degrees_of_freedom: float) -> float:
    return float(scipy.special.stdtrit(degrees_of_freedom, _UPPER_TAIL))


def wilson_interval(successes: float, count: float) -> list[float | None]:
    centre = (successes + Z * Z / 2) / (count + Z * Z)
    margin = Z * math.sqrt(successes * (count - successes) / count + Z * Z / 4) / (count + Z * Z)
    return [centre - margin if successes else 0.0, centre + margin if successes < count else 1.0]


def paired_interval(difference: float, variance: float, pairs: float, reach: float) -> list[float | None]:
    """For the mean of differences that lie within ±`reach`, given that mean's variance.

    As in Wilson's interval, each candidate is judged by the variance that it would give (Quesenberry and
    Hurst 1964). For right-or-wrong outcomes it therefore excludes 0 exactly when McNemar's test rejects.
    Pairs unlike any that were seen can make up z² / (n + z²) of all, so it reaches at least that far.
    """
    unseen = Z * Z / (pairs + Z * Z)
    centre = difference * (1 - unseen)
    margin = math.sqrt(Z * Z * max(variance, 0) * (1 - unseen) + (difference * unseen) ** 2)
    margin = max(margin, unseen * reach)
    return [max(centre - margin, -1.0), min(centre + margin, 1.0)]


def censored_median(values: Sequence[float], censored: int) -> tuple[float | None, list[float | None] | None]:
    """The median and its interval from order statistics, with censored draws ranked as +∞.

    An infinite value is None. Below six draws, no pair of them covers the median 95% of the time.
    """
    ranked = [*sorted(values), *[math.inf] * censored]
    count = len(ranked)
    outside = int(
        np.searchsorted(scipy.special.bdtr(np.arange(count), count, 0.5), 1 - _UPPER_TAIL, side="right")
    )
    median = (ranked[(count - 1) // 2] + ranked[count // 2]) / 2
    interval = [_finite(ranked[outside - 1]), _finite(ranked[-outside])] if outside else None
    return _finite(median), interval


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
