"""Runs trials. This is the door to the heavy half: calling it loads numba or torch."""

import pkgutil
import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gatcore import __version__
from gatcore.kinds import KINDS
from gatcore.plan import Plan
from gatcore.records import TrialOutput
from gatcore.runtime import Progress, Runtime, ignore_progress
from gatcore.specs.point import Runner


def run_trials(
    plan: Plan, points: range, trials: range, runtime: Runtime, progress: Progress = ignore_progress
) -> Iterator[TrialOutput]:
    """Every pair of a point and a trial. Trials come outermost, so points can share that trial's graph."""
    runner: Runner = pkgutil.resolve_name(KINDS[plan.kind].runner)
    resolved = [plan.point(index) for index in points]
    return runner([(point, trial) for trial in trials for point in resolved], runtime, progress)


def provenance(runtime: Runtime) -> dict[str, Any]:
    """What, beside the spec, decides a result's last digits."""
    return {
        "versions": _versions(),
        "device": _device_name(runtime.device),
        "backend": runtime.backend_name,
        "threads": runtime.threads,
    }


def check_device(device: str) -> None:
    """Raises `RuntimeError`, with the cause, unless trials can run on the device."""
    if device == "cpu":
        return
    import torch

    if not torch.cuda.is_available():
        cause = "it sees no GPU" if torch.version.cuda else "it was built without CUDA"
        raise RuntimeError(f"torch {torch.__version__} cannot use {device}: {cause}")
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise RuntimeError(f"there is no {device}: torch sees {torch.cuda.device_count()} GPU(s)")

    from gatcore.backends.cuda import CudaBackend

    CudaBackend(device).check()


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "torch")}
    return {"gatlab": __version__, "python": platform.python_version(), **libraries}


@cache
def _device_name(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    # `platform.processor` is empty on Linux.
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
