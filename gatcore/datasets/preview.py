"""The top of each file of an import, with the role that each column or array was given."""

from dataclasses import dataclass
from typing import Literal

SHOWN_ROWS = 5
_SHOWN_CHARACTERS = 40

Role = Literal[
    "id", "label", "split", "feature", "source", "target", "edges", "edge_feature", "value", "ignored"
]
Holds = Literal["nodes", "edges", "edge_attributes", "features", "arrays"]


@dataclass
class Column:
    name: str
    """What an option calls it."""
    role: Role
    values: list[str]
    """Its first few, each cut short."""
    shape: list[int] | None = None
    """Of an array."""

    def __post_init__(self) -> None:
        cut = _SHOWN_CHARACTERS
        # An array of text can hold half of a character, which JSON cannot.
        whole = [value[: cut + 1].encode(errors="replace").decode() for value in self.values]
        self.values = [value if len(value) <= cut else value[:cut] + "…" for value in whole]


@dataclass
class Excerpt:
    file: str
    holds: Holds
    columns: list[Column]
