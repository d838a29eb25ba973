"""The rows that people read: one model, or one head, at one point, over all its trials."""

from typing import Any, Literal, NamedTuple, NotRequired

# Pydantic, which documents these for the API, needs this TypedDict before Python 3.12.
from typing_extensions import TypedDict

from gatcore.results.records import ClassName


class Statistic(TypedDict):
    """A metric over trials. `std` needs two trials; `median` is null while the job runs."""

    mean: float | None
    std: float | None
    median: float | None
    ci95: list[float | None] | None
    """For the mean; but for `kappa_star` it is the median's, with null for an open end."""
    covers: NotRequired[str]
    """On a dataset, what is uncertain and so allowed for. Elsewhere the trials are independent draws."""
    degrees_of_freedom: NotRequired[float]
    """On a dataset, how well the interval's width is known, for widening it to another level."""


class Prediction(TypedDict):
    value: float | None
    kind: Literal["exact", "approximation", "asymptotic", "bound", "conjecture"]
    source: str


class Comparison(TypedDict):
    """This model's metrics minus the baseline's, paired by trial."""

    baseline: str
    metrics: dict[str, Statistic | None]


class Choice(TypedDict):
    """Tuned values, and the number of trials in which they did best on the validation nodes."""

    values: dict[str, Any]
    trials: int


class ResultRow(TypedDict):
    point: dict[str, Any]
    model: str
    trials: int
    metrics: dict[str, Statistic | None]
    theory: dict[str, Prediction]
    notes: list[str]
    diverged: NotRequired[int]
    censored: NotRequired[int]
    difference: NotRequired[Comparison]
    curves: NotRequired[dict[str, list[float | None]]]
    by_layer: NotRequired[list[dict[str, Statistic | None]]]
    """The `accuracy` and `class_separation` after 0, 1, 2, … layers of a stacked fixed-weight model."""
    world: NotRequired[dict[str, float]]
    """In a sampled sweep, what the point's graphs are like on average."""
    chosen: NotRequired[list[Choice]]
    """For a tuned model, the commonest first."""
    chosen_by: NotRequired[str]
    """The validation metric that decided."""


class Group(TypedDict):
    """γ over the edges of all trials."""

    count: int
    mean: float | None
    std: float | None


class ClassPair(Group):
    target: ClassName
    source: ClassName
    relative_mean: NotRequired[float]
    """The mean of γ·|N_i|, which is 1 under uniform attention. Absent if release 0.1.0 ran any trial."""


class LeftOut(TypedDict):
    """What `by_class` omits: the smaller classes, and the edges of all trials that have an end in one."""

    classes: int
    edges: int


class Histogram(TypedDict):
    """Counts of γ·|N_i|. The last bin also takes everything above it."""

    edges: list[float]
    intra: list[int]
    inter: list[int]
    sampled: bool
    """Whether the counts come from a seeded sample of target nodes."""


class AttentionRow(TypedDict):
    point: dict[str, Any]
    model: str
    layer: int
    head: int
    trials: int
    groups: dict[str, Group]
    by_class: list[ClassPair]
    left_out: NotRequired[LeftOut]
    entropy: float | None
    uniform_share: float | None
    histogram: Histogram
    rank_reversals: NotRequired[float | None]
    matrix: NotRequired[list[list[float]]]


class PointRows(NamedTuple):
    results: list[ResultRow]
    attention: list[AttentionRow]
