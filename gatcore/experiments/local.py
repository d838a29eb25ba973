"""Runs a spec in this process, through the same code as the service."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import gatcore.datasets
from gatcore.datasets.dataset import Dataset
from gatcore.datasets.storage import digest_of
from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.execute import check_device, inputs, provenance
from gatcore.experiments.own_layers import find_layers
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.experiments.twin_fit import fit_twin
from gatcore.limits import Limits
from gatcore.results.records import Kept, TrialRecord
from gatcore.results.rows import AttentionRow, ResultRow
from gatcore.runtime import Progress, Runtime, ignore_progress


@dataclass(frozen=True)
class Outcome:
    """What a finished job holds."""

    spec: dict[str, Any]
    """The spec, with its defaults written out."""
    results: list[ResultRow]
    """One row for each model at each point, as the API gives them."""
    attention: list[AttentionRow]
    """One row for each attention head at each point."""
    trials: list[TrialRecord]
    """The record of each trial, by point and then by trial."""
    kept: list[Kept]
    """The archives that `keep` asked for, each with its `point`, `trial`, `model`, `kind` and `data`."""
    provenance: dict[str, Any]
    """The software, device and data that computed the results."""

    def __repr__(self) -> str:
        return f"<Outcome: {len(self.results)} result rows from {len(self.trials)} trials>"


def run(
    spec: object,
    *,
    device: str | None = None,
    backend: str | None = None,
    threads: int = 1,
    datasets: Mapping[str, Dataset] | None = None,
    layers: Mapping[str, Callable[..., Any]] | None = None,
    limits: Limits | None = None,
    progress: Progress = ignore_progress,
) -> Outcome:
    """Runs every trial of a spec in this process.

    Args:
        spec: The experiment, as a dictionary.
        device: `cpu`, `cuda` or `cuda:N`. By default it is the CPU, unless the spec asks for `cuda`.
        backend: Give `reference` to compute in plain PyTorch, in place of the fast kernels.
        threads: How many threads to compute on.
        datasets: Graphs by the names that the spec uses. Any other name is sought among the public graphs.
        layers: Your own layers' classes, by the names that the spec uses. Any other name is sought in the
            files that `GATLAB_LAYERS` lists, and then among the installed layers.
        limits: The sizes past which the spec is refused.
        progress: Is called often, with the share of the work that is done.

    Raises:
        SpecError: The spec is invalid, or passes a limit.
    """

    @cache
    def load_dataset(name: str) -> Dataset:
        return datasets[name] if datasets and name in datasets else gatcore.datasets.load_named(name)

    plan, _ = make_plan(
        spec,
        limits or Limits(),
        lambda name: load_dataset(name).facts,
        twins=lambda name: fit_twin(load_dataset(name)),
    )
    load_layer, layer_versions = find_layers(plan.layer_names(), layers or {})
    device = device or ("cuda" if plan.device == "cuda" else "cpu")
    runtime = Runtime(device, backend, threads, load_dataset, load_layer=load_layer)
    check_device(runtime.device)
    by_point: list[list[TrialRecord]] = [[] for _ in range(plan.size)]
    kept = []
    for output in run_trials(plan, range(plan.size), range(plan.trials), runtime, progress):
        by_point[output.record["point"]].append(output.record)
        kept += output.kept
    rows = [final_rows(plan, index, records) for index, records in enumerate(by_point)]
    digests = {name: digest_of(load_dataset(name)) for name in sorted(plan.dataset_names)}
    return Outcome(
        spec=plan.spec,
        results=[row for point in rows for row in point.results],
        attention=[row for point in rows for row in point.attention],
        trials=[record for records in by_point for record in records],
        kept=kept,
        provenance=provenance(runtime) | inputs(plan, digests, layer_versions),
    )
