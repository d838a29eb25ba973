"""Where trials run, as opposed to what they compute."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from gatcore.datasets.dataset import Dataset
from gatcore.errors import dataset_error, spec_error
from gatcore.selfcheck import Usage

Progress = Callable[[float], None]
"""Told what share of a piece of work is done, from 0 to 1. It may be called often, so keep it cheap."""


def ignore_progress(share: float) -> None:
    return None


def part_of(progress: Progress, start: float, size: float, total: float) -> Progress:
    """Progress for the stretch of `size` units that begins at `start`, out of `total`."""
    return lambda share: progress((start + share * size) / total)


class Checkpoints(Protocol):
    """Where training keeps its state, so that a run that is cut short need not start again.

    `run` names one candidate in one trial at one point of a job, whichever shard runs it. Training ignores
    bytes that are damaged or belong to another run. It cannot tell if other software or hardware made them.
    """

    def load(self, run: str) -> bytes | None:
        """Asked once, as a training run begins."""

    def due(self) -> bool:
        """Asked after every epoch, so keep it cheap. A run that cannot be resumed saves nothing even so."""

    def save(self, run: str, data: bytes) -> None:
        """The bytes replace the run's earlier ones."""


class NoCheckpoints:
    def load(self, run: str) -> None:
        return None

    def due(self) -> bool:
        return False

    def save(self, run: str, data: bytes) -> None:
        return None


def _no_dataset(name: str) -> Dataset:
    raise dataset_error(f"no dataset is called {name!r}")


def _no_layer(name: str) -> Callable[..., Any]:
    raise spec_error("/models", f"no layer is called {name!r}")


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    """`cpu`, `cuda` or `cuda:N`."""
    backend: str | None = None
    """`reference`, `cpu` or `cuda`. By default, the fast one for the device."""
    threads: int = 1
    load_dataset: Callable[[str], Dataset] = _no_dataset
    load_layer: Callable[[str], Callable[..., Any]] = field(default=_no_layer, kw_only=True)
    """The class of a user's layer, by name."""
    run_ended: Callable[[], None] = field(default=lambda: None, kw_only=True)
    """Called whenever one model has finished one trial, for whoever limits the time that may take."""
    checkpoints: Checkpoints = field(default=NoCheckpoints(), kw_only=True)
    usage: Usage = field(default_factory=Usage, compare=False, repr=False)
    """Filled in as trials run."""

    @property
    def backend_name(self) -> str:
        """The back end that is asked for. `usage` names those that ran."""
        return self.backend or self.device.partition(":")[0]
