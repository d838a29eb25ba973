"""A claim, the readings that test it, and its verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from gatcore.results.metrics import metric_named
from gatcore.results.rows import ResultRow

Verdict = Literal["holds", "fails", "consistent", "inconsistent"]


class Reading(NamedTuple):
    """One measurement, with its 95% interval, beside the prediction."""

    x: float
    measured: float
    low: float
    high: float
    predicted: float


class Criterion(NamedTuple):
    description: str
    passes: Callable[[Sequence[Reading]], bool]
    """Given one series, by rising x."""


@dataclass(frozen=True)
class Measurement:
    """What to read from one model's rows, along the last axis of the sweep."""

    model: str
    metric: str
    rule: Criterion
    expected: float | None = None
    """The prediction, where it is not the one that the rows carry."""
    unit: Callable[[ResultRow], float] | None = None
    """What to divide both the measurement and the prediction by."""
    title: str | None = None
    paired: bool = False
    """Read the difference from the baseline, not the metric."""
    where: dict[str, Any] | None = None
    """The values of the sweep's other axes."""

    @property
    def label(self) -> str:
        fixed = (f"{path.rpartition('.')[2]} = {value}" for path, value in (self.where or {}).items())
        return ", ".join([f"{self.model}: {self.title or self.metric}", *fixed])

    def read(self, rows: Iterable[ResultRow]) -> list[Reading | None]:
        """None stands for a point with no finite measurement or no prediction."""
        fixed = (self.where or {}).items()
        return [
            self._reading(row) for row in rows if row["model"] == self.model and fixed <= row["point"].items()
        ]

    def _reading(self, row: ResultRow) -> Reading | None:
        statistic = (row["difference"]["metrics"] if self.paired else row["metrics"]).get(self.metric)
        if statistic is None or statistic["ci95"] is None:
            return None
        prediction = row["theory"].get(self.metric)
        predicted = prediction["value"] if self.expected is None and prediction else self.expected
        centre = statistic["mean" if self.paired else metric_named(self.metric).centre]
        unit = self.unit(row) if self.unit else 1.0
        numbers = [number / unit for number in (centre, *statistic["ci95"], predicted) if number is not None]
        return Reading([*row["point"].values()][-1], *numbers) if len(numbers) == 4 else None


class Check(NamedTuple):
    series: Measurement
    readings: list[Reading]
    missing: int
    """Points that gave no reading. Any such point fails the check."""
    passed: bool


@dataclass(frozen=True)
class PaperClaim:
    name: str
    source: str
    kind: Literal["exact", "approximation", "asymptotic", "bound", "conjecture", "empirical"]
    statement: str
    spec: dict[str, Any]
    series: Sequence[Measurement]

    @property
    def axis(self) -> str:
        """The swept path that readings run along."""
        return str([*self.spec["sweep"]][-1])

    def judge(self, rows: Sequence[ResultRow], job: str = "") -> "Finding":
        checks = []
        for series in self.series:
            attempts = series.read(rows)
            readings = [reading for reading in attempts if reading]
            missing = len(attempts) - len(readings)
            passed = bool(readings) and not missing and series.rule.passes(readings)
            checks.append(Check(series, readings, missing, passed))
        return Finding(self, checks, job)


class Finding(NamedTuple):
    claim: PaperClaim
    checks: list[Check]
    job: str

    @property
    def verdict(self) -> Verdict:
        passed = all(check.passed for check in self.checks)
        if self.claim.kind == "conjecture":
            return "consistent" if passed else "inconsistent"
        return "holds" if passed else "fails"
