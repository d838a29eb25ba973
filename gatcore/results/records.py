"""What a trial produces. Records are plain JSON values, with None for an undefined number.

The service stores them, so a field may be added here but never renamed or removed.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

ClassName = int | str
Metrics = dict[str, float | None]
KeptKind = Literal["edges", "weights", "predictions"]
Symptom = Literal["one_class", "still_improving", "own_layer_sampled", "partly_inspected"]


class ClassLimit(TypedDict):
    """Of so many `classes`, only the pairs among those `listed` are in `by_class`."""

    classes: int
    listed: list[ClassName]


class HeadRecord(TypedDict):
    """The stored form of a `HeadSummary`. Sums are [count, sum, sum of squares] of γ."""

    layer: int
    head: int
    groups: dict[str, list[float]]
    by_class: list[tuple[ClassName, ClassName, list[float]]]
    relative_by_class: NotRequired[list[float]]
    """Σ γ·|N_i| for each entry of `by_class`. Release 0.1.0 did not record it."""
    class_limit: NotRequired[ClassLimit]
    entropy: float | None
    uniform_share: float | None
    histogram: list[list[int]]
    histogram_nodes: int | None
    rank_reversals: NotRequired[float | None]
    matrix: NotRequired[list[list[float]]]
    """One dictionary graph's γ, by query and key. Rows show the first trial's."""


class CandidateRecord(TypedDict):
    values: dict[str, Any]
    """The value of each tuned path."""
    validation: float | None
    """The score that it was judged by. None if it diverged."""
    chosen: bool


class ModelRecord(TypedDict):
    metrics: Metrics
    heads: list[HeadRecord]
    diverged: NotRequired[bool]
    """Training met a non-finite number. Such a trial is counted, and left out of every mean."""
    censored: NotRequired[bool]
    """The threshold lies above the range searched: `kappa_star` is None and ranks as +∞."""
    curves: NotRequired[dict[str, list[float | None]]]
    """Series of equal length, `epoch` among them. Rows show the first trial's."""
    outcomes: NotRequired[dict[str, str]]
    """On a dataset, each metric's value on each of its nodes, in their order, packed by `outcomes.pack`."""
    by_layer: NotRequired[list[Metrics]]
    """For a stacked fixed-weight model: measures of z itself, and then of each layer's output."""
    symptoms: NotRequired[list[Symptom]]
    candidates: NotRequired[list[CandidateRecord]]
    """All of a tuned model's. The rest of the record is that of the chosen one."""
    flattened: NotRequired["ModelRecord"]
    """In a diagnosis, how the same trained network does once its attention is made uniform."""
    traits: NotRequired[dict[str, str]]
    """In a diagnosis, facts about each test node, such as its degree. They are packed like `outcomes`."""


class SplitRecord(TypedDict):
    """Which of a dataset's nodes a trial was scored on."""

    index: int
    """Trials with the same index have the same split."""
    reused: bool
    """Whether the split came with the dataset, and so may serve other trials too."""
    test_to_train: float
    """The number of test nodes, over the number of training nodes."""
    parts: dict[str, str]
    """The `test` nodes, and perhaps the `val` ones, packed by `outcomes.pack_part`."""


class TrialRecord(TypedDict):
    point: int
    trial: int
    models: dict[str, ModelRecord]
    majority: NotRequired[ModelRecord]
    """The accuracy of always guessing the commonest training class."""
    split: NotRequired[SplitRecord]


@dataclass(frozen=True)
class Kept:
    """A large extra output: an `.npz` archive that holds no pickle."""

    point: int
    model: str
    kind: KeptKind
    data: bytes
    trial: int = 0
    """Only predictions come from later trials than the first."""


class Run(NamedTuple):
    """One candidate in one trial."""

    record: ModelRecord
    kept: dict[KeptKind, bytes]


class TrialRuns(NamedTuple):
    shared: TrialRecord
    """The part of the trial's record that concerns no model."""
    runs: list[Run]


@dataclass(frozen=True)
class TrialOutput:
    record: TrialRecord
    kept: list[Kept] = field(default_factory=list)
