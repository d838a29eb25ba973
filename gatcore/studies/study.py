"""What a study is."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from gatcore.results.rows import ResultRow

Report = TypeVar("Report")


class Finished(NamedTuple):
    """The rows of one spec, and the job that gave them."""

    rows: Sequence[ResultRow]
    job: str


class Study(ABC, Generic[Report]):
    """Specs go in and a report comes out. A study computes nothing itself, so any service can run it."""

    @abstractmethod
    def specs(self) -> Mapping[str, dict[str, Any]]:
        """The experiments that it needs, each under a key of its own."""

    @abstractmethod
    def report(self, finished: Mapping[str, Finished]) -> Report:
        """Given the results under the same keys."""

    def run(self, run_spec: Callable[[dict[str, Any]], Finished]) -> Report:
        """One spec at a time, so that an interrupt leaves no queue. Equal experiments run once."""
        by_content: dict[str, Finished] = {}
        finished = {}
        for key, spec in self.specs().items():
            content = json.dumps({**spec, "name": None})
            if content not in by_content:
                by_content[content] = run_spec(spec)
            finished[key] = by_content[content]
        return self.report(finished)
