"""The form of a diagnosis. Scores are shares from 0 to 1, and only the sentences speak of points."""

from typing import Any, Literal

# Pydantic, which documents these for the API, needs this TypedDict before Python 3.12.
from typing_extensions import TypedDict

Verdict = Literal["helps", "hurts", "no_evidence"]


class Gain(TypedDict):
    """One side's test score minus the other's, paired by trial and by node."""

    difference: float
    ci95: list[float] | None


class Finding(TypedDict):
    verdict: Verdict
    difference: float
    ci95: list[float]
    covers: str
    """What is uncertain, and so allowed for by the interval."""
    least_margin: float
    """The half-width that the interval would keep after any number of trials."""
    settled_by: Literal["effort", "labels"] | None
    """Where there is no evidence, what could tell from 0 a difference that is not yet ruled out."""


class Question(Finding):
    question: str
    answer: str
    explanation: str


class GraphFacts(TypedDict):
    nodes: int
    labelled_nodes: int
    labelled_edges: float | None
    """Between labelled nodes, with each direction counted. Like the measures below, it is a trials' mean."""
    classes: int
    features: int
    edge_features: int
    """How many numbers each edge has. The attention families used them."""
    edge_weights: bool
    """Whether that is one number which is never negative. Plain convolution then used it too."""
    homophily: float | None
    adjusted_homophily: float | None
    label_informativeness: float | None
    feature_edge_auc: float | None


class Family(TypedDict):
    """`score` is that of each trial's winner. The rest is about the candidate that validated best overall."""

    score: float
    ci95: list[float] | None
    model: dict[str, Any]
    estimated_seconds: float
    """To train it once on one thread, if it never stops early."""
    estimated_memory_bytes: int


class Ceiling(Gain):
    """A network that is told every label, against no attention."""

    score: float
    t: float
    """The commonest winner. A negative one favours the neighbours of other classes."""


class Use(Gain):
    """The best attention network, against itself with uniform attention at test time."""

    entropy: float | None
    """The mean over its layers and heads; 1 if uniform."""
    least_entropy: float | None
    """That of its sharpest head."""


class Band(Gain):
    """The gain of attention on the test nodes whose value lies from `low` to `high`."""

    low: float
    high: float
    nodes: float
    """How many a trial tests, on average."""


class Advice(TypedDict):
    family: str
    text: str
    spec: dict[str, Any]


class TwinSweep(TypedDict):
    """A sweep of the features' strength on a block model that is fitted to the dataset."""

    text: str
    spec: dict[str, Any]


class Report(TypedDict):
    """Until two trials have finished there are no `questions`, and whatever depends on them is empty."""

    metric: str
    effort: str
    trials: int
    """Those that have finished, out of `planned_trials`."""
    planned_trials: int
    complete: bool
    summary: str
    questions: dict[str, Question]
    graph: GraphFacts
    families: dict[str, Family]
    ceiling: Ceiling | None
    use: Use | None
    why: list[str]
    where: dict[str, list[Band]]
    advice: Advice | None
    twin: TwinSweep | None
    warnings: list[str]
    notes: list[str]
    """On the method."""
