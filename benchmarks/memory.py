"""The peak memory of one trial of training beside its estimate, with a checkpoint after every epoch.

python -m benchmarks.memory
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.harness import format_bytes, in_fresh_process, peak_bytes, print_table
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import run_trials
from gatcore.runtime import NoCheckpoints, Runtime

DENSE = {"n": 1500, "p": 0.5, "q": 0.1, "kappa": 1}
SPARSE = {"n": 30_000, "d": 16, "p": 3e-4, "q": 1e-4, "kappa": 1}
TINY = {"n": 200, "p": 0.1, "q": 0.05, "kappa": 1}


class Case(NamedTuple):
    data: dict[str, Any]
    model: str
    options: dict[str, Any]
    keep: Sequence[str] = ()


CASES = {
    "Dense, n = 3,000": [
        Case(DENSE | {"n": 3000}, "gatv2", {"heads": 8, "width": 64}),
        Case(DENSE | {"n": 3000}, "gcn", {"depth": 3}),
        Case(DENSE | {"n": 3000}, "gatv2", {}, ["edges"]),
    ],
    "Dense, n = 1,500": [
        Case(DENSE, "mlp_gat", {"heads": 16, "score_width": 32}),
        Case(DENSE, "gate", {"heads": 8, "width": 64}),
        Case(DENSE, "gat", {"heads": 64, "width": 2}),
    ],
    "349 classes, n = 3,490": [Case(DENSE | {"n": 3490, "d": 348, "classes": 349}, "gat", {"heads": 8})],
    "Sparse, n = 30,000": [
        Case(SPARSE, "lcat", {"base": "gatv2", "depth": 2, "heads": 4, "width": 32}),
        Case(SPARSE, "dot", {"block": "feedforward", "depth": 2, "heads": 4, "width": 32, "dropout": 0.5}),
        Case(SPARSE, "gatv2", {"block": "residual", "depth": 3, "heads": 8, "width": 32}),
        Case(SPARSE, "gat", {"depth": 2, "heads": 4, "width": 64, "training": {"neighbours": [10, 10]}}),
    ],
    "n = 200": [
        Case(TINY, "gat", {"heads": 512, "width": 128}),
        Case(TINY, "gat", {"block": "residual", "depth": 128, "heads": 64, "width": 2}),
        Case(TINY, "mlp", {"depth": 4, "width": 4000}, ["weights"]),
    ],
    "Dictionary, k = 60": [Case({"source": "dictionary_lookup", "k": 60}, "gatv2", {})],
}


class _AlwaysDue(NoCheckpoints):
    def due(self) -> bool:
        return True


def _run(case: Case) -> float:
    """Returns the estimate."""
    models = [{"type": case.model, **case.options}]
    spec = {"kind": "train", "data": case.data, "models": models, "training": {"epochs": 1}, "trials": 1}
    plan, (cost,) = make_plan(spec | {"keep": list(case.keep)})
    list(run_trials(plan, range(1), range(1), Runtime(checkpoints=_AlwaysDue())))
    return cost.memory_bytes


def added_and_estimated(cases: Sequence[Case]) -> list[tuple[float, float]]:
    """For each case in turn, this process's peak beyond what the loaded libraries hold."""
    _run(Case(SPARSE | {"n": 20}, "gat", {"block": "residual"}))
    before = peak_bytes()
    return [(peak_bytes() - before, estimate) for estimate in map(_run, cases)]


def _row(data: str, case: Case) -> list[str]:
    options = [f"{name} {value}" for name, value in case.options.items()]
    model = ", ".join([f"`{case.model}`", *options, *(f"keeping {it}" for it in case.keep)])
    return [data, model, *map(format_bytes, in_fresh_process(added_and_estimated, [case])[0])]


if __name__ == "__main__":
    rows = (_row(data, case) for data, cases in CASES.items() for case in cases)
    print_table(["Data", "Model", "Added memory", "Estimate"], rows)
