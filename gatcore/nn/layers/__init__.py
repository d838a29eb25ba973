"""The layers. Each file is named for its type, and names its class `LAYER`.

In every formula, node i is the target and j the source.
"""

import pkgutil

from torch import nn


def layer_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def layer_named(name: str) -> type[nn.Module]:
    """The name may come from a file of kept weights, so it can only choose among this folder's files."""
    if name not in (names := layer_names()):
        raise ValueError(f"unknown layer {name!r}; choose from {', '.join(names)}")
    layer: type[nn.Module] = pkgutil.resolve_name(f"{__name__}.{name}:LAYER")
    return layer
