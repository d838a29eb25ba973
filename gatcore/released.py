"""Keeps the dotted paths of earlier releases importable, though no file stands at them any more."""

import pkgutil
import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "gatcore.aggregate": "gatcore.experiments.aggregate",
    "gatcore.execute": "gatcore.experiments.execute",
    "gatcore.plan": "gatcore.experiments.plan",
    "gatcore.presets": "gatcore.experiments.presets",
    "gatcore.records": "gatcore.results.records",
    "gatcore.rows": "gatcore.results.rows",
    "gatcore.scores": "gatcore.kernels.scores",
}
"""A released module, and the one that now holds its public names."""

RENAMED = {
    "gatcore.scores": {"LEAKY_SLOPE": "gatcore.activation:LEAKY_SLOPE"},
    "gatcore.specs.section": {
        "DataSpec": "gatcore.sources.source:Source",
        "ModelOptions": "gatcore.model:Model",
    },
    "gatcore.execute": {"run_trials": "gatcore.experiments.trials:run_trials"},
    "gatcore.specs.data": {"Csbm": "gatcore.sources.csbm:Csbm", "CsbmNoise": "gatcore.sources.csbm:Csbm"},
    "gatcore.training.tasks": {"scaled_features": "gatcore.sources.scaling:scaled_features"},
}
"""A released module, and the address of each name that is not in its `MOVED` module under that name."""


class _ReleasedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED or name in RENAMED else None

    def exec_module(self, module: ModuleType) -> None:
        if home := MOVED.get(module.__name__):
            names = vars(import_module(home)).items()
            vars(module).update({name: value for name, value in names if not name.startswith("_")})
        for name, address in RENAMED.get(module.__name__, {}).items():
            setattr(module, name, pkgutil.resolve_name(address))


def renamed_in(module: str, name: str) -> Any:
    """For the `__getattr__` of a module that still stands, but has lost some released names."""
    if name not in RENAMED[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return pkgutil.resolve_name(RENAMED[module][name])


def install() -> None:
    sys.meta_path.append(_ReleasedModules())
