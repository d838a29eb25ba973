"""What a model is, what it is given in a trial, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gatcore import seeds
from gatcore.arrays import Floats
from gatcore.cost import Cost
from gatcore.results.metrics import Metric
from gatcore.results.records import KeptKind, ModelRecord
from gatcore.results.rows import Prediction
from gatcore.runtime import Progress, Runtime
from gatcore.sources.sample import Sample
from gatcore.sources.source import Need, Size, Source
from gatcore.specs.section import UNSWEPT, Section


@dataclass(frozen=True, eq=False)
class Point:
    """A spec at one point of its sweep."""

    index: int
    coordinates: dict[str, Any]
    """The value of each swept path, in the sweep's order."""
    kind: str
    data: Source
    models: Sequence["Model"]
    settings: Section | None
    """The kind's own section: `training` or `threshold`."""
    seed: int
    keep: Sequence[KeptKind]


@dataclass(frozen=True, eq=False)
class Trial:
    """One seeded draw at one point."""

    point: Point
    index: int
    sample: Sample
    runtime: Runtime
    shared: dict[str, Any]
    """Room for what models derive from the sample. It lasts as long as trials share that sample."""
    candidate: int = 0
    """The place, among all the job's candidates, of the one that is being asked for its answer."""

    def generator(self, purpose: str) -> np.random.Generator:
        return seeds.generator(self.point.seed, self.index, purpose)

    def keeps(self, output: KeptKind) -> bool:
        return self.index == 0 and output in self.point.keep


@dataclass(frozen=True, eq=False)
class Answer:
    """What a model made of one trial. The metrics of its predictions are added for it."""

    scores: Floats | None
    """Each node's logits, or for two classes one number that is positive for class 1."""
    record: ModelRecord = field(default_factory=lambda: ModelRecord(metrics={}, heads=[]))
    kept: dict[KeptKind, bytes] = field(default_factory=dict)
    flattened: Floats | None = None
    """The scores of the same trained network once its attention is made uniform, if they were asked for."""
    are_logits: bool = True
    """If not, the scores only rank the classes, and give no probabilities."""


class Model(Section):
    """An entry of a spec's `models`. Its pydantic fields are its options, and can be swept.

    Its module must import neither torch nor numba, because the API loads it. The members have long names
    so that they leave the short ones to options.
    """

    type: Annotated[str, UNSWEPT]
    name: Annotated[str, Field(min_length=1, max_length=100), UNSWEPT]

    needs: ClassVar[Need] = "labels"
    """The least that a source must offer it."""
    classifies_nodes: ClassVar[bool] = True
    varies_with_seed: ClassVar[bool] = True
    """False if the same sample always gets the same answer, which then need not be computed again."""
    cost_is_known: ClassVar[bool] = True
    """False if `estimate_cost` is only a guess. Each of its runs then gets a shard to itself."""
    reported_metrics: ClassVar[Sequence[Metric]] = ()
    """The metrics of its own that it reports."""

    def check(self, data: Source) -> None:
        """Raises `FieldError` where an option does not suit the data."""

    def required_layer(self) -> str | None:
        """The name of a layer that is not gatlab's own, and that a worker must have to run this model."""
        return None

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        """One trial, without drawing the data."""
        return Cost(0, 0)

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        """Theory's value for each metric that has one."""
        return {}

    def notes_for_readers(self, point: Point) -> list[str]:
        return []

    def advice_for_failure(self, point: Point) -> str:
        """What to try when it does no better than guessing the commonest class."""
        return ""

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        """Every model writes this but the fixed-weight ones, which are answered together."""
        raise NotImplementedError
