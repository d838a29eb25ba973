"""What one trial is expected to take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

_SECONDS_PER_COPY = 5e-4
"""Roughly, to store a repeated trial's record and count it. No benchmark checks it."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    """On one CPU thread."""
    memory_bytes: float
    """The peak, beyond what the loaded libraries hold."""
    coefficients: float = 0
    """How many rows `keep: ["edges"]` would give, over all models, layers and heads."""
    gpu_seconds: float | None = None
    """On one data-centre GPU, where that differs enough to matter for limits and shard sizes."""
    blame: str = "/data"
    """The part of the spec to point at, should the cost pass a limit."""
    distinct_trials: int | None = None
    """After so many trials they repeat, and are only copied. None if they never do."""
    weight_bytes: float = 0
    """The size of what `keep: ["weights"]` would give, over all models."""
    longest_share: float = 1
    """The share of the time that the slowest model takes, where the limit holds for each on its own."""
    advice: str = ""
    """How to do with less memory."""

    def total_seconds(self, device: str, trials: int) -> float:
        computed = min(trials, self.distinct_trials or trials)
        return computed * self.seconds_on(device) + (trials - computed) * _SECONDS_PER_COPY

    def at_speed(self, speed: float) -> "Cost":
        return replace(self, seconds=self.seconds / speed, gpu_seconds=self.seconds_on("cuda") / speed)

    def seconds_on(self, device: str) -> float:
        """For a spec's `device`. With `auto` a CPU may take the job, so its time counts."""
        return (self.gpu_seconds if device == "cuda" else None) or self.seconds


@dataclass(frozen=True)
class Speeds:
    """How many times as fast as the estimates assume each slot is, by device and kind of work."""

    measured: Mapping[tuple[str, str], Sequence[float]] = field(default_factory=dict)

    def usual(self, device: str, trains: bool) -> float:
        return fmean(self._of(device, trains) or [1])

    def best(self, device: str, trains: bool) -> float | None:
        """What a refusal may rest on. None for a GPU that nobody has measured.

        A slow processor refuses nothing more, since its threads may make up for it.
        """
        return max([*self._of(device, trains), *([] if device == "cuda" else [1])], default=None)

    def _of(self, device: str, trains: bool) -> Sequence[float]:
        return self.measured.get(("cuda" if device == "cuda" else "cpu", work_of(trains)), ())


def work_of(trains: bool) -> str:
    return "trained" if trains else "fixed"


def one_after_another(costs: Sequence[Cost]) -> Cost:
    """Times add, and the largest part sets the memory."""
    return Cost(
        seconds=sum(cost.seconds for cost in costs),
        memory_bytes=max(cost.memory_bytes for cost in costs),
        coefficients=sum(cost.coefficients for cost in costs),
        gpu_seconds=sum(cost.seconds_on("cuda") for cost in costs),
        weight_bytes=sum(cost.weight_bytes for cost in costs),
        advice=max(costs, key=lambda cost: cost.memory_bytes).advice,
    )


def keeping_one(costs: Sequence[Cost]) -> Cost:
    """A model's candidates all run, but only the winner's outputs are kept."""
    return replace(
        one_after_another(costs),
        coefficients=max(cost.coefficients for cost in costs),
        weight_bytes=max(cost.weight_bytes for cost in costs),
    )
