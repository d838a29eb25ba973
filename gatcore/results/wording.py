"""How rows are put into words, in the same way for the terminal, the web page and the figures."""

import json
import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from gatcore.results.metrics import Metric
from gatcore.results.rows import ResultRow, Statistic
from gatcore.results.statistics import student_quantile

MOST_NOTES = 6
_MOST_NAMES = 6
_LONGEST_NAME = 32
# Sums of floats disagree beyond this many significant digits.
_MOST_DIGITS = 12
# A score's range ends at a small whole number, such as 0, 1 or 100.
_LARGEST_BOUND = 100
_LOST_TRIALS = {"diverged": "diverged, and are left out", "censored": "never succeeded below kappa_max"}


def denoised(value: float) -> float:
    """Without the digits that depend on the order of a sum, so that a mean rounds the same way everywhere."""
    return float(f"{value:.{_MOST_DIGITS}g}")


def scale_of(values: Iterable[float | None]) -> tuple[int, int]:
    """The power of ten of the largest value, and the decimal places that measurements of that size get."""
    largest = max((abs(value) for value in values if value and math.isfinite(value)), default=1)
    power = math.floor(math.log10(largest))
    return power, 2 - power if power < 0 else max(3 - power, 0)


def faithful_format(values: Iterable[float], digits: int, notation: Literal["e", "f", "g"]) -> str:
    """A format with at least these digits, and with more wherever rounding would mislead.

    Numbers that differ stay different, and none becomes a small whole number that it is not. So 0.9999775
    does not read as perfect, and an interval that stops just short of 0 does not seem to reach it.
    """
    exact = {denoised(value) for value in values if math.isfinite(value)}
    bounds = {round(value) for value in exact if abs(value) < _LARGEST_BOUND + 1}
    for precision in range(digits, digits + _MOST_DIGITS):
        style = f"z.{precision}{notation}"
        if len({float(format(value, style)) for value in exact} | bounds) == len(exact | bounds):
            break
    return style


def number_texts(values: Sequence[float | None]) -> list[str]:
    """Measurements that are read together, to the same decimal place. None stands for no value."""
    power, decimals = scale_of(values)
    cleaned = [value and round(value, _MOST_DIGITS - 1 - power) for value in values]
    known = [value for value in cleaned if value is not None]
    style = faithful_format(known, decimals, "f") if -5 <= power < 6 else faithful_format(known, 2, "e")
    return ["–" if value is None else format(value, style).replace("inf", "∞") for value in cleaned]


def number_text(value: float | None) -> str:
    return number_texts([value])[0]


def setting_texts(values: Sequence[Any]) -> list[Any]:
    """The values of a swept field, with each float as short text that tells it from the others."""
    style = faithful_format((value for value in values if isinstance(value, float)), 4, "g")
    return [
        format(float(format(value, style)), f".{_MOST_DIGITS}g") if isinstance(value, float) else value
        for value in values
    ]


class Estimate(NamedTuple):
    """A value with its 95% interval, if it has one. A censored value or an open end is +∞."""

    value: float | None
    interval: Sequence[float] = ()

    @classmethod
    def of_metric(cls, row: ResultRow, metric: Metric) -> "Estimate":
        if not (statistic := row["metrics"].get(metric.name)):
            return cls(None)
        value = statistic[metric.centre]
        if value is None and (censored := row.get("censored")) and 2 * censored >= row["trials"]:
            value = math.inf
        return cls(value, _ends(statistic))

    @classmethod
    def of_difference(cls, row: ResultRow, metric: str) -> "Estimate":
        """Always a mean, whatever the metric's own centre is."""
        statistic = paired_statistic(row, metric)
        return cls(statistic["mean"], _ends(statistic)) if statistic else cls(None)

    def texts(self) -> tuple[str, str]:
        """The value, and the interval by its ends."""
        value, *ends = number_texts([self.value, *self.interval])
        return value, f"[{', '.join(ends)}]" if ends else ""

    def compact_text(self) -> str:
        """With ± only where the interval really is symmetric."""
        if self.value is not None and self.interval:
            low, high = self.interval
            margin = high - self.value
            rounding = abs(self.value) / 10**_MOST_DIGITS
            if math.isfinite(margin) and math.isclose(self.value - low, margin, abs_tol=rounding):
                # The value's size is among the numbers, so that the margin cannot round to it.
                value, half, *_ = number_texts([self.value, margin, abs(self.value), low, high])
                return f"{value} ±{half}"
        return " ".join(self.texts()).strip()


def _ends(statistic: Statistic) -> list[float]:
    return [math.inf if end is None else end for end in statistic["ci95"] or []]


def paired_statistic(row: ResultRow, metric: str) -> Statistic | None:
    return row["difference"]["metrics"].get(metric) if "difference" in row else None


def is_paired(row: ResultRow, metric: str) -> bool:
    """Whether the row is compared with the baseline in this metric, even if no trial gave a difference."""
    return "difference" in row and metric in row["difference"]["metrics"]


def left_out(row: ResultRow, point: Iterable[ResultRow], metric: str) -> tuple[int, int]:
    """The least and the most trials that a paired row's difference can lack. `point` holds the baseline.

    A trial is left out if either model diverged or was censored in it. Rows count those for each model,
    but not how they overlap. Student's margin settles that, since it depends on the number of pairs.
    """
    baseline = next((it for it in point if it["model"] == row["difference"]["baseline"]), None)
    lost = [it.get("censored", 0) + it.get("diverged", 0) for it in (row, baseline) if it]
    if not any(lost):
        return 0, 0
    trials, statistic = row["trials"], paired_statistic(row, metric)
    least, most = max(lost), min(sum(lost), trials)
    if statistic is None:
        least = most = trials
    elif least < most and "covers" not in statistic:
        if statistic["std"] is None:
            least = most = trials - 1
        elif statistic["std"] > 1e-9 * abs(statistic["mean"] or 0):
            low, high = _ends(statistic)
            ratio = (high - low) / 2 / statistic["std"] * (1 - 1e-6)
            counts = range(least, min(most, trials - 2))
            least = most = least + bisect_left(counts, ratio, key=lambda it: _margin_per_std(trials - it))
    return least, most


def _margin_per_std(pairs: int) -> float:
    return student_quantile(pairs - 1) / math.sqrt(pairs)


def left_out_text(least: int, most: int) -> str:
    return "" if not most else f"{most:,} left out" if least == most else f"{least:,} to {most:,} left out"


def chosen_text(row: ResultRow, most: int = 3) -> str:
    """A tuned model's commonest winners, such as `depth 8, lr 0.01 (7 trials); depth 4, lr 0.01 (3)`."""
    choices = row.get("chosen", [])
    texts: list[str] = []
    for choice in choices[:most]:
        fields = [path.rpartition(".")[2] for path in choice["values"]]
        names = fields if len(set(fields)) == len(fields) else choice["values"]
        values = (
            it if isinstance(it, str) else json.dumps(it)
            for it in setting_texts([*choice["values"].values()])
        )
        unit = "" if texts else f" trial{'s' * (choice['trials'] > 1)}"
        texts.append(f"{', '.join(map('{} {}'.format, names, values))} ({choice['trials']:,}{unit})")
    return "; ".join(texts + [f"{len(choices) - most:,} more"] * (len(choices) > most))


class Remarks:
    """What a reader must be told of some rows, each thing once. Rows are added in sweep order."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._notes: dict[str, Counter[str]] = defaultdict(Counter)
        self._lost: dict[str, Counter[str]] = defaultdict(Counter)
        self._covered: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
        self._shows_differences = False

    def add_row(self, row: ResultRow) -> None:
        self._rows[row["model"]] += 1
        for note in dict.fromkeys(row["notes"]):
            self._notes[note][row["model"]] += 1
        for field, count in (("diverged", row.get("diverged")), ("censored", row.get("censored"))):
            if count:
                self._lost[field][row["model"]] += count

    def add_interval(self, row: ResultRow, metric: str, *, paired: bool = False) -> None:
        """Records that the interval of this metric, or of its difference, is among the numbers shown."""
        self._shows_differences |= paired and is_paired(row, metric)
        statistic = paired_statistic(row, metric) if paired else row["metrics"].get(metric)
        if statistic and statistic["ci95"]:
            quantity = f"the difference in {_short(metric)}" if paired else _short(metric)
            self._covered[statistic.get("covers", "")][row["model"], quantity] = None

    @property
    def has_intervals(self) -> bool:
        return bool(self._covered)

    def statistics(self, medians: Iterable[str]) -> str:
        """Says what a table's numbers are. `medians` names the metrics shown that go by their median."""
        names = [_short(name) for name in medians]
        centres = f"Medians for {_listed(names)}, and otherwise means" if names else "Means"
        return f"{centres}{', with 95% intervals' * self.has_intervals}."

    def coverage(self) -> list[str]:
        """A sentence for each thing that intervals cover."""
        return [f"The intervals{self._whose(phrase)} cover {phrase}." for phrase in self._covered if phrase]

    def scopes(self) -> dict[str, str]:
        """For each note, the words that follow "Note" to say which rows carry it."""
        return {note: self._scope(counts) for note, counts in self._notes.items()}

    def notes(self) -> list[str]:
        """Notes that differ only in their numbers take turns, so that they crowd out no other warning."""
        seen: Counter[str] = Counter()
        turns = {}
        for note in sorted(self._notes, key=lambda note: (-self._notes[note].total(), note)):
            seen[pattern := re.sub(r"[-+.\d]+", "", note)] += 1
            turns[note] = seen[pattern]
        chosen = sorted(turns, key=turns.__getitem__)[:MOST_NOTES]
        lines = [f"Note{self._scope(self._notes[note])}: {note}" for note in chosen]
        if more := len(turns) - len(chosen):
            lines.append(f"results.csv has {more:,} more note{'s' * (more > 1)}.")
        return lines

    def lost_trials(self) -> list[str]:
        lines = []
        for field, counts in self._lost.items():
            trials = _listed(f"{count:,} of {_short(model)}'s" for model, count in counts.items())
            lines.append(f"Note: {trials} trials {_LOST_TRIALS[field]}.")
        if self._shows_differences and "censored" in self._lost:
            lines.append("A mean difference leaves those trials out, which can even reverse its sign.")
        return lines

    def _scope(self, counts: Counter[str]) -> str:
        places = {
            model: "" if counts[model] == rows else f" at {counts[model]:,} of {rows:,} points"
            for model, rows in self._rows.items()
            if model in counts
        }
        if len(set(places.values())) > 1:
            each = [f"{_short(model)}{place or ' at every point'}" for model, place in places.items()]
            return f" on {_listed(each)}"
        everyone = len(places) == len(self._rows) > 1
        return f" on {'every model' if everyone else _listed(map(_short, places))}{max(places.values())}"

    def _whose(self, phrase: str) -> str:
        """Names the quantities or the models, whichever set this phrase's intervals apart, or else both."""
        own = self._covered[phrase]
        others = {it for other, covered in self._covered.items() if other != phrase for it in covered}
        if not others:
            return ""
        models, quantities = (dict.fromkeys(names) for names in zip(*own, strict=True))
        if not any(quantity in quantities for _, quantity in others):
            return f" of {_listed(quantities)}"
        if not any(model in models for model, _ in others):
            return f" of {_listed(map(_short, models))}"
        by_models: dict[str, list[str]] = defaultdict(list)
        for quantity in quantities:
            by_models[_listed(_short(it) for it in models if (it, quantity) in own)].append(quantity)
        groups = [f"{_listed(names)} for {owners}" for owners, names in by_models.items()]
        return f" of {_listed(groups, ', and of ')}{'' if others.isdisjoint(own) else ', at some points,'}"


def _short(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def _listed(names: Iterable[str], conjunction: str = " and ") -> str:
    *first, last = every = list(names)
    if len(every) > _MOST_NAMES:
        first, last = every[: _MOST_NAMES - 1], f"{len(every) - _MOST_NAMES + 1} more"
    return f"{', '.join(first)}{conjunction}{last}" if first else last
