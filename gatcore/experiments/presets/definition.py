"""A ready spec with a name."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    name: str
    title: str
    description: str
    spec: dict[str, Any]


def fixed_preset(name: str, title: str, description: str, **spec: Any) -> Preset:
    return Preset(name, title, description, {"kind": "ansatz", "name": name, **spec})
