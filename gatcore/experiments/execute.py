"""What computes the trials: checking a device, and describing it."""

import hashlib
import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gatcore
from gatcore.ansatz.threshold import ThresholdSearch
from gatcore.devices import device_name
from gatcore.experiments.kinds import PLUGINS
from gatcore.experiments.plan import Plan
from gatcore.runtime import Runtime
from gatcore.snapshots import Snapshot
from gatcore.training.model import TrainedModel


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


def content_keys(plan: Plan, index: int, chosen: range, ran_on: Mapping[str, Any]) -> list[str]:
    """For each of these candidates, a digest of all that decides its record, but the number of the trial.

    `ran_on` is the whole provenance. A model's name, its neighbours and its place in a sweep do not count.
    """
    point = plan.point(index)
    shared = [
        _source_digest(),
        [ran_on[field] for field in ("versions", "device", "backends", "threads", "warnings")],
        [point.kind, point.seed, sorted(point.keep), point.data.model_dump(mode="json")],
        ran_on["datasets"].get(getattr(point.data, "name", None)),
    ]
    keys = []
    for candidate in plan.candidates(point, chosen):
        model = candidate.model.searched if isinstance(candidate.model, ThresholdSearch) else candidate.model
        own = [
            model.model_dump(
                mode="json", exclude={"name", "training"} if isinstance(model, TrainedModel) else {"name"}
            ),
            candidate.settings and candidate.settings.model_dump(mode="json"),
            ran_on["plugins"].get(model.required_layer() or model.type),
            _plugin_digest(model.type) if model.type in plan.plugin_types else None,
        ]
        keys.append(hashlib.sha256(json.dumps([shared, own], sort_keys=True).encode()).hexdigest())
    return keys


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
def _source_digest() -> str:
    files = sorted(Path(gatcore.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _plugin_digest(name: str) -> str:
    return Snapshot.of_module(PLUGINS[name].model.__module__).digest


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "torch")}
    return {"gatlab": gatcore.__version__, "python": platform.python_version(), **libraries}
