"""A spec at one point of its sweep, and the shape that every kind of experiment has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.limits import Limits
from gatcore.records import KeptKind, TrialOutput
from gatcore.rows import Prediction
from gatcore.runtime import Progress, Runtime
from gatcore.specs.section import DataSpec, ModelOptions, Section


@dataclass(frozen=True, eq=False)
class Point:
    index: int
    coordinates: dict[str, Any]
    """The value of each swept path, in the sweep's order."""
    data: DataSpec
    models: Sequence[ModelOptions]
    settings: Section | None
    """The kind's own section: `training` or `threshold`."""
    seed: int
    keep: Sequence[KeptKind]


Work = Sequence[tuple[Point, int]]
"""Pairs of a point and a trial index."""

Runner = Callable[[Work, Runtime, Progress], Iterator[TrialOutput]]
"""Yields one output for each pair, in order. Progress is the share of all the work."""


@dataclass(frozen=True)
class Kind:
    """All that validation, planning and reporting know about one kind of experiment."""

    sources: Mapping[str, type[DataSpec]]
    models: Mapping[str, type[ModelOptions]]
    default_models: Callable[[DataSpec], Sequence[str]]
    settings: tuple[str, type[Section]] | None
    """The name and class of the kind's own section."""
    keeps: Sequence[KeptKind]
    assess: Callable[[Point, DatasetFacts | None, Limits], Cost]
    """One trial's cost. Raises `SpecError` where the parts do not fit together or pass the node limit."""
    predict: Callable[[Point, ModelOptions], dict[str, Prediction]]
    """Theory's value for each metric that has one."""
    notes: Callable[[Point], list[str]]
    """What a reader of this point's rows should know."""
    runner: str
    """`module:function` of the `Runner`, named rather than imported because it loads torch or numba."""
