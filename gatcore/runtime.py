"""Where trials run, as opposed to what they compute."""

from collections.abc import Callable
from dataclasses import dataclass

from gatcore.datasets.dataset import Dataset
from gatcore.errors import dataset_error

Progress = Callable[[float], None]
"""Told what share of a piece of work is done, from 0 to 1. It may be called often, so keep it cheap."""


def ignore_progress(share: float) -> None:
    return None


def part_of(progress: Progress, start: float, size: float, total: float) -> Progress:
    """Progress for the stretch of `size` units that begins at `start`, out of `total`."""
    return lambda share: progress((start + share * size) / total)


def _no_dataset(name: str) -> Dataset:
    raise dataset_error(f"no dataset is called {name!r}")


@dataclass(frozen=True)
class Runtime:
    device: str = "cpu"
    """`cpu`, `cuda` or `cuda:N`."""
    backend: str | None = None
    """`reference`, `cpu` or `cuda`. By default, the fast one for the device."""
    threads: int = 1
    load_dataset: Callable[[str], Dataset] = _no_dataset

    @property
    def backend_name(self) -> str:
        return self.backend or self.device.partition(":")[0]
