"""What a trial produces. Records are plain JSON values, with None for an undefined number.

The service stores them, so a field may be added here but never renamed or removed.
"""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

ClassName = int | str
Metrics = dict[str, float | None]
KeptKind = Literal["edges", "weights"]


class HeadRecord(TypedDict):
    """The stored form of a `HeadSummary`. Sums are [count, sum, sum of squares] of γ."""

    layer: int
    head: int
    groups: dict[str, list[float]]
    by_class: list[tuple[ClassName, ClassName, list[float]]]
    entropy: float | None
    uniform_share: float | None
    histogram: list[list[int]]
    histogram_nodes: int | None
    rank_reversals: NotRequired[float | None]
    matrix: NotRequired[list[list[float]]]
    """One dictionary graph's γ, by query and key. Rows show the first trial's."""


class ModelRecord(TypedDict):
    metrics: Metrics
    heads: list[HeadRecord]
    diverged: NotRequired[bool]
    """Training met a non-finite number. Such a trial is counted, and left out of every mean."""
    censored: NotRequired[bool]
    """The threshold lies above the range searched: `kappa_star` is None and ranks as +∞."""
    curves: NotRequired[dict[str, list[float | None]]]
    """Series of equal length, `epoch` among them. Rows show the first trial's."""


class TrialRecord(TypedDict):
    point: int
    trial: int
    models: dict[str, ModelRecord]


@dataclass(frozen=True)
class Kept:
    """A large extra output of trial 0: an `.npz` archive that holds no pickle."""

    point: int
    model: str
    kind: KeptKind
    data: bytes


@dataclass(frozen=True)
class TrialOutput:
    record: TrialRecord
    kept: list[Kept] = field(default_factory=list)
