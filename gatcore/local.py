"""Runs a spec in this process, through the same code as the service."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import gatcore.datasets
from gatcore.aggregate import final_rows
from gatcore.datasets.dataset import Dataset
from gatcore.execute import check_device, provenance, run_trials
from gatcore.limits import Limits
from gatcore.plan import make_plan
from gatcore.records import Kept, TrialRecord
from gatcore.rows import AttentionRow, ResultRow
from gatcore.runtime import Progress, Runtime, ignore_progress


@dataclass(frozen=True)
class Outcome:
    """What a finished job holds. `results` and `attention` are the API's rows."""

    spec: dict[str, Any]
    results: list[ResultRow]
    attention: list[AttentionRow]
    trials: list[TrialRecord]
    kept: list[Kept]
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Outcome: {len(self.results)} result rows from {len(self.trials)} trials>"


def run(
    spec: object,
    *,
    device: str | None = None,
    backend: str | None = None,
    threads: int = 1,
    datasets: Mapping[str, Dataset] | None = None,
    limits: Limits | None = None,
    progress: Progress = ignore_progress,
) -> Outcome:
    """Runs every trial of a spec, and raises `SpecError` for a bad one.

    `device` is by default the CPU, unless the spec asks for `cuda`. `backend="reference"` takes plain
    torch in place of the fused kernels. A dataset that is not in `datasets` is sought among the public ones.
    """

    @cache
    def load_dataset(name: str) -> Dataset:
        return datasets[name] if datasets and name in datasets else gatcore.datasets.load_named(name)

    plan, _ = make_plan(spec, limits or Limits(), lambda name: load_dataset(name).facts)
    runtime = Runtime(device or ("cuda" if plan.device == "cuda" else "cpu"), backend, threads, load_dataset)
    check_device(runtime.device)
    by_point: list[list[TrialRecord]] = [[] for _ in range(plan.size)]
    kept = []
    for output in run_trials(plan, range(plan.size), range(plan.trials), runtime, progress):
        by_point[output.record["point"]].append(output.record)
        kept += output.kept
    rows = [final_rows(plan, index, records) for index, records in enumerate(by_point)]
    return Outcome(
        spec=plan.spec,
        results=[row for point in rows for row in point.results],
        attention=[row for point in rows for row in point.attention],
        trials=[record for records in by_point for record in records],
        kept=kept,
        provenance=provenance(runtime),
    )
