"""Which models at one point cannot be told from the best, judging by their rows' intervals."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import scipy

from gatcore.results.metrics import Metric
from gatcore.results.rows import ResultRow, Statistic
from gatcore.results.statistics import Z, student_quantile
from gatcore.results.wording import Estimate, left_out, paired_statistic

# Trials that agree this closely differ only by the rounding of sums.
_ROUNDING = 1e-12


class Noise(NamedTuple):
    """The standard error of a value, with the degrees of freedom of that estimate."""

    error: float
    freedom: float
    exact: bool = False
    """Whether an error of 0 means that the value is certain, and not just that a few trials agreed."""

    def plus(self, other: "Noise") -> "Noise":
        """The noise in the gap between two independent values, after Welch and Satterthwaite."""
        error = math.hypot(self.error, other.error)
        inverse = sum((it.error / error) ** 4 / it.freedom for it in (self, other)) if error else 0
        return Noise(error, 1 / inverse if inverse else math.inf, self.exact and other.exact)


def leaders(
    point: Sequence[ResultRow], metric: Metric, level: float, *, on_dataset: bool
) -> list[str] | None:
    """The best model, and each one whose gap from it has a two-sided p-value above `level`.

    The list is empty where no model has a value. None means that there is no interval to judge by.
    """
    estimates = {row["model"]: Estimate.of_metric(row, metric) for row in point}
    rows = [row for row in point if row["metrics"].get(metric.name)]
    if all(estimates[row["model"]].value == math.inf for row in rows):
        return []
    for row in rows:
        # Without `covers`, a dataset's interval leaves out the choice of test nodes, and is too narrow.
        if not estimates[row["model"]].interval or (
            on_dataset and "covers" not in (row["metrics"][metric.name] or {})
        ):
            return None
    if len(rows) == 1 or not (best := best_row(rows, metric)):
        return None
    return [row["model"] for row in rows if row is best or _p_value(best, row, metric) > level]


def best_row(point: Sequence[ResultRow], metric: Metric) -> ResultRow | None:
    sign = -1 if metric.better == "lower" else 1
    rows = (row for row in point if row["metrics"].get(metric.name))
    return max(rows, key=lambda row: sign * (Estimate.of_metric(row, metric).value or 0), default=None)


def _p_value(best: ResultRow, rival: ResultRow, metric: Metric) -> float:
    ours, theirs = Estimate.of_metric(best, metric), Estimate.of_metric(rival, metric)
    if math.inf in ours.interval:
        return 1.0
    if theirs.value == math.inf:
        # A censored median leaves no gap to measure, but the numbers of censored trials can be compared.
        counts = [(row.get("censored", 0), row["trials"] - row.get("censored", 0)) for row in (best, rival)]
        return float(scipy.stats.fisher_exact(counts).pvalue)
    trials = min(map(_counted, (best, rival)))
    if metric.centre == "median":
        if min(*ours.interval, *theirs.interval) > 0:
            # Thresholds vary in proportion to their size, and a median's interval holds on any scale.
            ours, theirs = map(_logarithm, (ours, theirs))
        noises = [_noise_of_median(it, trials) for it in (ours, theirs)]
    elif (paired := _paired_p_value(best, rival, metric)) is not None:
        return paired
    else:
        noises = [
            _noise_of_mean(statistic, estimate, _counted(row))
            for row, estimate in ((best, ours), (rival, theirs))
            if (statistic := row["metrics"][metric.name])
        ]
    # Models that share a draw share its luck, so treating them as independent errs towards a tie.
    p_value = _chance_of(abs((ours.value or 0) - (theirs.value or 0)), Noise.plus(*noises))
    # Where all the trials agree, only the sign test is left.
    return 2 * 0.5**trials if p_value is None else p_value


def _paired_p_value(best: ResultRow, rival: ResultRow, metric: Metric) -> float | None:
    """None unless one of the two is the baseline, and their difference has an interval to go by."""
    for row, other in ((best, rival), (rival, best)):
        difference, statistic = Estimate.of_difference(row, metric.name), paired_statistic(row, metric.name)
        if statistic and difference.interval and row["difference"]["baseline"] == other["model"]:
            pairs = row["trials"] - left_out(row, [other], metric.name)[1]
            lead = (difference.value or 0) * (1 if (row is best) == (metric.better != "lower") else -1)
            return _chance_of(lead, _noise_of_mean(statistic, difference, pairs))
    return None


def _chance_of(lead: float, noise: Noise) -> float | None:
    """None if no noise was seen. Accuracies count whole nodes, so a few trials can agree by chance."""
    if lead <= _ROUNDING:
        return 1.0
    if noise.error <= _ROUNDING:
        return 0.0 if noise.exact else None
    return float(2 * scipy.special.stdtr(noise.freedom, -lead / noise.error))


def _logarithm(estimate: Estimate) -> Estimate:
    return Estimate(math.log(estimate.value or 1), [math.log(end) for end in estimate.interval])


def _noise_of_median(estimate: Estimate, trials: int) -> Noise:
    # Each side spans only about √n gaps between ordered trials, and a gap is worth half a degree of freedom.
    sides = _sides(estimate)
    return Noise(fmean(sides) / Z, len(sides) * math.sqrt(trials) / 2)


def _noise_of_mean(statistic: Statistic, estimate: Estimate, trials: int) -> Noise:
    is_students, trials = "covers" not in statistic, max(trials, 2)
    freedom = statistic.get("degrees_of_freedom", trials - 1 if is_students else math.inf)
    # Stretching the shorter side of a lopsided interval would overstate the evidence.
    error = max(_sides(estimate)) / student_quantile(freedom)
    if is_students:
        # Both ends may have been cut to the metric's range.
        error = max(error, (statistic["std"] or 0) / math.sqrt(trials))
    return Noise(error, freedom, exact=not is_students)


def _sides(estimate: Estimate) -> list[float]:
    """How far the interval reaches from the value, on each side that is not open."""
    return [abs(end - (estimate.value or 0)) for end in estimate.interval if end < math.inf]


def _counted(row: ResultRow) -> int:
    return row["trials"] - row.get("diverged", 0)
