"""The theory's claims, each with an experiment and a rule that judges its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gatcore.studies.study import Finished, Study
from gatcore.studies.verify import beyond, table
from gatcore.studies.verify.claim import Finding, PaperClaim

__all__ = ["CLAIMS", "Verification"]

CLAIMS = [*table.CLAIMS, *beyond.CLAIMS]


@dataclass(frozen=True)
class Verification(Study[list[Finding]]):
    claims: Sequence[PaperClaim]
    seed: int = 0

    def specs(self) -> dict[str, dict[str, Any]]:
        return {
            it.name: {**it.spec, "name": it.source, "tags": ["verify"], "seed": self.seed}
            for it in self.claims
        }

    def report(self, finished: Mapping[str, Finished]) -> list[Finding]:
        return [claim.judge(*finished[claim.name]) for claim in self.claims]
