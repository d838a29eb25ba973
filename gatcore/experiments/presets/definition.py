"""A ready spec with a name."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    name: str
    title: str
    description: str
    spec: dict[str, Any]
