"""Real graphs: importing, storing and splitting them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gatcore.datasets.dataset import Dataset
    from gatcore.datasets.files import read
    from gatcore.datasets.public import load_named

__all__ = ["Dataset", "load_named", "read"]

_MODULES = {"Dataset": "dataset", "load_named": "public", "read": "files"}


def __getattr__(name: str) -> Any:
    """Import on first use: every spec imports this package, and few need the readers."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
