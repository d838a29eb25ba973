"""The science of gatlab: specs, graphs, attention, training, theory and figures.

`gatcore.run(spec)` runs an experiment in this process. Importing the package loads nothing heavy.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gatcore.errors import DatasetError, SpecError
    from gatcore.local import Outcome, run
    from gatcore.presets import PRESETS, preset

__all__ = ["PRESETS", "DatasetError", "Outcome", "SpecError", "preset", "run"]
__version__ = "0.1.0"

_HOMES = {
    "DatasetError": "errors",
    "SpecError": "errors",
    "Outcome": "local",
    "run": "local",
    "PRESETS": "presets",
    "preset": "presets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gatcore' has no attribute {name!r}")
    return pkgutil.resolve_name(f"gatcore.{_HOMES[name]}:{name}")
