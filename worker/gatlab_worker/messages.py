"""What a compute process tells its worker. It is told its `Setup`, and then one claim at a time."""

from dataclasses import dataclass
from typing import Any

from gatcore.experiments.keys import Environment
from gatcore.experiments.own_layers import LayerVersion
from gatcore.results.rows import PointRows
from gatlab_store.data.results import PackedTrials
from gatlab_store.settings import Settings


@dataclass(frozen=True)
class Setup:
    settings: Settings
    device: str
    threads: int
    layers: tuple[LayerVersion, ...] = ()
    """The users' layers that it may run."""
    measured: frozenset[str] = frozenset()
    """The kinds of work at which an earlier process of the slot has been timed."""


@dataclass(frozen=True)
class Listed:
    """The names in a layers' file. It is the only message of a process that is told a `Snapshot` instead."""

    names: list[str]


@dataclass(frozen=True)
class Ready:
    provenance: dict[str, Any]
    environment: Environment


@dataclass(frozen=True)
class Progressed:
    share: float
    run_started: float
    """When the model in hand began its trial, by the monotonic clock, which all processes share."""
    idle_bytes: int
    """The memory that the process held before the shard."""


@dataclass(frozen=True)
class Measured:
    work: str
    speed: float


@dataclass(frozen=True)
class Saved:
    key: str
    data: bytes


@dataclass(frozen=True)
class TrialsDone:
    packed: list[PackedTrials]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class NotStored:
    """The shard counted on stored runs that are gone, or that were made in another environment."""


@dataclass(frozen=True)
class SummaryDone:
    rows: dict[int, PointRows]


@dataclass(frozen=True)
class Failed:
    error: str


@dataclass(frozen=True)
class Died:
    """The one message that the worker writes for the process."""

    cause: str


Outcome = TrialsDone | NotStored | SummaryDone | Failed | Died
Message = Ready | Listed | Progressed | Measured | Saved | Outcome
