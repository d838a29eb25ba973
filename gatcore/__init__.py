"""The science of gatlab: specs, graphs, attention, training, theory and figures.

`gatcore.run(spec)` runs an experiment in this process. Importing the package loads nothing heavy.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from gatcore import released

if TYPE_CHECKING:
    from gatcore.errors import DatasetError, SpecError
    from gatcore.experiments.local import Outcome, run
    from gatcore.experiments.presets import PRESETS, preset
    from gatcore.limits import Limits
    from gatcore.results.metrics import Metric, NodeMetric

__all__ = [
    "PRESETS",
    "DatasetError",
    "Limits",
    "Metric",
    "NodeMetric",
    "Outcome",
    "SpecError",
    "preset",
    "run",
]
__version__ = "0.2.0"

_HOMES = {
    "DatasetError": "errors",
    "SpecError": "errors",
    "Limits": "limits",
    "Metric": "results.metrics",
    "NodeMetric": "results.metrics",
    "Outcome": "experiments.local",
    "run": "experiments.local",
    "PRESETS": "experiments.presets",
    "preset": "experiments.presets",
}

released.install()


def __getattr__(name: str) -> Any:
    if f"{__name__}.{name}" in released.MOVED:
        return pkgutil.resolve_name(f"{__name__}.{name}:")
    if name not in _HOMES:
        raise AttributeError(f"module 'gatcore' has no attribute {name!r}")
    return pkgutil.resolve_name(f"gatcore.{_HOMES[name]}:{name}")
