"""What a compute process tells its worker. It is told its `Setup`, and then one claim at a time."""

from dataclasses import dataclass
from typing import Any

from gatcore.records import Kept
from gatcore.rows import PointRows
from gatlab_store.results import Batch
from gatlab_store.settings import Settings


@dataclass(frozen=True)
class Setup:
    settings: Settings
    device: str
    threads: int


@dataclass(frozen=True)
class Ready:
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Progressed:
    share: float


@dataclass(frozen=True)
class TrialsDone:
    batches: list[Batch]
    kept: list[Kept]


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


Outcome = TrialsDone | SummaryDone | Failed | Died
Message = Ready | Progressed | Outcome
