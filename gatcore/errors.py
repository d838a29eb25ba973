"""Errors that blame the user's input and say what to change."""

from collections.abc import Iterable
from typing import NamedTuple


class Fault(NamedTuple):
    """One thing wrong with an input: a JSON pointer to the field, and the cause."""

    pointer: str
    detail: str


def pointer(*path: str | int) -> str:
    """The RFC 6901 pointer to a nested field."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


class InputError(ValueError):
    """Input that cannot be used. The message is one line that covers every fault."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        # The faults are the only argument, so that the error survives a trip between processes.
        super().__init__(self.faults)

    def __str__(self) -> str:
        return "; ".join(f"{at}: {detail}" if at else detail for at, detail in self.faults)


class SpecError(InputError):
    """A spec that is invalid or past a limit. Each of its `faults` has a `pointer` and a `detail`."""


class DatasetError(InputError):
    """A dataset that is unreadable, unknown or past a limit. It has `faults`, as a `SpecError` does."""


def spec_error(at: str, detail: str) -> SpecError:
    return SpecError([Fault(at, detail)])


def dataset_error(detail: str, at: str = "") -> DatasetError:
    return DatasetError([Fault(at, detail)])
