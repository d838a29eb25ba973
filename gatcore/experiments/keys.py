"""Content keys: digests of all that decides the record of a run, except the number of its trial."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import TypedDict

from pydantic_core import to_jsonable_python

import gatcore
from gatcore.ansatz.threshold import ThresholdSearch
from gatcore.devices import processor_type
from gatcore.experiments.contenders import Candidate
from gatcore.experiments.kinds import PLUGINS
from gatcore.experiments.plan import Plan
from gatcore.model import Point
from gatcore.results.metrics import NodeMetric
from gatcore.selfcheck.paths import failed_checks
from gatcore.selfcheck.verdicts import variables_that_matter
from gatcore.snapshots import Snapshot
from gatcore.specs.section import Section
from gatcore.training.model import TrainedModel

_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "torch", "triton", "torch_geometric")
_ARITHMETIC_VARIABLES = ("ATEN_", "MKL_", "OPENBLAS_", "ONEDNN_", "CUBLAS_", "NVIDIA_TF32", "TORCH_ALLOW_")


class Environment(TypedDict):
    """What a process adds to every key that it makes."""

    machine: str
    plugins: dict[str, str]


def environment(device: str, threads: int) -> Environment:
    """For a CPU, it loads neither torch nor numba. The device and the failed checks decide the back end."""
    machine = _digest([software_digest(), processor_type(device), threads, sorted(failed_checks)])
    return {"machine": machine, "plugins": {name: _plugin_digest(name) for name in PLUGINS}}


def content_keys(
    plan: Plan,
    point: Point,
    candidates: Sequence[Candidate],
    ran_on: Environment,
    datasets: Mapping[str, str],
    layers: Mapping[str, str],
) -> list[str]:
    """One for each candidate. A model's name, its rivals and its place in a sweep do not count.

    `datasets` and `layers` give the digest or version that each name stands for.
    """
    # A plug-in's metric of predictions is measured for its rivals too.
    measuring = [
        ran_on["plugins"].get(name)
        for name in sorted(plan.plugin_types)
        if any(isinstance(it, NodeMetric) for it in PLUGINS[name].model.reported_metrics)
    ]
    data = [_fields(point.data), datasets.get(getattr(point.data, "name", ""))]
    shared = _digest([ran_on["machine"], measuring, point.kind, point.seed, data])
    keys = []
    for candidate in candidates:
        model = candidate.model.searched if isinstance(candidate.model, ThresholdSearch) else candidate.model
        # A candidate's settings already hold its model's own `training`, which means nothing to a fixed one.
        options = _fields(model, "name", *["training"] * isinstance(model, TrainedModel))
        settings = None if plan.trains and not isinstance(model, TrainedModel) else candidate.settings
        plugin = ran_on["plugins"].get(model.type) if model.type in plan.plugin_types else None
        code = [layers.get(model.required_layer() or ""), plugin]
        keys.append(_digest([shared, options, settings and _fields(settings), code]))
    return keys


def _fields(section: Section, *omitted: str) -> dict[str, object]:
    """Unlike `model_dump`, it has even the fields that a plug-in hides from its dumps."""
    values = dict(section.model_extra or {})
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        # Defaults are not validated, so one of 0 would differ from the same number written out.
        values[name] = float(value) if field.annotation is float and type(value) is int else value
    return {name: value for name, value in values.items() if name not in omitted}


def _digest(value: object) -> str:
    text = json.dumps(to_jsonable_python(value, fallback=repr))
    return hashlib.blake2b(text.encode(), digest_size=20).hexdigest()


@cache
def software_digest() -> str:
    files = sorted(Path(gatcore.__file__).parent.rglob("*.py"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    versions = [[it.version for it in distributions(name=name)][:1] for name in _LIBRARIES]
    python = [platform.python_version(), platform.libc_ver()]
    return _digest([source, versions, python, variables_that_matter(*_ARITHMETIC_VARIABLES)])


@cache
def _plugin_digest(name: str) -> str:
    """Cached, because a process goes on running the source that it first imported."""
    return f"{PLUGINS[name].version}+{Snapshot.of_module(PLUGINS[name].module).digest}"
