"""What computes the trials: checking a device, and describing it."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import gatcore
from gatcore.devices import device_name
from gatcore.experiments.kinds import PLUGINS
from gatcore.experiments.plan import Plan
from gatcore.runtime import Runtime


def provenance(runtime: Runtime) -> dict[str, Any]:
    """What, beside the spec, decides a result's last digits. Ask once the trials have run.

    Fixed and trained models are checked apart, so two back ends may run. `backend` then names the slower.
    """
    backends = sorted(runtime.usage.backends or [runtime.backend_name])
    return {
        "versions": _versions(),
        "device": device_name(runtime.device),
        "backend": "reference" if "reference" in backends else backends[0],
        "backends": backends,
        "threads": runtime.threads,
        "warnings": sorted(runtime.usage.warnings),
    }


def inputs(
    plan: Plan, dataset_digests: Mapping[str, str], layer_versions: Mapping[str, str] = {}
) -> dict[str, dict[str, str]]:
    """The rest of a job's provenance: the contents behind the names in its spec."""
    plugins = {name: PLUGINS[name].version for name in plan.plugin_types}
    return {"datasets": dict(dataset_digests), "plugins": dict(sorted({**plugins, **layer_versions}.items()))}


def check_device(device: str) -> None:
    """Raises `RuntimeError`, with the cause, unless torch sees the device."""
    if device == "cpu":
        return
    import torch

    if not torch.cuda.is_available():
        cause = "it sees no GPU" if torch.version.cuda else "it was built without CUDA"
        raise RuntimeError(f"torch {torch.__version__} cannot use {device}: {cause}")
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise RuntimeError(f"there is no {device}: torch sees {torch.cuda.device_count()} GPU(s)")


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "torch")}
    return {"gatlab": gatcore.__version__, "python": platform.python_version(), **libraries}
